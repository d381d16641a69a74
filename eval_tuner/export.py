#!/usr/bin/env python3
"""Exports or downloads networks into the cache, and prints each one's file and operators."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))


from eval_tuner.networks.catalog import DEFAULT_NETWORKS, NETWORKS, find_workload
from eval_tuner.reports.operators import describe
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("networks", nargs="*", default=DEFAULT_NETWORKS, metavar="NETWORK")
    for name in parser.parse_args().networks:
        print(describe(find_workload(name)))


if __name__ == "__main__":
    run(main)
