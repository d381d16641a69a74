"""The processor time of compiles, each a process of its own."""

import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from eval_tuner.deployments.catalog import MODELS
from eval_tuner.networks.catalog import NINE_NETWORKS, find_workload
from eval_tuner.networks.workload import Workload
from scripting.tables import markdown_table
from sureshot._command import command

#: Their sides are open, which an older build may refuse.
_FIXED = {"yolo11n": {"images": (1, 3, 640, 640)}, "rapidocr-det": {"x": (1, 3, 736, 736)}}
DEFAULT_MODELS = (*NINE_NETWORKS, *_FIXED)


class Seconds(NamedTuple):
    processor: float
    wall: float


def _workload(name: str) -> Workload:
    return (
        Workload(name, MODELS[name].fetch(), shapes=_FIXED[name]) if name in _FIXED else find_workload(name)
    )


def _compile(program: Path, workload: Workload) -> Seconds:
    def now() -> Seconds:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Seconds(used.ru_utime + used.ru_stime, time.perf_counter())

    with tempfile.TemporaryDirectory() as folder:
        words = [
            program,
            "compile",
            workload.path,
            "-o",
            Path(folder, "m.sshot"),
            *workload.compile_options(),
        ]
        start = now()
        subprocess.run(list(map(str, words)), check=True, stderr=subprocess.DEVNULL)
        return Seconds(*(end - begin for begin, end in zip(start, now(), strict=True)))


def compare(models: Sequence[str], against: Path | None, rounds: int) -> str:
    """The builds take turns."""
    programs = [command(), *filter(None, [against])]
    rows, ratios = [], []
    for workload in map(_workload, models):
        turns = [[_compile(program, workload) for program in programs] for _ in range(rounds)]
        ours, *others = map(min, zip(*turns, strict=True))
        rows.append([workload.name, f"{ours.wall:.2f}", f"{ours.processor:.2f}"])
        for other in others:
            ratios.append(ours.processor / other.processor)
            rows[-1] += [f"{other.processor:.2f}", f"{ratios[-1]:.2f}"]
    header = ["model", "seconds", "processor-seconds"]
    if against:
        header += ["the other build's", "ratio"]
        rows.append(["geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
    return markdown_table(header, rows)
