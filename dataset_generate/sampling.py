#!/usr/bin/env python3
"""Times schedules of made-up layers on this machine, and appends the records to a file.

Run it with nothing else running. Exits with 1 if any candidate gave a wrong result or crashed.
"""

import argparse
import json
import random
import runpy
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from rich.console import Console
from rich.progress import Progress

from dataset_generate.layers import random_model
from dataset_generate.records import SAMPLED
from dataset_generate.worker import Fault, Refusal, Worker

ROUNDS = 3
CONTRACTIONS = ("contraction", "cuda_contraction", "cuda_tensor")


def random_kernels(worker: Worker, precision: str, rng: random.Random) -> Iterator[str]:
    """Distinct kernels, without end."""
    seen = set()
    while True:
        with tempfile.NamedTemporaryFile(suffix=".onnx", buffering=0) as model:
            model.write(random_model(rng))
            kernels = worker.kernels(Path(model.name), {}, precision)
        for kernel in kernels:
            if kernel not in seen:
                seen.add(kernel)
                yield kernel


def choose_schedules(
    worker: Worker, kernel: str, count: int, predictor: str, rng: random.Random
) -> list[str]:
    """A quarter at random, and the rest leaning towards the predictor's favourites.

    Most of a space is slow and is never picked. What a predictor has to learn is the order of the fast end.
    """
    ranked = worker.rank(kernel, predictor)
    if json.loads(ranked[0])["sketch"] not in CONTRACTIONS:
        count = (count + 1) // 2  # their spaces are a hundredth the size
    chosen = dict.fromkeys([ranked[0], *worker.sample(kernel, count // 4, rng.getrandbits(63))])
    while len(chosen) < count and ranked:
        chosen[ranked.pop(int(len(ranked) * rng.random() ** 2))] = None
    return rng.sample(list(chosen), len(chosen))


def sample(arguments: argparse.Namespace, path: Path) -> tuple[int, int]:
    """Returns the numbers of records written and of kernels that failed."""
    rng = random.Random(arguments.seed)
    start, seconds = time.monotonic(), 60 * arguments.minutes
    written = failures = 0
    with (
        path.open("a") as file,
        Worker(arguments.target, arguments.emulate) as worker,
        Progress(console=Console(stderr=True), auto_refresh=False) as progress,
    ):
        bar = progress.add_task("Sampling", total=seconds)
        for kernel in random_kernels(worker, arguments.precision, rng):
            try:
                schedules = choose_schedules(worker, kernel, arguments.n_trial, arguments.model_path, rng)
                lines = worker.measure(kernel, schedules, ROUNDS)
                print(*lines, sep="\n", file=file, flush=True)
                written += len(lines)
            except Fault as error:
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
    parser.add_argument(
        "--model_path", default="", metavar="FILE", help="a predictor to steer by, not the shipped one"
    )
    parser.add_argument("--target", default="host", metavar="T", help="host (default), or cuda for its GPU")
    parser.add_argument("--precision", choices=["fp32", "tf32", "fp16"], default="fp32")
    parser.add_argument(
        "--emulate", action="store_true", help="rehearses a GPU target; training skips its records"
    )
    arguments = parser.parse_args()

    path = arguments.save / f"records-{arguments.seed}.jsonl"
    try:
        arguments.save.mkdir(parents=True, exist_ok=True)
        written, failures = sample(arguments, path)
    except (Fault, Refusal, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {written} records to {path}" + (f"; {failures} kernels failed" if failures else ""))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
