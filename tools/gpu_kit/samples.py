"""The folder of a network or a specimen: its model, and numbered inputs with their expected results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eval_tuner.checking.inputs import Tensors

#: In deviations of the logits. Rounding may swap two tokens whose logits are closer than this.
CLEAR_LEAD = 0.25


class Sample(NamedTuple):
    """A decoder's inputs are a prompt. Its logits have a row for that, and one for each greedy token."""

    inputs: Tensors
    expected: Tensors


def tokens_to_feed(sample: Sample) -> NDArray[np.int64]:
    """Each has the shape [1, 1]."""
    return np.asarray(sample.expected["logits"][:-1].argmax(axis=1), np.int64).reshape(-1, 1, 1)


def with_tokens_checked(sample: Sample, rows: Sequence[NDArray[Any]]) -> Tensors:
    """A decoder's results. It raises if a row's best token is not the expected one, or nearly as good."""
    for step, (row, expected) in enumerate(zip(rows, sample.expected["logits"], strict=True)):
        if expected[row.argmax()] < expected.max() - CLEAR_LEAD * expected.std():
            raise ValueError(f"token {step} is {row.argmax()}, not {expected.argmax()}")
    return {"logits": np.stack([row.ravel() for row in rows])}


def model_in(folder: Path) -> Path:
    return folder / f"{folder.name}.onnx"


def inputs_in(folder: Path, number: int = 0) -> Path:
    return folder / f"inputs-{number}.npz"


def is_complete(folder: Path) -> bool:
    return inputs_in(folder).exists()


def write_samples(folder: Path, samples: Sequence[Sample]) -> None:
    """The first one's inputs come last, and whole, to mark the folder as complete."""
    for number, (inputs, expected) in reversed(list(enumerate(samples))):
        np.savez(folder / f"expected-{number}.npz", allow_pickle=False, **expected)
        np.savez(folder / "partial.npz", allow_pickle=False, **inputs)
        (folder / "partial.npz").rename(inputs_in(folder, number))


def read_samples(folder: Path) -> list[Sample]:
    """There are at least two, and the first two have the same shapes."""
    return [
        Sample(dict(np.load(inputs_in(folder, number))), dict(np.load(folder / f"expected-{number}.npz")))
        for number in range(len(list(folder.glob("inputs-*.npz"))))
    ]
