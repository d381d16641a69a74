#!/usr/bin/env python3
"""Trains a predictor on tuning records. Give the result to `sureshot compile --predictor`."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from scripting import options
from scripting.script import run
from train_model.training import Settings, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--dataset_dir",
        type=Path,
        metavar="DIR",
        help="default: dataset/ if sampling has written to it, else the shipped records",
    )
    source.add_argument(
        "--public_timings",
        type=Path,
        metavar="DIR",
        help="trains for GPUs on other people's kernels; see docs/cuda.md",
    )
    add = parser.add_argument
    add("--layout", choices=options.LAYOUTS, help="takes only what was sampled with this layout")
    add(
        "--batch", type=options.positive, metavar="N", help="takes only what was sampled with this batch size"
    )
    add(
        "--precision",
        nargs="+",
        choices=options.PRECISIONS,
        help="takes only what was sampled in these; quantised files count as int8",
    )
    add("--target", default="host", metavar="T", help="cuda trains on the GPUs' records, not the CPUs'")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="default: predictors/cpu.predictor or cuda.predictor",
    )
    add("--no_scores", action="store_true", help="only trains, in a third of the time")
    train(Settings(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
