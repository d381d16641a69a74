"""The zoo's models, beside their frameworks and OpenVINO."""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.reports.figures import count_threads, milliseconds
from eval_tuner.rivals.openvino import OpenVino
from eval_tuner.timing.latency import median_latencies
from eval_tuner.zoo.entries import Entry
from scripting.child import in_child
from scripting.extras import require
from scripting.tables import markdown_table

THREADS = (1, 2)


class Rival(Protocol):
    def run(self, inputs: Tensors) -> Tensors: ...


def rivals_for(entry: Entry, path: Path, inputs: Tensors, outputs: list[str], threads: int) -> list[Rival]:
    """The first is the reference."""
    if not entry.is_frozen:
        return [Reference(path, threads), OpenVino(path, inputs, threads)]
    require("tensorflow", "tensorflow")
    from eval_tuner.zoo.frozen import Session

    return [Session(path, outputs, threads)]


def race(entry: Entry, artifact: Path, threads: int, rounds: int) -> tuple[float, float, float]:
    """The error, our seconds, and the faster rival's. Without rounds, it is emulated and nothing is timed."""
    path, inputs = entry.fetch()
    model = sureshot.load(artifact, threads=threads, emulate=rounds == 0)
    results = model.run(inputs)
    rivals = rivals_for(entry, path, inputs, list(results), threads)
    error = worst_error(results, rivals[0].run(inputs))
    if rounds == 0:
        return error, 0, 0
    ours, *theirs = median_latencies([partial(each.run, inputs) for each in (model, *rivals)], rounds)
    return error, ours, min(theirs)


def measure(entry: Entry, rounds: int, emulate: bool) -> tuple[list[str], float, list[float]]:
    """A row of the table, the error, and the speed on each number of threads."""
    with tempfile.TemporaryDirectory() as folder:
        path, artifact = entry.fetch()[0], Path(folder) / "model.sshot"
        start = time.perf_counter()
        sureshot.compile(path, target="cuda:sm_90" if emulate else "host").save(artifact)
        row = [entry.name, f"{time.perf_counter() - start:.1f}"]
        if emulate:
            error = in_child(race, entry, artifact, 1, 0)[0]
            return [*row, f"{error:.1e}"], error, []
        races = [in_child(race, entry, artifact, threads, rounds) for threads in THREADS]
    error, speeds = max(each[0] for each in races), [theirs / ours for _, ours, theirs in races]
    return (
        [*row, f"{error:.1e}", milliseconds(races[0][1]), *(f"{speed:.2f}" for speed in speeds)],
        error,
        speeds,
    )


def check_all(entries: Sequence[Entry], rounds: int, emulate: bool) -> bool:
    rows, failures = [], 0
    speeds_by_kind = defaultdict(list)
    for entry in entries:
        try:
            row, error, speeds = measure(entry, rounds, emulate)
        except sureshot.Error as refusal:
            print(f"error: {refusal}", file=sys.stderr)
            failures += 1
            continue
        print(" ".join(row), file=sys.stderr)
        rows.append(row)
        failures += not error <= TOLERANCE
        speeds_by_kind[entry.kind].append(speeds)

    header = ["model", "compile, s", "error"]
    if not emulate:
        header += ["ms, 1 thread", *(f"speed, {count_threads(threads)}" for threads in THREADS)]
        for kind, all_speeds in speeds_by_kind.items():
            means = (f"{statistics.geometric_mean(each):.2f}" for each in zip(*all_speeds, strict=True))
            rows.append([f"geometric mean, {kind}", "", "", "", *means])
    print(markdown_table(header, rows))
    return failures == 0
