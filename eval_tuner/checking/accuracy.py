"""How close results are."""

import math

import numpy as np

import sureshot
from eval_tuner.checking.inputs import Tensors
from sureshot._compare import relative_error as relative_error

#: The largest relative L2 error of a network that counts as right.
TOLERANCE = 1e-4
TOLERANCES = {"fp32": TOLERANCE, "tf32": 1e-2, "fp16": 1e-2, "bf16": 2e-2, "int8": 5e-2}


def worst_error(actual: Tensors, expected: Tensors) -> float:
    """The relative error of the worst output."""
    if actual.keys() != expected.keys():
        return math.inf
    return max(relative_error(actual[name], expected[name]) for name in expected)


def require_right(name: str, error: float) -> str:
    """The error, for a table."""
    if not error <= TOLERANCE:
        raise sureshot.Error(f"{name} is wrong: its relative L2 error is {error:.1e}")
    return f"{error:.1e}"


def check_depends_on_input(first: Tensors, second: Tensors, least: float = 0.1) -> None:
    """Takes a network's answers to two inputs. If they are alike, a wrong early layer would go unnoticed."""
    for name in first:
        difference = relative_error(first[name], second[name])
        if not least < difference < math.inf:
            raise AssertionError(f'output "{name}" differs by {difference:.2g} between two inputs')


def difference(results: Tensors, expected: Tensors, rtol: float = 1e-3, atol: float = 1e-7) -> str:
    """What is wrong with an operator test's results, as ONNX's runner judges them; empty if nothing is."""
    for name, wanted in expected.items():
        got = results[name]
        try:
            np.testing.assert_equal((got.dtype, got.shape), (wanted.dtype, wanted.shape))
            if wanted.dtype.name == "bfloat16":
                np.testing.assert_allclose(got.astype(float), wanted.astype(float), max(rtol, 2**-6), atol)
            elif wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, rtol, atol)
            else:
                np.testing.assert_array_equal(got, wanted)
        except AssertionError as error:
            return f"{name}: {error}"
    return ""
