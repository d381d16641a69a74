#!/usr/bin/env python3
"""Compiles deployed models with no flags, then checks and times each beside ONNX Runtime at several sizes.

Each model is fetched or exported on first use, which installs PyTorch and, apart from it, other exporters.
Exits with 1 if one is refused or wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.deployments.catalog import MODELS
from eval_tuner.experiments.deployed import check_all
from scripting import options
from scripting.script import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"models: {', '.join(MODELS)}")
    parser.add_argument("names", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--rounds", type=options.positive, default=3)
    parser.add_argument("--check", action="store_true", help="only check, and time no run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    return 0 if check_all(arguments.names, 0 if arguments.check else arguments.rounds) else 1


if __name__ == "__main__":
    run(main)
