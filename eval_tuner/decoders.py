#!/usr/bin/env python3
"""Measures decoders that keep their cache in a state, beside onnxruntime-genai and llama.cpp.

The parts are `prepare` (models and artifacts, which are kept), `speed` (prompts and tokens), `logits` (their
distance from the float model's), `tokens` (the greedy ones in fp32), `memory`, `start` (the time to the first
token), `speech` (Whisper-tiny) and `emulated` (CUDA's tokens). Only `speed`, `start` and `speech` need a
quiet machine. The first use builds llama.cpp. Exits with 1 if tokens are wrong.
"""

import argparse
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.decoding.catalog import MODELS
from eval_tuner.decoding.lineup import ENGINES
from eval_tuner.decoding.race import PROMPT
from eval_tuner.experiments.decoders import PARTS, Settings, measure
from scripting import options
from scripting.script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add(
        "--models",
        nargs="+",
        choices=MODELS,
        default=MODELS,
        help="for speed, memory and start (default: all)",
    )
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--precisions", nargs="+", choices=options.PRECISIONS, default=["fp32", "fp16"], help="ours")
    add("--threads", type=options.positive, nargs="+", default=[1, 2], metavar="N")
    add("--lengths", type=int, nargs="+", default=[PROMPT, 2048], metavar="N", help="tokens before decoding")
    add("--rounds", type=options.positive, default=3, metavar="N", help="turns for each engine")
    settings = Settings(**vars(parser.parse_args()))
    if min(settings.lengths) < PROMPT:
        parser.error(f"a length must be at least the prompt's, {PROMPT}")
    measure(settings)


if __name__ == "__main__":
    run(main)
