"""What each launch of a compiled model takes."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import sureshot
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.compiling import compile_seconds
from sureshot._command import command


@dataclass(frozen=True)
class Profile:
    manifest: dict[str, Any]
    launch_us: list[float]  # on one thread, in the manifest's order
    run_us: dict[int, float]  # by the number of threads


def profile(workload: Workload, options: Sequence[str] = (), threads: Sequence[int] = ()) -> Profile:
    """Compiles it with those flags, and also times whole runs on each number of threads."""
    with tempfile.TemporaryDirectory() as folder:
        compile_seconds(workload, artifact := Path(folder) / "model.sshot", options)
        inputs: dict[str, Any] = workload.inputs()
        np.savez(arrays := Path(folder) / "inputs.npz", **inputs)

        def bench(count: int, *flags: str) -> Any:
            words = [command(), "bench", artifact, "--inputs", arrays, "--json", f"--threads={count}", *flags]
            return json.loads(subprocess.check_output(list(map(str, words))))

        reports = {1: bench(1, "--profile")} | {count: bench(count) for count in threads}
        return Profile(
            sureshot.load(artifact, verify=False).info,
            reports[1]["kernel_us"],
            {count: 1e3 * float(np.median(report["ms"])) for count, report in reports.items()},
        )
