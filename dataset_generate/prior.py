#!/usr/bin/env python3
"""Collects the layers of real networks, for `sampling.py -p` to draw from.

With models, adds them to a prior of your own, in place of any earlier networks of the same name. Without,
exports the architectures of the shipped prior and builds that afresh, in the file that -o names.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.layers.collecting import collect_architectures, collect_models, collect_quantized
from dataset_generate.layers.files import OWN_PRIOR, Networks, own_priors, read_networks, write_networks
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--dim", type=options.dim, action="append", default=[], metavar="NAME=N")
    parser.add_argument(
        "--shape", type=options.shape, action="append", default=[], metavar="NAME=1x3x224x224"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: dataset/prior.json.xz")
    parser.add_argument(
        "--quantized", action="store_true", help="rebuilds the shipped prior of quantised files"
    )
    arguments = parser.parse_args()
    if arguments.models and arguments.quantized:
        parser.error("--quantized takes no models; a quantised model is added like any other")
    if not arguments.models and (not arguments.output or arguments.dim or arguments.shape):
        parser.error("name the models to add, or give only -o FILE to rebuild the shipped prior there")

    networks: Networks = {}
    if arguments.models:
        for earlier in filter(Path.exists, [arguments.output] if arguments.output else own_priors()):
            networks = read_networks(earlier)
        networks |= collect_models(arguments.models, dict(arguments.shape), dict(arguments.dim))
    else:
        networks = collect_quantized() if arguments.quantized else collect_architectures()
    write_networks(path := arguments.output or OWN_PRIOR, networks)
    print(f"Wrote {path}")


if __name__ == "__main__":
    run(main)
