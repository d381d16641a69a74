"""No rewrite that rounds may touch a product of whole numbers."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import sureshot
from helpers.one_node import assert_same, check_model, f32, parse

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 256, (1, 64, 42, 42), np.uint8)
W = RANDOM.integers(-128, 128, (64, 64, 3, 3), np.int8)
SUMS = np.einsum("nchwij,fcij->nfhw", sliding_window_view(X.astype(np.int64) - 7, (3, 3), (2, 3)), W)


def convolution(nodes, **constants):
    return parse(
        f"g (uint8{list(X.shape)} x) => (y) {{ {nodes} }}", w=W, zero=np.array(7, np.uint8), **constants
    )


def test_conv_integer(build):
    assert_array_equal(build(convolution("y = ConvInteger(x, w, zero)")).run({"x": X})["y"], SUMS)


@pytest.mark.parametrize("precision", ["tf32", "fp16"])
@pytest.mark.parametrize("build", ["cuda:sm_80"], indirect=True)
def test_conv_integer_on_tensor_cores(build, precision):
    model = build(convolution("y = ConvInteger(x, w, zero)"), precision=precision)
    assert_array_equal(model.run({"x": X})["y"], SUMS)


def test_qlinear_conv_rounds_its_exact_sums_once(build):
    scales = RANDOM.uniform(1e-4, 4e-4, 64).astype(np.float32)
    source = convolution(
        "y = QLinearConv(x, one, zero, w, scales, none, one, middle)",
        **{"one": f32(1), "scales": scales, "none": np.zeros(64, np.int8), "middle": np.array(128, np.uint8)},
    )
    expected = np.clip(np.rint(SUMS.astype(np.float32) * scales[:, None, None]) + 128, 0, 255)
    assert_array_equal(build(source).run({"x": X})["y"], expected)


def test_whole_numbers_that_a_model_multiplies_as_floats(build):
    nodes = "a = Cast<to = 1>(x) b = Cast<to = 1>(w) c = Sub(a, seven) y = Conv(c, b)"
    assert_array_equal(build(convolution(nodes, seven=f32(7))).run({"x": X})["y"], SUMS)


def test_bytes_that_a_float_model_divides_keep_their_ties():
    model = parse("g (uint8[256] x) => (y) { f = Cast<to = 1>(x) q = Div(f, d) y = Round(q) }", d=f32(14))
    check_model(model, {"x": np.arange(256, dtype=np.uint8)}, atol=0)


def test_a_padded_depthwise_layer_on_a_constant_image():
    random = np.random.default_rng(0)
    model = parse(
        "g (uint8[4, 1, 3, 3] w) => (y) { y = ConvInteger<group = 4, pads = [1, 1, 1, 1]>(x, w) }",
        x=random.integers(0, 256, (1, 4, 5, 5), np.uint8),
    )
    check_model(model, {"w": random.integers(0, 256, (4, 1, 3, 3), np.uint8)})


def test_a_nan_is_quantised_alike_whether_or_not_its_bytes_are_stored():
    nodes = """f = DequantizeLinear(w, s)  p = MatMul(x, f)
        q = QuantizeLinear(p, s, z)  y = DequantizeLinear(q, s, z)"""
    constants = {"w": np.ones((8, 32), np.int8), "s": f32(0.25), "z": np.array(9, np.uint8)}
    feed = {"x": f32([[np.nan] * 8, [1] * 8])}
    fused, stored = (
        sureshot.compile(parse(f"g (float[2, 8] x) => ({outputs}) {{ {nodes} }}", **constants)).run(feed)["y"]
        for outputs in ("y", "y, q")
    )
    assert_same(fused, stored, rtol=0, atol=0)
