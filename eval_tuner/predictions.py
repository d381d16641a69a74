#!/usr/bin/env python3
"""Sets the predicted times of unseen networks' kernels beside the measured ones. Keep the machine idle."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.predictions import compare
from scripting.script import run
from scripting.splits import HELD_OUT_FAMILIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", default=HELD_OUT_FAMILIES, metavar="NETWORK|FILE", help="of fixed sizes")
    add("--model_path", type=Path, metavar="FILE", help="default: the shipped predictor")
    print(compare(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
