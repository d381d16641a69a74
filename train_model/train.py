#!/usr/bin/env python3
"""Trains a predictor on tuning records. Give the result to `sureshot compile --predictor`."""

import argparse
import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.records import ROOT, SAMPLED, SHIPPED, DatasetError, read_lines
from sureshot import Error, _native


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dataset_dir",
        type=Path,
        default=SAMPLED if SAMPLED.exists() else SHIPPED,
        metavar="DIR",
        help="default: dataset/ if sampling has written it, else the shipped records",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=ROOT / "predictors/cpu.predictor",
        metavar="FILE",
        help="default: predictors/cpu.predictor",
    )
    arguments = parser.parse_args()

    print(f"Training on {arguments.dataset_dir}", file=sys.stderr)
    try:
        files = read_lines(arguments.dataset_dir)
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        used, stale = _native.train(files, os.fsencode(arguments.output))
    except (DatasetError, Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    for sketch, count in used.items():
        print(f"{sketch}: {count} records")
    print(f"Skipped {stale} stale records. Wrote {arguments.output}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
