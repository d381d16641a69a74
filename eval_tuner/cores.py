#!/usr/bin/env python3
"""Simulates networks on 4 to 64 cores, and checks the simulation on this machine's. Keep them idle."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.cores import simulate
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", default=["resnet-50", "bert"], metavar="NETWORK|FILE", help="of fixed sizes")
    add(
        "--bandwidth",
        type=options.positive,
        default=100,
        metavar="GB/s",
        help="that all share (default: 100)",
    )
    print(simulate(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
