#!/usr/bin/env python3
"""Times the nine networks beside ONNX Runtime and OpenVINO, in fp32 and in turn.

Speed is the faster rival's median latency over ours. At batch size 1, ncnn, PyTorch and each network's floor
stand beside them. Exits with 1 if a result is wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.speed import compare
from eval_tuner.networks.catalog import NETWORKS, NINE_NETWORKS
from scripting import options
from scripting.script import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("networks", nargs="*", default=NINE_NETWORKS, metavar="NETWORK|FILE")
    parser.add_argument("--batch", type=options.positive, default=1, metavar="N")
    parser.add_argument("--rounds", type=options.positive, default=5, metavar="N", help="turns for each")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draws the speeds")
    arguments = parser.parse_args()
    return 0 if compare(arguments.networks, arguments.batch, arguments.rounds, arguments.chart) else 1


if __name__ == "__main__":
    run(main)
