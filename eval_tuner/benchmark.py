#!/usr/bin/env python3
"""Compiles networks, checks them against ONNX Runtime, times both in alternation, and prints the tables.

Exits with 1 if a network does not compile, gives a wrong result, or compiles to other bytes the second time.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.benchmark import benchmark
from eval_tuner.networks.catalog import DEFAULT_NETWORKS, NETWORKS
from scripting import options
from scripting.script import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("networks", nargs="*", default=DEFAULT_NETWORKS, metavar="NETWORK|FILE")
    parser.add_argument("--threads", type=options.positive, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=options.positive, default=8, metavar="N", help="turns for each side")
    parser.add_argument("--dim", type=options.dim, action="append", default=[], metavar="NAME=128")
    parser.add_argument("--precision", choices=options.PRECISIONS, default="fp32")
    arguments = parser.parse_args()
    is_well = benchmark(
        arguments.networks, dict(arguments.dim), arguments.threads, arguments.rounds, arguments.precision
    )
    return 0 if is_well else 1


if __name__ == "__main__":
    run(main)
