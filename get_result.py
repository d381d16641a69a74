#!/usr/bin/env python3
"""Prints what main.sh or eval_tuner/tune.py has measured, and writes it as results.csv and results.png."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parent / "tools/enter_venv.py"))

from eval_tuner.reports.results import summarise
from scripting.places import RESULTS
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=RESULTS, metavar="DIR", help="default: results/")
    summarise(parser.parse_args().root)


if __name__ == "__main__":
    run(main)
