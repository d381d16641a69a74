#!/usr/bin/env python3
"""Times schedules of sampled kernels, and appends the records to a file. Run it again to go on.

Keep the machine otherwise idle.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.sampler import Settings, sample
from scripting import options
from scripting.places import SAMPLED
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-p", action="store_true", help="draws sizes near those of real networks, not uniformly")
    add("-e", action="store_true", help="steers towards fast schedules, not uniformly")
    add("--target", default="host", metavar="T", help="host (default), or cuda for its GPU")
    add("--save", type=Path, default=SAMPLED, metavar="DIR", help="default: dataset/")
    add("--batch", type=options.positive, default=1, metavar="N")
    add("--layout", choices=options.LAYOUTS, default="NCHW", help="of an input image")
    add(
        "--n_trial",
        type=options.positive,
        default=32,
        metavar="N",
        help="schedules for each kernel (default: 32)",
    )
    add("--minutes", type=options.duration, metavar="M", help="default: 10")
    add("--timings", type=options.positive, metavar="N", help="starts no kernel once the file has as many")
    add("--seed", type=int, default=0, metavar="S", help="other seeds draw other kernels, into other files")
    add("--ray", metavar="ADDRESS", help="times on the machines of this Ray cluster")
    add("--prior", type=Path, action="append", metavar="FILE", help="for -p; default: what prior.py wrote")
    add("--model_path", type=Path, metavar="FILE", help="a predictor for -e to start from, not the estimate")
    add("--precision", nargs="+", choices=options.PRECISIONS, default=["fp32"], help="one is drawn")
    add("--quantized", action="store_true", help="draws the layers of quantised files, not of float ones")
    add("--emulate", action="store_true", help="rehearses a GPU target; training skips its records")
    sample(Settings(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
