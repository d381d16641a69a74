"""Latency beside the rivals', and beside the least that a core could take."""

import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.experiments import floor
from eval_tuner.networks.catalog import NETWORKS, Architecture, find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import count_threads, describe_cpu, milliseconds
from eval_tuner.reports.speed_chart import Panel, update_chart
from eval_tuner.rivals.footprint import Runnable
from eval_tuner.rivals.ncnn import Ncnn
from eval_tuner.rivals.openvino import OpenVino
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies
from scripting.child import in_child
from scripting.tables import markdown_table

THREADS = (1, 2)
RIVALS = ("ONNX Runtime", "OpenVINO")
ONLOOKERS = ("ncnn", "PyTorch")


@dataclass(frozen=True)
class Result:
    workload: Workload
    compile_seconds: float
    error: float
    tolerance: float
    seconds: Mapping[int, Mapping[str, float]]  # by threads, then by who ran

    def speed(self, threads: int) -> float:
        return min(self.seconds[threads][rival] for rival in RIVALS) / self.seconds[threads]["Sureshot"]


def race(
    workload: Workload, artifact: Path, precision: str, threads: int, rounds: int, with_onlookers: bool
) -> tuple[float, dict[str, float]]:
    """Our error, and each one's median seconds."""
    inputs = workload.inputs()
    ours, reference = sureshot.load(artifact, threads=threads), Reference(workload.path, threads)
    expected = reference.run(inputs)
    runners: dict[str, Runnable] = {
        "Sureshot": ours,
        RIVALS[0]: reference,
        RIVALS[1]: OpenVino(workload.path, inputs, threads, precision),
    }
    if with_onlookers and isinstance(network := NETWORKS.get(workload.name), Architecture):
        module = network.build().module
        from eval_tuner.rivals.pytorch import Eager

        runners["PyTorch"] = Eager(module, threads)
        if network.library == "torchvision":
            ncnn = runners["ncnn"] = Ncnn(workload.path, next(iter(expected)), threads)
            if worst_error(ncnn.run(inputs), expected) > 10 * TOLERANCE:
                del runners["ncnn"]  # its converter has lost something
    seconds = median_latencies([partial(runner.run, inputs) for runner in runners.values()], rounds)
    return worst_error(ours.run(inputs), expected), dict(zip(runners, seconds, strict=True))


def measure(workload: Workload, precision: str, rounds: int, with_onlookers: bool) -> Result:
    print(f"Measuring {workload.name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        seconds = compile_seconds(
            workload, artifact := Path(folder) / "model.sshot", [f"--precision={precision}"]
        )
        tolerance = sureshot.load(artifact, threads=1, verify=False).info["tolerance"]
        races = {
            threads: in_child(race, workload, artifact, precision, threads, rounds, with_onlookers)
            for threads in THREADS
        }
    return Result(
        workload,
        seconds,
        max(error for error, _ in races.values()),
        tolerance,
        {threads: times for threads, (_, times) in races.items()},
    )


def summary_table(results: Sequence[Result]) -> str:
    rows = [
        [
            each.workload.name,
            *(f"{each.speed(n):.2f}" for n in THREADS),
            f"{each.compile_seconds:.1f}",
            f"{each.error:.1e}",
        ]
        for each in results
    ]
    rows.append(
        [
            "geometric mean",
            *(f"{statistics.geometric_mean(each.speed(n) for each in results):.2f}" for n in THREADS),
            "",
            "",
        ]
    )
    return markdown_table(
        ["network", *(f"speed, {count_threads(n)}" for n in THREADS), "compile, s", "error"], rows
    )


def latency_table(results: Sequence[Result], threads: int, precision: str) -> str:
    names = ("Sureshot", *RIVALS, *ONLOOKERS)
    rows = []
    for each in results:
        times = [
            milliseconds(each.seconds[threads][name]) if name in each.seconds[threads] else ""
            for name in names
        ]
        floors = [
            floor.floor_seconds(each.workload, as_written, precision)
            for as_written in (True, False)
            if threads == 1
        ]
        rows.append([each.workload.name, *times, *map(milliseconds, floors)])
    return markdown_table(
        [
            f"ms, {count_threads(threads)}",
            *names,
            *(["floor, direct", "floor, ours"] if threads == 1 else []),
        ],
        rows,
    )


def compare(
    networks: Sequence[str], batch: int, rounds: int, chart: Path | None, precision: str = "fp32"
) -> bool:
    """Returns whether every result is right."""
    workloads = [find_workload(name, batch) for name in networks]
    if chart and (precision != "fp32" or any(workload.original for workload in workloads)):
        raise sureshot.Error("--chart draws the panel for fp32; eval_tuner/precision.py draws the others")
    results = [measure(workload, precision, rounds, batch == 1) for workload in workloads]

    print(summary_table(results), flush=True)
    if batch == 1:
        rates = floor.flops_per_second("fp32") / 1e9, floor.bytes_per_second() / 1e9
        print("\nA core does {:.0f} GFLOP/s, and reads {:.0f} GB/s.".format(*rates))
        for threads in THREADS:
            print(f"\n{latency_table(results, threads, precision)}")
    if chart:
        speeds = {each.workload.name: [each.speed(n) for n in THREADS] for each in results}
        update_chart(chart, "fp32", Panel(describe_cpu(), THREADS, speeds))
    return all(each.error <= each.tolerance for each in results)
