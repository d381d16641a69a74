#!/usr/bin/env python3
"""Draws kernels for `sureshot calibrate` to time, in the form of tuner/shipped/calibration.json."""

import argparse
import itertools
import json
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.layers.distribution import read_prior
from dataset_generate.layers.drawing import draw_kernels
from dataset_generate.layers.files import SHIPPED_PRIOR

KERNELS = 240
SEED = -1  # not one that a dataset is likely to have


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    drawn = itertools.islice(draw_kernels(read_prior([SHIPPED_PRIOR]), SEED, "x86-64-v3"), KERNELS)
    print(
        "[",
        ",\n".join(json.dumps(job.kernel.description, separators=(",", ":")) for job in drawn),
        "]",
        sep="\n",
    )


if __name__ == "__main__":
    main()
