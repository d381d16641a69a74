#!/usr/bin/env python3
"""Ranks sentences by their likeness to the first, with MiniLM. One artifact takes any batch of any length.

It needs `pip install huggingface_hub tokenizers`, and downloads the model on first use.
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import sureshot

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
BATCH, MOST_TOKENS = 16, 512
SENTENCES = [
    "How do I make my model run faster?",
    "The soup needs more salt.",
    "Compiling a network can cut its latency.",
    "Trains leave every twenty minutes.",
]


def embed(model: sureshot.Model, tokenizer: Tokenizer, sentences: list[str]) -> NDArray[np.float32]:
    """For each sentence, the direction of the mean of its tokens' states."""
    encoded = tokenizer.encode_batch(sentences)
    mask = np.array([each.attention_mask for each in encoded], np.int64)
    ids = np.array([each.ids for each in encoded], np.int64)
    results = model.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    sums = (results["last_hidden_state"] * mask[:, :, None]).sum(axis=1, dtype=np.float32)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    sentences = parser.parse_args().sentences

    model = sureshot.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()  # to the longest of a batch
    tokenizer.enable_truncation(MOST_TOKENS)

    starts = range(0, len(sentences), BATCH)
    vectors = np.concatenate([embed(model, tokenizer, sentences[i : i + BATCH]) for i in starts])
    for likeness, sentence in sorted(zip(vectors @ vectors[0], sentences, strict=True), reverse=True):
        print(f"{likeness:5.2f}  {sentence}")


if __name__ == "__main__":
    main()
