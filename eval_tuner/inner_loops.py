#!/usr/bin/env python3
"""Checks the inner loops of networks' products for each kind of CPU: for spills, and with llvm-mca."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.inner_loops import analyse
from eval_tuner.networks.catalog import NETWORKS, NINE_NETWORKS, find_workload
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("networks", nargs="*", default=NINE_NETWORKS, metavar="NETWORK|FILE")
    print(analyse([find_workload(name) for name in parser.parse_args().networks]))


if __name__ == "__main__":
    run(main)
