#!/usr/bin/env python3
"""Checks and times artifacts that take ranges of shapes. Exits with 1 if a result is wrong."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.ranges import PARTS, measure
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"parts: {', '.join(PARTS)}")
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART")
    parts = parser.parse_args().parts
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    measure(parts)


if __name__ == "__main__":
    run(main)
