#!/usr/bin/env python3
"""Times compiles in processor-seconds, beside those of another build. Keep the machine otherwise idle."""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.experiments.compile_time import DEFAULT_MODELS, compare
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=DEFAULT_MODELS, metavar="NETWORK|FILE", help="of fixed sizes")
    add("--against", type=Path, metavar="COMMAND", help="another build's `sureshot`, such as a release's")
    add(
        "--rounds",
        type=options.positive,
        default=3,
        metavar="N",
        help="of which the least counts (default: 3)",
    )
    print(compare(**vars(parser.parse_args())))


if __name__ == "__main__":
    run(main)
