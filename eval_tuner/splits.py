#!/usr/bin/env python3
"""Prints the shapes of the networks that are held out for scoring, as dataset_generate/splits.json holds."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.splits import held_out_json
from scripting.script import run


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(held_out_json())


if __name__ == "__main__":
    run(main)
