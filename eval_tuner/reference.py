"""ONNX Runtime: the reference for results, and the rival for speed."""

import math
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from eval_tuner.inputs import Tensors

#: The largest relative L2 error of a network that counts as right.
TOLERANCE = 1e-4


class Reference:
    """A session with the defaults (every optimisation, spinning threads) that runs as our models do."""

    def __init__(self, model: Path | bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3  # errors only
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._outputs = [output.name for output in self.session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self.session.run(self._outputs, inputs), strict=True))


def relative_error(actual: ArrayLike, expected: ArrayLike) -> float:
    """|actual - expected| / |expected|. Never NaN, which would slip through `max` and `>`."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    finite = np.isfinite(expected)
    if actual.shape != expected.shape:
        return math.inf
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = float(np.linalg.norm(actual[finite] - expected[finite]))
    error = difference / (float(np.linalg.norm(expected[finite])) or 1.0)
    return math.inf if math.isnan(error) else error


def worst_error(actual: Tensors, expected: Tensors) -> float:
    """The relative error of the worst output."""
    if actual.keys() != expected.keys():
        return math.inf
    return max(relative_error(actual[name], expected[name]) for name in expected)


def check_depends_on_input(first: Tensors, second: Tensors) -> None:
    """Takes a network's answers to two inputs. If they are alike, a wrong early layer would go unnoticed."""
    for name in first:
        difference = relative_error(first[name], second[name])
        if not 0.1 < difference < math.inf:
            raise AssertionError(f'output "{name}" differs by {difference:.2g} between two inputs')
