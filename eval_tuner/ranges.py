#!/usr/bin/env python3
"""Checks and times artifacts that take many shapes, beside compiles for the exact shape.

Exits with 1 if a result is wrong, or if a session at random sizes compiles or grows.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.ranges import PARTS, QUICK_PARTS, measure
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"parts: {', '.join(PARTS)}")
    parser.add_argument(
        "parts", nargs="*", default=QUICK_PARTS, metavar="PART", help=f"by default {', '.join(QUICK_PARTS)}"
    )
    parser.add_argument(
        "--ranges", action="store_true", help="give the networks' dimensions ranges, not leave them open"
    )
    parser.add_argument("--check", action="store_true", help="of the networks, only check results and arenas")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    measure(arguments.parts, arguments.ranges, not arguments.check)


if __name__ == "__main__":
    run(main)
