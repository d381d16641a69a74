"""How long compiling takes."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import sureshot
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.latency import seconds_of
from sureshot import tuner
from sureshot._command import command


def compile_seconds(
    workload: Workload, artifact: Path, options: Sequence[str] = (), verb: str = "compile"
) -> float:
    """Compiles from file to file with the command, whose start is part of the time."""
    words = [command(), verb, workload.path, "-o", artifact, *workload.compile_options(), *options]
    start = time.perf_counter()
    result = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, errors="replace", check=False
    )
    seconds = time.perf_counter() - start
    sys.stderr.writelines(
        line for line in result.stderr.splitlines(keepends=True) if not line.startswith("wrote ")
    )
    if result.returncode != 0:
        raise sureshot.Error(f"compiling {workload.name} failed with status {result.returncode}")
    return seconds


def picking_seconds(
    workload: Workload,
    target: str,
    predictor: Path | None,
    optimizer: Literal["sa", "ga"] | None,
    precision: str = "fp32",
) -> float:
    """On one core, reading the predictor included. A compile shares this work among all cores."""
    kernels = tuner.kernels(
        workload.path,
        target=target,
        shapes=workload.shapes,
        dims=workload.dims,
        precision=precision,
        predictor=predictor,
    )
    return seconds_of(
        lambda: [tuner.rank(kernel, predictor, count=1, optimizer=optimizer) for kernel in kernels]
    )
