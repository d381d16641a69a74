"""Simulates runs on many cores, from what their launches take on one."""

import heapq
import itertools
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from eval_tuner.cliffs.case import Case, given, weights
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.profile import Profile, profile
from scripting.tables import markdown_table

CORES = (4, 8, 16, 32, 64)
LEAST_SHARED_US = 1.5  # as in src/runtime/core/steps.c


@dataclass(frozen=True)
class Step:
    task_us: list[float]
    weight_bytes: int


@dataclass(frozen=True)
class Machine:
    cores: int
    bytes_per_us: float  # from memory, for all cores together
    hand_over_us: float  # of a step between two cores

    def microseconds(self, step: Step) -> float:
        """An idle core takes the next task. Meanwhile weights come from memory, activations from caches."""
        cores = min(self.cores, len(step.task_us))
        if cores == 1 or sum(step.task_us) < LEAST_SHARED_US:
            return sum(step.task_us)
        ends = [0.0] * cores
        for us in step.task_us:
            heapq.heapreplace(ends, ends[0] + us)
        # The caller posts each core's share by itself, so a hand-over grows with the cores.
        return max(*ends, step.weight_bytes / self.bytes_per_us) + self.hand_over_us * cores / 2


def steps_of(timed: Profile) -> list[Step]:
    """A launch's tasks count as equal."""
    kernels = timed.manifest["kernels"]
    offsets = [
        {each["offset"] for each in kernel["buffers"] if each["space"] == "weights"} for kernel in kernels
    ]
    starts = [*sorted(set().union(*offsets)), timed.manifest["weights_bytes"]]
    sizes = {start: end - start for start, end in itertools.pairwise(starts)}
    steps = []
    for _, group in itertools.groupby(range(len(kernels)), lambda i: kernels[i]["step"]):
        launches = list(group)
        tasks = [
            timed.launch_us[i] / kernels[i]["tasks"] for i in launches for _ in range(kernels[i]["tasks"])
        ]
        # A kernel that computes nothing, such as a lookup of embeddings, reads little of its table.
        read = {
            offset for i in launches for offset in offsets[i] if kernels[i]["name"].split("_")[0] != "map"
        }
        steps.append(Step(tasks, sum(sizes[offset] for offset in read)))
    return steps


def simulated_us(timed: Profile, machine: Machine) -> float:
    return sum(map(machine.microseconds, steps_of(timed)))


def measure_hand_over() -> float:
    """What each of many brief products takes on two threads beyond half of its time on one."""
    layers = 200
    nodes = "; ".join(f"t{i + 1} = MatMul(t{i}, w)" for i in range(layers))
    chain, _ = Case("chain", f"{nodes}; y = Relu(t{layers})", t0=given(96, 64), w=weights(64, 64)).build()
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(chain, path := Path(folder) / "chain.onnx")
        timed = profile(Workload("chain", path), ["--cores=2"], threads=[2])
    return max(timed.run_us[2] - timed.run_us[1] / 2, 0) / len(steps_of(timed))


def simulate(networks: Sequence[str], bandwidth: float) -> str:
    """Speed-ups are over one thread's run of a compile with no flags."""
    own = len(os.sched_getaffinity(0))
    hand_over_us = measure_hand_over() if own > 1 else 0
    rows = []
    for workload in map(find_workload, networks):
        plain = profile(workload, threads=[own])

        def speed_up(timed: Profile, cores: int, alone: float = sum(plain.launch_us)) -> str:
            return f"{alone / simulated_us(timed, Machine(cores, 1e3 * bandwidth, hand_over_us)):.1f}"

        check = [f"{plain.run_us[1] / plain.run_us[own]:.2f}", speed_up(plain, own)]
        rows.append([workload.name, *check, *(speed_up(plain, cores) for cores in CORES)])
        told = (speed_up(profile(workload, [f"--cores={cores}"]), cores) for cores in CORES)
        rows.append([f"{workload.name}, `--cores`", "", "", *told])
    table = markdown_table(["speed-up", f"{own}, measured", *map(str, (own, *CORES))], rows)
    return f"Simulated, with {bandwidth:g} GB/s and a measured hand-over of {hand_over_us:.2f} us.\n\n{table}"
