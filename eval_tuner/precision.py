#!/usr/bin/env python3
"""Measures narrow arithmetic: its speed, its error against the float model, and the size of its weights.

The parts are `quantized` (files from ONNX Runtime's quantisers, beside it and OpenVINO), `bf16` and `int8`
(float files with that --precision), and `trained` (what int8 costs trained networks; it times nothing). Exits
with 1 if a network has no result.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.precision import PARTS, Settings, compare
from eval_tuner.timing.latency import BLOCK_SECONDS
from scripting import options
from scripting.places import RESULTS
from scripting.script import run


def main() -> int:
    names = dict.fromkeys(name for groups in PARTS.values() for each in groups.values() for name in each)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(names)}")
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--networks", nargs="+", metavar="NETWORK|FILE", help="each goes to the parts that it suits")
    add("--threads", type=options.positive, nargs="+", default=[1, 2], metavar="N")
    add("--rounds", type=options.positive, default=3, metavar="N", help="turns for each engine")
    add("--turn", type=options.duration, default=BLOCK_SECONDS, metavar="S", help="a turn's least seconds")
    add("--no_peers", action="store_true", help="times only Sureshot, narrow and in fp32")
    add("--save", type=Path, default=RESULTS / "precision", metavar="DIR", help="default: results/precision/")
    add("--stored", action="store_true", help="measures nothing, and reports what --save holds")
    add("--chart", type=Path, metavar="FILE", help="replaces the chart's panels for int8 and bf16")
    return 0 if compare(Settings(**vars(parser.parse_args()))) else 1


if __name__ == "__main__":
    run(main)
