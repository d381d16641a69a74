#!/usr/bin/env python3
"""Compiles models as people export them, checks each against its framework, and times both in alternation.

The groups are trained models from Hugging Face, torchvision's families, and frozen TensorFlow graphs. Each
model is made on first use, which installs PyTorch or TensorFlow. Exits with 1 if one is refused or wrong.
"""

import argparse
import runpy
import sys
import tempfile
import time
from pathlib import Path
from typing import Protocol

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from eval_tuner.accuracy import TOLERANCE, worst_error
from eval_tuner.child import in_child
from eval_tuner.extras import require
from eval_tuner.inputs import Tensors
from eval_tuner.reference import Reference
from eval_tuner.report import markdown_table
from eval_tuner.timing import median_latencies
from eval_tuner.zoo.entries import ENTRIES, Entry


class Rival(Protocol):
    def run(self, inputs: Tensors) -> Tensors: ...


def rival_for(entry: Entry, path: Path, outputs: list[str], threads: int) -> Rival:
    if not entry.is_frozen:
        return Reference(path, threads)
    require("tensorflow", "tensorflow")
    from eval_tuner.zoo.frozen import Session

    return Session(path, outputs, threads)


def measure(entry: Entry, threads: int, rounds: int, emulate: bool) -> tuple[list[str], float]:
    """A row of the table, and the error."""
    path, inputs = entry.fetch()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        compiled = sureshot.compile(path, target="cuda:sm_90" if emulate else "host")
        seconds = time.perf_counter() - start
        compiled.save(Path(folder) / "model.sshot")
        model = sureshot.load(Path(folder) / "model.sshot", threads=threads, emulate=emulate)

    results = model.run(inputs)
    rival = rival_for(entry, path, list(results), threads)
    error = worst_error(results, rival.run(inputs))
    row = [entry.name, f"{seconds:.1f}", str(model.info["launches"]), f"{error:.1e}"]
    if not emulate:
        ours, theirs = median_latencies([lambda: model.run(inputs), lambda: rival.run(inputs)], rounds)
        row += [f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{ours / theirs:.2f}"]
    return row, error


def main() -> int:
    groups = sorted({entry.group for entry in ENTRIES})
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"models: {', '.join(entry.name for entry in ENTRIES)}"
    )
    parser.add_argument("names", nargs="*", default=groups, metavar=f"MODEL|{'|'.join(groups)}")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--emulate", action="store_true", help="compile for CUDA, run in the emulator, and time nothing"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {entry.name for entry in ENTRIES} - set(groups):
        parser.error(f"there is no model or group {', '.join(sorted(unknown))}")

    rows, failures = [], 0
    for entry in (entry for entry in ENTRIES if {entry.name, entry.group} & set(arguments.names)):
        try:
            row, error = in_child(measure, entry, arguments.threads, arguments.rounds, arguments.emulate)
        except sureshot.Error as refusal:
            print(f"error: {refusal}", file=sys.stderr)
            failures += 1
            continue
        print(" ".join(row), file=sys.stderr)
        rows.append(row)
        failures += error > TOLERANCE
    header = ["model", "compile, s", "launches", "error"] + (
        [] if arguments.emulate else ["ms", "rival, ms", "ratio"]
    )
    print(markdown_table(header, rows))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
