"""Packages' own jobs on both engines, each in whole processes."""

import os
import pickle
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import sureshot
from eval_tuner.deployments.sources import borrowing_environment
from eval_tuner.networks.cache import models_directory
from eval_tuner.packages import jobs
from eval_tuner.packages.materials import materials
from scripting.extras import REQUIREMENTS
from scripting.tables import markdown_table

TOLERANCE = 1e-4
_WARM_ROUNDS = 3
#: No package may download, report or install anything.
_OFFLINE = {
    **dict.fromkeys(
        ("ORT_DISABLE_TELEMETRY", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "YOLO_OFFLINE"), "1"
    ),
    "YOLO_AUTOINSTALL": "0",
}
_HEADER = [
    *("package", "compiles", "speed, warm", "first answer, s", "ONNX Runtime's", "with an empty cache"),
    *("its processor-seconds", "peak, MiB", "ONNX Runtime's"),
]


@dataclass(frozen=True)
class Process:
    answers: list[Any]
    compiled: list[bytes]  # the path of each compile's model
    first_seconds: float
    first_processor_seconds: float  # with the compiler's
    warm_seconds: list[float]
    peak_bytes: int


def _run(python: Path, name: str, scratch: Path, is_patched: bool, rounds: int) -> Process:
    patch = (
        ["-m", "sureshot.patch", "--no-fallback", f"--cache-dir={scratch / 'cache'}"] if is_patched else []
    )
    report, environment = scratch / "report", os.environ | _OFFLINE | {"YOLO_CONFIG_DIR": str(scratch)}
    words = list(map(str, [python, *patch, jobs.__file__, name, materials(), report, rounds]))
    start = time.monotonic()
    ended = subprocess.run(words, cwd=scratch, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        raise sureshot.Error(f"the job of {name} has failed:\n{ended.stderr}")
    answers, compiled, answered_at, *others = pickle.loads(report.read_bytes())
    return Process(answers, compiled, answered_at - start, *others)


def are_alike(ours: Any, theirs: Any) -> bool:
    """Texts must be equal, and arrays have a relative L2 error within the tolerance."""
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(are_alike, ours, theirs))
    if isinstance(theirs, np.ndarray):
        return ours.shape == theirs.shape and bool(
            np.linalg.norm(ours - theirs) <= TOLERANCE * np.linalg.norm(theirs)
        )
    return bool(ours == theirs)


def _compare(python: Path, name: str, rounds: int) -> tuple[float, list[str]]:
    """The engines take turns."""
    with tempfile.TemporaryDirectory(dir=models_directory()) as folder:
        cold = _run(python, name, Path(folder), is_patched=True, rounds=0)
        turns = [
            [_run(python, name, Path(folder), is_patched, _WARM_ROUNDS) for is_patched in (True, False)]
            for _ in range(rounds)
        ]
    ours, theirs = zip(*turns, strict=True)
    if not all(are_alike(each.answers, theirs[0].answers) for each in (cold, *ours)):
        raise sureshot.Error(f"{name} answers {cold.answers}, and with ONNX Runtime {theirs[0].answers}")

    our_warm, their_warm = (
        statistics.median(s for each in side for s in each.warm_seconds) for side in (ours, theirs)
    )
    compiles = len(cold.compiled) + sum(len(each.compiled) for each in ours)
    return their_warm / our_warm, [
        name,
        f"{compiles} of {len(set(cold.compiled))}",
        f"{their_warm / our_warm:.2f}",
        *(f"{min(each.first_seconds for each in side):.2f}" for side in (ours, theirs)),
        f"{cold.first_seconds:.1f}",
        f"{cold.first_processor_seconds:.1f}",
        *(f"{statistics.median(each.peak_bytes for each in side) / 2**20:,.0f}" for side in (ours, theirs)),
    ]


def compare(packages: Sequence[str], rounds: int) -> str:
    if unknown := sorted(set(packages) - jobs.JOBS.keys()):
        raise sureshot.Error(f"there is no job {unknown[0]!r}; there are {', '.join(jobs.JOBS)}")
    materials()
    python = borrowing_environment(
        models_directory().parent / "applications", REQUIREMENTS / "applications.txt"
    )
    speeds, rows = zip(*(_compare(python, name, rounds) for name in packages), strict=True)
    mean = ["geometric mean", "", f"{statistics.geometric_mean(speeds):.2f}"]
    return markdown_table(_HEADER, [*rows, mean + [""] * (len(_HEADER) - len(mean))])
