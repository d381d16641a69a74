#!/usr/bin/env python3
"""Checks and times small models of one operator or a few beside ONNX Runtime, at two sizes each.

Keep the machine otherwise idle. Exits with 1 if one is refused or wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.cliffs.catalog import FAMILIES, SIZES
from eval_tuner.experiments.operators import race_all
from scripting import options
from scripting.script import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"families: {', '.join(FAMILIES)}")
    add = parser.add_argument
    add("pattern", nargs="?", default="", help='a regular expression, to find in "FAMILY: NAME"')
    add("--sizes", type=options.positive, nargs="+", default=SIZES, metavar="N", help="times the usual size")
    add("--rounds", type=options.positive, default=5)
    add("--threads", type=options.positive, default=1)
    return 0 if race_all(**vars(parser.parse_args())) else 1


if __name__ == "__main__":
    run(main)
