#!/usr/bin/env python3
"""Compiles seeded random graphs, and compares them with ONNX Runtime and with Sureshot's interpreter.

The graphs have odd shapes, shared values, views, several outputs, and nodes out of order. Exits with 1 if one
is refused or wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import onnx

from eval_tuner.fuzz.checks import check_all
from eval_tuner.fuzz.graphs import draw
from scripting.script import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--emulate", action="store_true", help="compile for CUDA, and run in the emulator")
    parser.add_argument("--ranges", action="store_true", help="give one size of each graph a range")
    parser.add_argument("--save", type=Path, metavar="FILE", help="only write the first seed's model")
    arguments = parser.parse_args()
    if arguments.save:
        onnx.save(draw(arguments.first).model, arguments.save)
        return 0
    seeds = range(arguments.first, arguments.first + arguments.count)
    return 0 if check_all(seeds, arguments.ranges, arguments.emulate) else 1


if __name__ == "__main__":
    run(main)
