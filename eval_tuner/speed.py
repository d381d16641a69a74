#!/usr/bin/env python3
"""Times the nine networks beside ONNX Runtime and OpenVINO, in fp32 and in turn.

Speed is the faster rival's median latency over ours. At batch size 1, ncnn, PyTorch and each network's floor
stand beside them. Exits with 1 if a result is wrong.
"""

import argparse
import runpy
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.experiments import floor
from eval_tuner.networks.catalog import NETWORKS, NINE_NETWORKS, Architecture, find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import count_threads, milliseconds
from eval_tuner.rivals.footprint import Runnable
from eval_tuner.rivals.ncnn import Ncnn
from eval_tuner.rivals.openvino import OpenVino
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies
from scripting import options
from scripting.child import in_child
from scripting.extras import require
from scripting.tables import markdown_table

THREADS = (1, 2)
RIVALS = ("ONNX Runtime", "OpenVINO")
ONLOOKERS = ("ncnn", "PyTorch")


@dataclass(frozen=True)
class Result:
    workload: Workload
    compile_seconds: float
    error: float
    seconds: Mapping[int, Mapping[str, float]]  # by threads, then by who ran

    def speed(self, threads: int) -> float:
        return min(self.seconds[threads][rival] for rival in RIVALS) / self.seconds[threads]["Sureshot"]


def race(
    workload: Workload, artifact: Path, threads: int, rounds: int, with_onlookers: bool
) -> tuple[float, dict[str, float]]:
    """Our error, and each one's median seconds."""
    inputs = workload.inputs()
    ours, reference = sureshot.load(artifact, threads=threads), Reference(workload.path, threads)
    expected = reference.run(inputs)
    runners: dict[str, Runnable] = {
        "Sureshot": ours,
        RIVALS[0]: reference,
        RIVALS[1]: OpenVino(workload.path, inputs, threads),
    }
    if with_onlookers and isinstance(network := NETWORKS.get(workload.name), Architecture):
        module = network.build().module
        from eval_tuner.networks.pytorch import Eager

        runners["PyTorch"] = Eager(module, threads)
        if network.library == "torchvision":
            ncnn = runners["ncnn"] = Ncnn(workload.path, next(iter(expected)), threads)
            if worst_error(ncnn.run(inputs), expected) > 10 * TOLERANCE:
                del runners["ncnn"]  # its converter has lost something
    seconds = median_latencies([partial(runner.run, inputs) for runner in runners.values()], rounds)
    return worst_error(ours.run(inputs), expected), dict(zip(runners, seconds, strict=True))


def measure(workload: Workload, rounds: int, with_onlookers: bool) -> Result:
    print(f"Measuring {workload.name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        seconds = compile_seconds(workload, artifact := Path(folder) / "model.sshot")
        races = {
            threads: in_child(race, workload, artifact, threads, rounds, with_onlookers)
            for threads in THREADS
        }
    return Result(
        workload,
        seconds,
        max(error for error, _ in races.values()),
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


def latency_table(results: Sequence[Result], threads: int, core: floor.Core) -> str:
    names = ("Sureshot", *RIVALS, *ONLOOKERS)
    rows = []
    for each in results:
        times = [
            milliseconds(each.seconds[threads][name]) if name in each.seconds[threads] else ""
            for name in names
        ]
        floors = [
            floor.floor_seconds(each.workload, core, as_written)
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


def write_chart(results: Sequence[Result], path: Path) -> None:
    require("plots", "matplotlib")
    from matplotlib.figure import Figure

    ranked = sorted(results, key=lambda each: each.speed(1))
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot()
    for threads, shift, colour in zip(THREADS, (0.2, -0.2), ("#1f5fa8", "#8fb8e3"), strict=True):
        places = [place + shift for place in range(len(ranked))]
        bars = axes.barh(
            places, [each.speed(threads) for each in ranked], 0.4, color=colour, label=count_threads(threads)
        )
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.set_yticks(range(len(ranked)), [each.workload.name for each in ranked], parse_math=False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast as the faster of ONNX Runtime and OpenVINO")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=120)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("networks", nargs="*", default=NINE_NETWORKS, metavar="NETWORK|FILE")
    parser.add_argument("--batch", type=options.positive, default=1, metavar="N")
    parser.add_argument("--rounds", type=options.positive, default=5, metavar="N", help="turns for each")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draws the speeds")
    arguments = parser.parse_args()
    try:
        workloads = [find_workload(name, arguments.batch) for name in arguments.networks]
        results = [measure(workload, arguments.rounds, arguments.batch == 1) for workload in workloads]
    except sureshot.Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    print(summary_table(results), flush=True)
    if arguments.batch == 1:
        core = floor.measure_core()
        rates = core.flops_per_second / 1e9, core.bytes_per_second / 1e9
        print("\nA core does {:.0f} GFLOP/s, and reads {:.0f} GB/s.".format(*rates))
        for threads in THREADS:
            print(f"\n{latency_table(results, threads, core)}")
    if arguments.chart:
        write_chart(results, arguments.chart)
    return 0 if all(each.error <= TOLERANCE for each in results) else 1


if __name__ == "__main__":
    sys.exit(main())
