"""Compiling, loading and running, beside ONNX Runtime."""

import filecmp
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnxruntime

import sureshot
from eval_tuner.networks.catalog import NETWORKS, find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import count_threads, cpu_name, milliseconds
from eval_tuner.rivals.contest import Contest, Pair
from eval_tuner.timing.compiling import compile_seconds
from scripting.tables import markdown_table


@dataclass(frozen=True)
class Result:
    name: str
    compile_seconds: float  # the slower of two compiles
    reproducible: bool
    info: Mapping[str, Any]
    error: float  # the worst of any output, on any thread count
    load: Pair
    latency: Mapping[int, Pair]  # by thread count


def measure(workload: Workload, thread_counts: Sequence[int], rounds: int, precision: str) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        artifact, again = Path(scratch) / "first.sshot", Path(scratch) / "second.sshot"
        seconds = max(
            compile_seconds(workload, path, [f"--precision={precision}"]) for path in (artifact, again)
        )
        contest = Contest(workload, artifact)
        return Result(
            name=workload.name,
            compile_seconds=seconds,
            reproducible=filecmp.cmp(artifact, again, shallow=False),
            info=sureshot.load(artifact, threads=1).info,
            error=max(map(contest.error, thread_counts)),
            load=contest.load_seconds(),
            latency={threads: contest.latency_seconds(threads, rounds) for threads in thread_counts},
        )


def compile_table(results: Sequence[Result]) -> str:
    header = ["network", "compile, s", "same bytes", "timings taken", "error"]
    rows = [
        [
            result.name,
            f"{result.compile_seconds:.2f}",
            "yes" if result.reproducible else "NO",
            str(result.info["measurements"]),
            f"{result.error:.1e}",
        ]
        for result in results
    ]
    return markdown_table(header, rows)


def time_table(title: str, times: Sequence[tuple[str, Pair]]) -> str:
    rows = [[name, milliseconds(t.ours), milliseconds(t.theirs), f"{t.ratio:.3f}"] for name, t in times]
    rows.append(["geometric mean", "", "", f"{statistics.geometric_mean(t.ratio for _, t in times):.3f}"])
    return markdown_table([title, "Sureshot, ms", "ONNX Runtime, ms", "ratio"], rows)


def print_report(results: Sequence[Result], thread_counts: Sequence[int]) -> None:
    sections = [
        f"{cpu_name()}; ONNX Runtime {onnxruntime.__version__}. Times are medians; a lower ratio is better.",
        compile_table(results),
        time_table("load", [(result.name, result.load) for result in results]),
    ]
    for threads in thread_counts:
        latencies = [(result.name, result.latency[threads]) for result in results]
        sections.append(time_table(f"latency, {count_threads(threads)}", latencies))
    print("\n\n".join(sections))


def benchmark(
    networks: Sequence[str],
    dims: Mapping[str, int],
    threads: Sequence[int],
    rounds: int,
    precision: str = "fp32",
) -> bool:
    """Whether all is well. `dims` are for files; a named network has its own."""
    results = []
    for name in networks:
        print(f"Measuring {name}", file=sys.stderr)
        try:
            workload = find_workload(name)
            if name not in NETWORKS:
                workload = replace(workload, dims=dims)
            results.append(measure(workload, threads, rounds, precision))
        except sureshot.Error as error:
            print(f"error: {error}", file=sys.stderr)

    if results:
        print_report(results, threads)
    good = [result for result in results if result.reproducible and result.error <= result.info["tolerance"]]
    return len(good) == len(networks)
