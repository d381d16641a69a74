#!/usr/bin/env python3
"""Compiles one network under the predictor, checks it, and times it beside ONNX Runtime on the CPU.

Writes SAVE/NETWORK/LAYOUT/BATCH/OPTIMIZER/ with second.npy (each run's latency, in milliseconds), flops.npy
(each run's FLOP/s), end2end.npy (seconds of compiling) and config.json. get_result.py reads them.
With another precision than fp32, the last folder is OPTIMIZER-PRECISION.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.networks.catalog import NETWORKS
from eval_tuner.picks.tune import Settings, tune
from scripting import options
from scripting.places import RESULTS
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("--network", required=True, metavar="NAME|FILE")
    parser.add_argument(
        "--optimizer", choices=["sa", "ga"], default="sa", help="annealing or a genetic algorithm"
    )
    parser.add_argument(
        "--model_path", type=Path, metavar="FILE", help="default: what train.py wrote, or the shipped one"
    )
    parser.add_argument("--target", default="host", metavar="T")
    parser.add_argument("--precision", choices=options.PRECISIONS, default="fp32")
    parser.add_argument("--batch", type=options.positive, default=1, metavar="N")
    parser.add_argument("--layout", choices=options.LAYOUTS, default="NCHW", help="of an input image")
    parser.add_argument("--save", type=Path, default=RESULTS, metavar="DIR", help="default: results/")
    parser.add_argument(
        "--n_trial", type=int, default=0, metavar="N", help="picks to measure for each kernel"
    )
    parser.add_argument("--threads", type=options.positive, default=1, metavar="N")
    parser.add_argument(
        "--picker", metavar="MODULE:NAME", help="a scorer or search of your own; its folder is picker/"
    )
    arguments = parser.parse_args()
    if arguments.picker and (arguments.model_path or arguments.n_trial):
        parser.error("--picker takes the place of --model_path and --n_trial")
    tune(Settings(**vars(arguments)))


if __name__ == "__main__":
    run(main)
