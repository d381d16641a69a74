"""Inputs and errors: a fault in these would misjudge the compiler."""

import math

import numpy as np
import pytest

from eval_tuner.checking.accuracy import check_depends_on_input, relative_error, worst_error
from eval_tuner.checking.inputs import seeded_input


def test_inputs_follow_their_seed():
    first, again, other = (seeded_input("x", (1, 3, 30, 17), np.float32, seed) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == ((1, 3, 30, 17), np.float32)
    assert np.array_equal(first, again)
    assert relative_error(first, other) > 0.5


def test_the_attention_mask_has_padding():
    assert seeded_input("attention_mask", (2, 128), np.int64, 0).tolist() == [[1] * 112 + [0] * 16] * 2


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3, 4.5], [3, 4], 0.1),
        ([0, 0], [0, 0], 0),
        ([1, math.nan, -math.inf], [1, math.nan, -math.inf], 0),
        ([1, math.nan], [1, 2], math.inf),
        ([1, 2], [1, math.nan], math.inf),
        ([[1, 2]], [1, 2], math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(actual, expected) == pytest.approx(error)


def test_the_worst_output_counts():
    assert worst_error({"a": [100], "b": [3]}, {"a": [100], "b": [2]}) == 0.5
    assert worst_error({"a": [100]}, {"a": [100], "b": [2]}) == math.inf


def test_a_network_that_ignores_its_input_is_caught():
    check_depends_on_input({"y": [1, 2]}, {"y": [2, 1]})
    with pytest.raises(AssertionError, match='"y"'):
        check_depends_on_input({"y": [1, 2]}, {"y": [1, 2.01]})
