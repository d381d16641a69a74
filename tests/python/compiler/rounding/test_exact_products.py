"""No rewrite that rounds may touch a product of whole numbers."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

from helpers.one_node import f32, parse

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
