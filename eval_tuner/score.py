#!/usr/bin/env python3
"""Scores a predictor on the kernels of real networks, beside the analytical estimate and a random pick.

It picks among the reference timings, and measures nothing. With --measure it picks from the whole space, as a
compile does, and the pick and the best known are timed afresh; that takes the references' kind of machine.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.picks.score import Settings, score
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model_path", type=Path, metavar="FILE", help="default: what train.py wrote, or the shipped one")
    add("--target", default="host", metavar="T", help="cuda takes the GPU's references, not the CPU's")
    add("--precision", choices=options.PRECISIONS, default="fp32", help="takes that precision's references")
    add("--quantized", action="store_true", help="takes the quantised networks' references")
    add("--references", type=Path, metavar="FILE", help="from search.py, in place of the committed ones")
    add("--measure", action="store_true", help="times the picks; keep the machine otherwise idle")
    add("--optimizer", choices=["sa", "ga"], help="with --measure: searches so, not by climbing")
    score(Settings(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
