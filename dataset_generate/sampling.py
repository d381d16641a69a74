#!/usr/bin/env python3
"""Times schedules of made-up layers on this machine, and appends the records to a file.

Run it with nothing else running. Exits with 1 if any candidate gave a wrong result or crashed.
"""

import argparse
import json
import os
import random
import runpy
import sys
import time
from collections.abc import Iterator
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from rich.console import Console
from rich.progress import Progress

from dataset_generate.layers import random_model
from dataset_generate.records import SAMPLED
from dataset_generate.timer import Timer, TimingError
from sureshot import Error, _native

ROUNDS = 3


def random_kernels(rng: random.Random) -> Iterator[str]:
    """Distinct kernels, without end."""
    seen = set()
    while True:
        for kernel in _native.kernels(_native.CompileRequest(), random_model(rng)):
            if kernel not in seen:
                seen.add(kernel)
                yield kernel


def choose_schedules(kernel: str, count: int, predictor: bytes, rng: random.Random) -> list[str]:
    """A quarter at random, and the rest leaning towards the predictor's favourites.

    Most of a space is slow and is never picked. What a predictor has to learn is the order of the fast end.
    """
    ranked = _native.rank(kernel, predictor)
    if json.loads(ranked[0])["sketch"] != "contraction":
        count = (count + 1) // 2  # their spaces are a hundredth the size
    chosen = dict.fromkeys([ranked[0], *_native.sample(kernel, count // 4, rng.getrandbits(63))])
    while len(chosen) < count and ranked:
        chosen[ranked.pop(int(len(ranked) * rng.random() ** 2))] = None
    return rng.sample(list(chosen), len(chosen))


def sample(arguments: argparse.Namespace, path: Path) -> tuple[int, int]:
    """Returns the numbers of records written and of kernels that failed."""
    rng = random.Random(arguments.seed)
    predictor = os.fsencode(arguments.model_path or "")
    start, seconds = time.monotonic(), 60 * arguments.minutes
    written = failures = 0
    with (
        path.open("a") as file,
        Timer() as timer,
        Progress(console=Console(stderr=True), auto_refresh=False) as progress,
    ):
        bar = progress.add_task("Sampling", total=seconds)
        for kernel in random_kernels(rng):
            try:
                lines = timer.measure(
                    kernel, choose_schedules(kernel, arguments.n_trial, predictor, rng), ROUNDS
                )
                print(*lines, sep="\n", file=file, flush=True)
                written += len(lines)
            except TimingError as error:
                progress.console.print(error, markup=False)
                failures += 1
            elapsed = time.monotonic() - start
            progress.update(bar, completed=elapsed, description=f"{written} timings", refresh=True)
            if elapsed >= seconds:
                break
    return written, failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, default=SAMPLED, metavar="DIR", help="default: dataset/")
    parser.add_argument("--n_trial", type=int, default=32, metavar="N", help="schedules for each contraction")
    parser.add_argument("--minutes", type=float, default=10, metavar="M")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="other seeds draw other layers")
    parser.add_argument("--model_path", metavar="FILE", help="a predictor to steer by, not the shipped one")
    arguments = parser.parse_args()

    path = arguments.save / f"records-{arguments.seed}.jsonl"
    try:
        arguments.save.mkdir(parents=True, exist_ok=True)
        written, failures = sample(arguments, path)
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {written} records to {path}" + (f"; {failures} kernels failed" if failures else ""))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
