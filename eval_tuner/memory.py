#!/usr/bin/env python3
"""Measures memory: of the networks beside ONNX Runtime and PyTorch, on emulated CUDA, and of compiles.

Exits with 1 if a result is wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.memory import PARTS, measure
from eval_tuner.networks.catalog import NINE_NETWORKS, find_workload
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NINE_NETWORKS, metavar="NETWORK|FILE")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    measure([find_workload(name) for name in arguments.networks], arguments.only)


if __name__ == "__main__":
    run(main)
