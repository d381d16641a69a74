#!/usr/bin/env python3
"""Looks for leaks, and times Sureshot under load. Exits with 1 if anything grows."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.soak import PARTS, soak
from scripting.script import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    return 0 if soak(parser.parse_args().only) else 1


if __name__ == "__main__":
    run(main)
