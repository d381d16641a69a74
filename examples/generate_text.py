#!/usr/bin/env python3
"""Continues a text with GPT-2. One artifact takes the prompt, with an empty cache, and then each token.

It needs `pip install torch transformers onnxscript`, and downloads the model on first use.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

import sureshot

MODEL = "openai-community/gpt2"
LAYERS, HEADS, HEAD_SIZE = 12, 12, 64
CACHES = [f"{kind}_{layer}" for layer in range(LAYERS) for kind in ("key", "value")]

Tensors = dict[str, NDArray[Any]]


class WithCache(torch.nn.Module):
    """Takes and gives its cache as plain tensors, and scores only the next token."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.GPT2LMHeadModel.from_pretrained(MODEL)

    def forward(self, ids: torch.Tensor, past: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(ids, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(path: Path) -> None:
    seq, past = torch.export.Dim("seq", max=512), torch.export.Dim("past", max=511)
    torch.onnx.export(
        WithCache().eval(),
        (torch.zeros(1, 3, dtype=torch.int64), [torch.zeros(1, HEADS, 5, HEAD_SIZE) for _ in CACHES]),
        path,
        input_names=["ids", *(f"past_{name}" for name in CACHES)],
        output_names=["logits", *(f"present_{name}" for name in CACHES)],
        dynamic_shapes=({1: seq}, [{2: past} for _ in CACHES]),
        external_data=False,
        verbose=False,
    )


def generate(run: Callable[[Tensors], Tensors], prompt: Sequence[int], count: int) -> Iterator[int]:
    """Greedily."""
    feed: Tensors = {f"past_{name}": np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32) for name in CACHES}
    ids = list(prompt)
    for _ in range(count):
        results = run({"ids": np.array([ids], np.int64), **feed})
        feed = {f"past_{name}": results[f"present_{name}"] for name in CACHES}
        ids = [int(results["logits"][0, -1].argmax())]
        yield ids[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="A compiler is a program that")
    parser.add_argument("--tokens", type=int, default=40, metavar="N")
    parser.add_argument("--artifact", type=Path, default=Path("gpt2.sshot"), help="made if it is missing")
    arguments = parser.parse_args()

    if not arguments.artifact.exists():
        with tempfile.TemporaryDirectory() as folder:
            export(path := Path(folder) / "gpt2.onnx")
            sureshot.compile(path).save(arguments.artifact)
    model = sureshot.load(arguments.artifact)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    print(arguments.prompt, end="")
    for token in generate(model.run, tokenizer.encode(arguments.prompt), arguments.tokens):
        print(tokenizer.decode([token]), end="", flush=True)
    print()


if __name__ == "__main__":
    main()
