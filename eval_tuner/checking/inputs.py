"""Seeded inputs that resemble real ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Tensors = dict[str, NDArray[Any]]

# Ordinary words in the vocabularies of BERT and its relatives; lower ids are reserved.
WORDS = (1_000, 28_000)


def seeded_input(name: str, shape: Sequence[int], dtype: DTypeLike, seed: int) -> NDArray[Any]:
    """An input's value, of a kind that follows from its name, rank and type."""
    rng = np.random.default_rng([seed, *name.encode()])
    values: NDArray[Any]
    if name == "attention_mask":
        values = _positions(shape) < _length(shape) * 7 / 8  # the last eighth is padding
    elif name == "token_type_ids":
        values = _positions(shape) >= _length(shape) / 2  # two sentences
    elif name == "input_ids":
        values = rng.integers(*WORDS, size=shape)
    elif not np.issubdtype(dtype, np.floating):
        values = rng.integers(2, size=shape)  # in range as an index into almost anything
    elif len(shape) == 4:
        values = _images(rng, shape)
    else:
        values = rng.standard_normal(shape)
    return np.asarray(values, dtype=dtype, order="C")


def _length(shape: Sequence[int]) -> int:
    return shape[-1] if shape else 1


def _positions(shape: Sequence[int]) -> NDArray[Any]:
    return np.indices(shape)[-1] if shape else np.zeros(())


def _images(rng: np.random.Generator, shape: Sequence[int]) -> NDArray[Any]:
    """Noise at every scale, as photographs have. White noise alone pools to the same features every time."""
    batch, channels, height, width = shape
    cells = (1, 4, 16, 64, 256)
    images = np.zeros(shape)
    for cell in cells:
        noise = rng.standard_normal((batch, channels, height // cell + 1, width // cell + 1))
        images += noise[:, :, np.arange(height)[:, None] // cell, np.arange(width) // cell]
    images /= np.sqrt(len(cells))
    return images
