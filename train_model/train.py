#!/usr/bin/env python3
"""Trains a predictor on tuning records. Give the result to `sureshot compile --predictor`."""

import argparse
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.records import SAMPLED, SHIPPED, TRAINED, DatasetError, read_lines
from dataset_generate.worker import Fault, Refusal, Worker
from eval_tuner.report import markdown_table
from train_model.public_timings import read_problems


def train_on_records(worker: Worker, folder: Path, for_gpu: bool, output: Path) -> None:
    result = worker.call("train", files=read_lines(folder), for_gpu=for_gpu, destination=str(output))
    for sketch, count in result["used"].items():
        print(f"{sketch}: {count} records")
    print(f"Skipped {result['stale']} stale records.")


def train_on_public_timings(worker: Worker, folder: Path, output: Path) -> None:
    result = worker.call("borrow", problems=read_problems(folder), destination=str(output))
    header = [
        "left out",
        "problems",
        "random",
        "estimate",
        *(f"trees × {trust}" for trust in result["trusts"][1:]),
    ]
    rows = [
        [
            score["family"],
            str(score["problems"]),
            *(f"{top:.3f}" for top in [score["random"], *score["by_trust"]]),
        ]
        for score in result["scores"]
    ]
    print("The best time over each of the five favourites', averaged; 1 is the most.")
    print(f"\n{markdown_table(header, rows)}\n")
    print(f"The trees count with a weight of {result['trust']}.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--dataset_dir",
        type=Path,
        default=SAMPLED if SAMPLED.exists() else SHIPPED,
        metavar="DIR",
        help="default: dataset/ if sampling has written it, else the shipped records",
    )
    source.add_argument(
        "--public_timings",
        type=Path,
        metavar="DIR",
        help="trains for GPUs on other people's kernels; see docs/cuda.md",
    )
    parser.add_argument(
        "--target", default="host", metavar="T", help="cuda trains on the GPUs' records, not the CPUs'"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="default: predictors/cpu.predictor or cuda.predictor",
    )
    arguments = parser.parse_args()
    for_gpu = arguments.target.split(":")[0] == "cuda" or arguments.public_timings is not None
    output = arguments.output or TRAINED / f"{'cuda' if for_gpu else 'cpu'}.predictor"

    print(f"Training on {arguments.public_timings or arguments.dataset_dir}", file=sys.stderr)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with Worker() as worker:
            if arguments.public_timings:
                train_on_public_timings(worker, arguments.public_timings, output)
            else:
                train_on_records(worker, arguments.dataset_dir, for_gpu, output)
    except (DatasetError, Fault, Refusal, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {output}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
