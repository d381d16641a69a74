#!/usr/bin/env python3
"""Chats with a decoder whose cache stays in a state, so that each turn costs only its own tokens.

It needs `pip install tokenizers`, and a folder with model.onnx and tokenizer.json, from optimum or from

    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu -o FOLDER

The turns are marked as SmolLM2 and Qwen expect. Each line of the standard input is one.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import sureshot

TURN = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
END = "<|im_end|>"


class Chat:
    def __init__(self, folder: Path) -> None:
        # A session keeps what it has compiled, so only the first start takes a while.
        self.session = sureshot.InferenceSession(
            folder / "model.onnx", state={"present.*": "past_key_values.*"}, last_row="logits"
        )
        self.state, self.length = self.session.new_state(), 0
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def feed(self, ids: list[int]) -> NDArray[np.float32]:
        """Returns the scores of the next token."""
        positions = np.arange(self.length, self.length + len(ids))
        self.length += len(ids)
        known = {"input_ids": ids, "attention_mask": np.ones(self.length), "position_ids": positions}
        inputs = {port.name: np.array([known[port.name]], np.int64) for port in self.session.get_inputs()}
        (logits,) = self.session.run(["logits"], inputs, state=self.state)
        return np.asarray(logits[0, -1])

    def answer(self, question: str, most_tokens: int) -> Iterator[str]:
        """Greedily, piece by piece."""
        scores = self.feed(self.tokenizer.encode(TURN.format(question)).ids)
        stream = DecodeStream()  # holds back a character until all of its bytes are there
        for _ in range(most_tokens):
            if (token := int(scores.argmax())) == self.tokenizer.token_to_id(END):
                break
            yield stream.step(self.tokenizer, token) or ""
            scores = self.feed([token])
        self.feed(self.tokenizer.encode(f"{END}\n").ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=256, metavar="N", help="the most in an answer")
    arguments = parser.parse_args()

    chat = Chat(arguments.folder)
    print("Ask something; Ctrl-D ends.", file=sys.stderr)
    for line in sys.stdin:
        for piece in chat.answer(line.strip(), arguments.tokens):
            print(piece, end="", flush=True)
        print("\n")


if __name__ == "__main__":
    main()
