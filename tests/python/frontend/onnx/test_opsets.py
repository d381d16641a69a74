"""The oldest opsets and the newest, on both back ends, where ONNX's own tests say too little."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator

import sureshot
from helpers.one_node import assert_same, f32, floats, i64, one_node, run


def check(build, *args, opset=29, **kwargs):
    """Compares one node with ONNX's reference."""
    model, feed = one_node(*args, opset=opset, **kwargs)
    expected = ReferenceEvaluator(model).run(None, feed)
    for actual, wanted in zip(build(model).run(feed).values(), expected, strict=True):
        assert_same(actual, wanted, atol=1e-5)


def result(build, *args, opset=29, **kwargs):
    model, feed = one_node(*args, opset=opset, **kwargs)
    return build(model).run(feed)["y0"]


def test_the_oldest_opsets_keep_their_own_meanings():
    x = floats(2, 3)
    assert_same(run("Relu", [x], opset=1, consumed_inputs=[0]), np.maximum(x, 0))
    assert_same(run("Reshape", [x], opset=4, shape=[3, -1]), x.reshape(3, 2))
    assert_same(run("Concat", [x, x], opset=3), np.concatenate([x, x], 1))
    assert_same(run("Selu", [f32([-50])], opset=5), f32([-1.6732 * 1.0507]), rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "inputs", "opset", "attributes", "message"),
    [
        ("Cast", [floats(2)], 5, {"to": "FLOAT"}, '"to" has the wrong type'),
        ("LpPool", [floats(1, 1, 4)], 1, {"kernel_shape": [2], "p": 2.5}, '"p" has the wrong type'),
        ("Pad", [floats(2)], 1, {"paddings": [1, 1]}, '"pads" is missing'),
        (
            "Upsample",
            [floats(1, 1, 2, 2)],
            1,
            {"width_scale": 2.0, "height_scale": 2.0},
            '"scales" is missing',
        ),
        ("Relu", [floats(2)], 6, {"consumed_inputs": [0]}, '"consumed_inputs" is not supported'),
        ("Cast", [floats(2)], 28, {"to": 27}, "float6e2m3 is not supported"),
        ("Gemm", [floats(2, 3, 4), floats(4, 2)], 28, {}, "rank"),
        ("SwiGLU", [floats(2, 3), floats(3)], 28, {}, r"\[2, 3\]"),
        ("Attention", [floats(1, 1, 2, 4)] * 3, 25, {"left_window_size": -2}, "must be -1 or more"),
        ("CausalConvWithState", [floats(1, 2, 4), floats(2, 1, 3)], 29, {"dilation": 0}, "must be positive"),
        ("Pack", [np.zeros(3, "u1")], 29, {"bits": 9}, "from 1 to 8"),
        ("Pack", [np.zeros(3, "u1")], 29, {"bits": 2, "radix": 4}, "excludes"),
        ("Pack", [np.zeros(3, "u1")], 29, {"radix": 2, "group_size": 63}, "63 bits"),
    ],
)
def test_what_is_refused_is_named(op, inputs, opset, attributes, message):
    with pytest.raises(sureshot.Error, match=message):
        run(op, inputs, opset=opset, **attributes)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_a_signed_right_shift_keeps_the_sign(build, dtype):
    limits = np.iinfo(dtype)
    x = np.array([[limits.min], [-5], [-1], [0], [5], [limits.max]], dtype)
    bits = np.array([-1, 0, 1, limits.bits - 1, limits.bits, limits.max], dtype)
    expected = [[int(v) >> (int(n) if 0 <= n < limits.bits else 64) for n in bits] for v in x[:, 0]]
    assert_array_equal(result(build, "BitShift", [x, bits], direction="RIGHT"), expected)


def test_a_remainder_of_zero_has_the_sign_of_the_divisor(build):
    y = result(build, "Mod", [f32([0, -0.0, 4, -4]), f32([-2, 2, -2, 2])])
    assert_array_equal([y, np.signbit(y)], [[0] * 4, [1, 0, 1, 0]])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "u8"])
def test_a_scattered_mean_of_integers_is_exact(build, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    x, updates = (rng.integers(limits.min, limits.max, size, dtype, endpoint=True) for size in (7, 20))
    indices = rng.integers(0, 6, 20)
    groups = [[int(v), *map(int, updates[indices == i])] for i, v in enumerate(x)]
    y = result(build, "ScatterElements", [x, indices, updates], reduction="mean")
    assert y.tolist() == [sum(group) // len(group) for group in groups]


@pytest.mark.parametrize(
    ("radix", "group", "word"), [(8, 1, 2), (3, 5, 12), (5, 27, 2), (256, 7, 12), (2, 62, 12)]
)
def test_codes_are_packed_and_unpacked(build, radix, group, word):
    x = np.random.default_rng(0).integers(0, radix, (2, 71, 3), np.uint8)
    codes = {"axis": 1, "radix": radix, "group_size": group}
    check(build, "Pack", [x], output_type=word, **codes)
    packed = run("Pack", [x], opset=29, output_type=word, **codes)
    assert_same(result(build, "Unpack", [packed], [i64(71)], **codes), x)


def test_a_running_log_sum_exp_over_a_long_and_wide_range(build):
    x = floats(3, 1000) + np.linspace(-300, 300, 1000, dtype=np.float32) * f32([[1], [0], [-1]])
    expected = np.logaddexp.accumulate(x.astype(float), 1)
    assert_allclose(result(build, "LogCumSumExp", [x], axis=1), expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("are_constant", [False, True])
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_products(build, transposed, are_constant):
    weights = floats(5, 40, 24) if transposed else floats(5, 24, 40)
    operands = [floats(19, 24), weights, np.random.default_rng(0).integers(0, 5, (19, 2)), floats(5, 40)]
    fed = 1 if are_constant else 4
    check(build, "GroupedMatMul", operands[:fed], operands[fed:], transB=transposed)


@pytest.mark.parametrize("group", [-1, 3])
def test_a_group_out_of_range_fails_the_run(build, group):
    with pytest.raises(sureshot.Error, match="out of range"):
        result(build, "GroupedMatMul", [floats(1, 4), floats(3, 4, 2), i64([[group]])])


def test_a_likely_class_keeps_its_small_log_probability(build):
    x = np.full((3, 100), -25, np.float32)
    x[0, 7] = x[1, :2] = 0
    shifted = (x - x.max(1, keepdims=True)).astype(float)
    expected = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    assert_allclose(result(build, "LogSoftmax", [x]), expected, rtol=1e-5)


def test_no_axes_normalise_over_all(build):
    model, feed = one_node("MeanVarianceNormalization", [x := floats(3, 4)], opset=29, epsilon=0.5)
    model.graph.node[0].attribute.add(name="axes", type="INTS")
    assert_allclose(build(model).run(feed)["y0"], (x - x.mean()) / (x.std() + 0.5), atol=1e-6)
