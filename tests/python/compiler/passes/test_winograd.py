"""Winograd's algorithm as a compile chooses it."""

import numpy as np
import pytest

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from helpers.one_node import floats, parse


def convolution(given, weights, attributes="pads = [1, 1, 1, 1]"):
    text = f"g (float{list(given)} x) => (y) {{ c = Conv<{attributes}>(x, w) y = Relu(c) }}"
    return parse(text, w=floats(*weights) / np.float32(np.sqrt(np.prod(weights[1:]))))


def uses_winograd(model):
    return '"transform"' in str([kernel["schedule"] for kernel in model.info["kernels"]]).replace("'", '"')


@pytest.mark.parametrize(
    ("given", "weights", "attributes"),
    [
        ((1, 64, 57, 43), (72, 64, 3, 3), "pads = [1, 1, 1, 1]"),
        ((3, 40, 101, 99), (64, 40, 3, 3), "pads = [0, 2, 1, 0]"),
        ((1, 80, 56, 56), (64, 80, 3, 3), "pads = [0, 0, 0, 1]"),
        ((1, 64, 250, 231), (64, 64, 3, 3), "pads = [0, 0, 1, 1]"),
        ((1, 128, 64, 64), (128, 128, 2, 2), 'auto_pad = "SAME_UPPER"'),
        ((1, 48, 29, 31), (96, 48, 5, 5), "pads = [2, 2, 2, 2]"),
        ((1, 3, 227, 227), (96, 3, 11, 11), "strides = [4, 4]"),
    ],
)
def test_it_is_chosen_for_speed_and_is_right(given, weights, attributes):
    source, inputs = convolution(given, weights, attributes), {"x": floats(*given)}
    model = sureshot.compile(source)
    assert uses_winograd(model)
    assert worst_error(model.run(inputs), Reference(source.SerializeToString()).run(inputs)) <= TOLERANCE / 5
    assert not uses_winograd(sureshot.compile(source, optimize="memory"))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_stays_so_and_spreads_only_within_its_tiles(value):
    source = parse(
        "g (float[1, 64, 56, 56] x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }", w=floats(64, 64, 3, 3)
    )
    model, x = sureshot.compile(source), floats(1, 64, 56, 56)
    x[0, 5, 23, 24] = value
    is_finite = np.isfinite(model.run({"x": x})["y"])
    assert uses_winograd(model)
    assert not is_finite[0, :, 22:25, 23:26].any()
    is_finite[0, :, 16:32, 16:32] = True
    assert is_finite.all()


def test_weights_of_one_sign_keep_the_sign_and_the_zeros_of_the_data():
    text = """g (float[1, 64, 56, 56] x) => (y) {
        squares = Mul(x, x) c = Conv<pads = [1, 1, 1, 1]>(squares, w) y = Sqrt(c) }"""
    source, x = parse(text, w=np.abs(floats(64, 64, 3, 3))), floats(1, 64, 56, 56)
    x[:, :, 15:] = 0
    y = sureshot.compile(source).run({"x": x})["y"]
    assert (y[:, :, :16] > 0).all()
    assert (y[:, :, 16:] == 0).all()


def test_layers_that_share_weights_share_their_transform():
    text = """g (float[1, 64, 40, 40] x) => (y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w) b = Relu(a) y = Conv<pads = [1, 1, 1, 1]>(b, w) }"""
    model = sureshot.compile(parse(text, w=floats(64, 64, 3, 3)))
    assert uses_winograd(model)
    assert model.info["weights_bytes"] <= 8 * 8 * 64 * 64 * 4


@pytest.mark.parametrize("order", ["0, 2, 3, 1", "0, 3, 2, 1", "3, 2, 1, 0"])
def test_any_order_of_the_axes_of_the_result_and_the_weights(order):
    text = f"""g (float[1, 64, 56, 41] x) => (y) {{
        w = Transpose<perm = [3, 2, 0, 1]>(stored) c = Conv<pads = [1, 1, 0, 1]>(x, w)
        t = Transpose<perm = [{order}]>(c) y = Tanh(t) }}"""
    source, inputs = parse(text, stored=floats(3, 3, 64, 80) / 24), {"x": floats(1, 64, 56, 41)}
    model = sureshot.compile(source)
    assert uses_winograd(model) or order != "0, 2, 3, 1"
    assert worst_error(model.run(inputs), Reference(source.SerializeToString()).run(inputs)) <= TOLERANCE / 5
