#!/usr/bin/env python3
"""Times the nine networks beside ONNX Runtime and OpenVINO, in turn.

Speed is the faster rival's median latency over ours. At batch size 1, ncnn, PyTorch and each network's floor
stand beside them. With --precision, OpenVINO gets its nearest, and the other engines stay in fp32. Exits with
1 if a result is wrong.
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
    parser.add_argument("--chart", type=Path, metavar="FILE", help="replaces the chart's panel for fp32")
    parser.add_argument("--precision", choices=options.PRECISIONS, default="fp32")
    arguments = parser.parse_args()
    is_right = compare(
        arguments.networks, arguments.batch, arguments.rounds, arguments.chart, arguments.precision
    )
    return 0 if is_right else 1


if __name__ == "__main__":
    run(main)
