#!/usr/bin/env python3
"""Prints what main.sh or eval_tuner/tune.py has measured, and writes it as results.csv and results.png."""

import argparse
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parent / "tools/enter_venv.py"))

import sureshot
from eval_tuner.reports.results import read_results, table_of, write_csv, write_plot
from scripting.places import RESULTS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=RESULTS, metavar="DIR", help="default: results/")
    root = parser.parse_args().root
    try:
        results = read_results(root)
        print(table_of(results))
        write_csv(results, root / "results.csv")
        write_plot(results, root / "results.png")
    except (sureshot.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"\nWrote results.csv and results.png in {root}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
