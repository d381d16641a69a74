#!/usr/bin/env python3
"""Compiles a network, checks it against ONNX Runtime, and times both."""

import argparse
import os
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.demo import demo
from scripting import options
from scripting.script import run

COMPILE_OPTIONS = ("target", "optimize", "precision", "predictor", "dump")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("model", nargs="?", metavar="MODEL.onnx", help="default: DenseNet-121")
    parser.add_argument("--dim", type=options.dim, action="append", default=[], metavar="NAME=128")
    parser.add_argument(
        "--shape", type=options.shape, action="append", default=[], metavar="NAME=1x3x224x224"
    )
    parser.add_argument("--threads", type=options.positive, default=min(len(os.sched_getaffinity(0)), 4))
    for name in COMPILE_OPTIONS:
        parser.add_argument(f"--{name}", help="as for `sureshot compile`")
    arguments = parser.parse_args()
    compile_options = [f"--{name}={value}" for name in COMPILE_OPTIONS if (value := getattr(arguments, name))]
    demo(arguments.model, dict(arguments.dim), dict(arguments.shape), compile_options, arguments.threads)


if __name__ == "__main__":
    run(main)
