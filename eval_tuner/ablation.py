#!/usr/bin/env python3
"""Shows what sampling's -p and -e are worth: top-1 on the unseen networks, with as many timings for each arm.

It samples what an arm lacks. Keep the machine otherwise idle for that, and for --measure.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.ablation import Settings, study
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--save", type=Path, metavar="DIR", help="samples into this; default: reads the committed records")
    add(
        "--timings",
        type=options.positive,
        default=1000,
        metavar="N",
        help="for an arm and a seed (default: 1000)",
    )
    add("--seeds", type=options.positive, default=3, metavar="N", help="default: 3")
    add("--target", default="host", metavar="T")
    add("--references", type=Path, metavar="FILE", help="from search.py, in place of the committed ones")
    add("--measure", action="store_true", help="picks from the whole space, and times the picks afresh")
    print(study(Settings(**vars(parser.parse_args()))))


if __name__ == "__main__":
    run(main)
