"""How far results are from others, and the sizes that they have."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_OPERATORS: dict[str, Any] = {"+": sum, "*": math.prod, "min": min, "max": max, "//": lambda x: x[0] // x[1]}


def evaluate(formula: Any, sizes: Mapping[str, int]) -> int:
    """Of a formula in a manifest."""
    if isinstance(formula, list):
        return int(_OPERATORS[formula[0]]([evaluate(operand, sizes) for operand in formula[1:]]))
    return sizes[formula] if isinstance(formula, str) else int(formula)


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
