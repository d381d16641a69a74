#!/usr/bin/env python3
"""Runs packages' own jobs on ONNX Runtime and on Sureshot in its place. Keep the machine otherwise idle."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.applications import compare
from eval_tuner.packages.jobs import JOBS
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("packages", nargs="*", default=list(JOBS), metavar="PACKAGE", help=", ".join(JOBS))
    add(
        "--rounds",
        type=options.positive,
        default=3,
        metavar="N",
        help="processes of each engine (default: 3)",
    )
    print(compare(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
