#!/usr/bin/env python3
"""Compiles models as people export them, checks each against its framework, and times it beside its rivals.

The groups are trained models from Hugging Face, torchvision's families, and frozen TensorFlow graphs. Each
model is made on first use, which installs PyTorch or TensorFlow. Exits with 1 if one is refused or wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.exports import check_all
from eval_tuner.zoo.entries import ENTRIES
from scripting import options
from scripting.script import run


def main() -> int:
    groups = sorted({entry.group for entry in ENTRIES})
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"models: {', '.join(entry.name for entry in ENTRIES)}"
    )
    parser.add_argument("names", nargs="*", default=groups, metavar=f"MODEL|{'|'.join(groups)}")
    parser.add_argument("--rounds", type=options.positive, default=3)
    parser.add_argument(
        "--emulate", action="store_true", help="compile for CUDA, run in the emulator, and time nothing"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {entry.name for entry in ENTRIES} - set(groups):
        parser.error(f"there is no model or group {', '.join(sorted(unknown))}")
    chosen = [entry for entry in ENTRIES if {entry.name, entry.group} & set(arguments.names)]
    return 0 if check_all(chosen, arguments.rounds, arguments.emulate) else 1


if __name__ == "__main__":
    run(main)
