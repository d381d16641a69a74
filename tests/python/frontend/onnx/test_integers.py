"""Integer products against exact arithmetic, and the quantised operators against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from helpers.comparing import compare
from helpers.one_node import assert_same, check, check_model, f32, floats, i64, one_node

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

MICROSOFT = {"domain": "com.microsoft"}
BYTES = [np.uint8, np.int8]
# What ONNX Runtime multiplies.
PAIRS = [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)]


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def weights(dtype, *shape):
    """Of 7 bits, since ONNX Runtime's byte products saturate on a CPU without VNNI."""
    return integers(dtype, *shape, seed=1) // 2


def far_from_zero(dtype, *shape):
    """Values near the type's top, and a zero point at its bottom: their products only add up."""
    limits = np.iinfo(dtype)
    return (limits.max - integers(np.uint8, *shape) % 4).astype(dtype), np.array(limits.min, dtype)


def result(build, *args, **kwargs):
    model, feed = one_node(*args, **kwargs)
    return build(model).run(feed)["y0"]


def less(x, zero):
    return x.astype(np.int64) - zero


def convolved(x, w):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.einsum("nchwij,mcij->nmhw", sliding_window_view(padded, (3, 3), (2, 3)), w)


# On both sides of each depth at which a product takes another float, and at last integers.
@pytest.mark.parametrize("depth", [1, 258, 259, 4112, 4113, 16448, 16449])
def test_integer_products_are_exact_at_their_extremes(depth, build):
    (a, a_zero), (b, b_zero) = far_from_zero(np.uint8, 256, depth), far_from_zero(np.int8, depth, 3)
    a[:, 1:], b[1:, 0] = np.arange(256)[:, None], 127  # every digit, at its worst
    expected = less(a, a_zero) @ less(b, b_zero)
    assert_same(result(build, "MatMulInteger", [a], [b, a_zero, b_zero]), expected.astype(np.int32))


@pytest.mark.parametrize("types", list(itertools.product(BYTES, BYTES)), ids=str)
def test_zero_points_that_are_inputs_and_vary(types, build):
    a, b = integers(types[0], 2, 5, 3000), integers(types[1], 3000, 4)
    a_zero, b_zero = (np.array([np.iinfo(t).min, np.iinfo(t).max, 0, 1, 77], t) for t in types)
    expected = less(a, a_zero[:, None]) @ less(b, b_zero[:4])
    assert_same(result(build, "MatMulInteger", [a, b, a_zero, b_zero[:4]]), expected.astype(np.int32))


@pytest.mark.parametrize("channels", [16, 64, 512])
def test_integer_convolutions_are_exact(channels, build):
    (x, x_zero), w = far_from_zero(np.int8, 1, channels, 12, 12), integers(np.uint8, 32, channels, 3, 3)
    w_zero = np.resize(np.array([0, 255, 128], np.uint8), 32)
    expected = convolved(less(x, x_zero), less(w, w_zero[:, None, None, None]))
    y = result(build, "ConvInteger", [x], [w, x_zero, w_zero], pads=[1] * 4)
    assert_same(y, expected.astype(np.int32))


def test_a_bias_that_cancels_a_deep_sum_leaves_its_last_digits(build):
    (x, x_zero), (w, w_zero) = far_from_zero(np.uint8, 1, 400, 3, 3), far_from_zero(np.int8, 8, 400, 3, 3)
    sums = (less(x, x_zero) * less(w, w_zero)).sum((1, 2, 3))
    wanted, one = np.arange(100, 108, dtype=np.uint8), f32(1)
    bias = (wanted - sums).astype(np.int32)
    y = result(build, "QLinearConv", [x], [one, x_zero, w, one, w_zero, one, x_zero, bias])
    assert_same(y.ravel(), wanted)
    operands = [one, x_zero, w.reshape(8, -1), one, w_zero, bias, one, x_zero]
    assert_same(result(build, "QGemm", [x.reshape(1, -1)], operands, transB=1, **MICROSOFT)[0], wanted)


def test_a_deep_sum_that_cancels_itself(build):
    a, _ = far_from_zero(np.uint8, 2, 8000)
    half = np.abs(integers(np.int8, 8000, 16) | 1)
    a, b = np.hstack([a, a[:, ::-1], [[3], [5]]]), np.vstack([half, -half[::-1], np.arange(16)])
    operands = [f32(1), np.array(0, np.uint8), b.astype(np.int8), f32(1), np.array(0, np.int8)]
    y = result(build, "QLinearMatMul", [a.astype(np.uint8)], operands + operands[:2])
    assert_same(y, np.outer([3, 5], np.arange(16)).astype(np.uint8))


@pytest.mark.parametrize(
    ("dtype", "bits"), [(np.int32, 13), (np.uint32, 13), (np.int64, 28), (np.uint64, 28)]
)
def test_plain_integer_sums_do_not_pass_through_floats(dtype, bits, build):
    a, b = ((integers(np.uint32, *shape) >> (32 - bits)).astype(dtype) for shape in [(5, 40), (40, 19)])
    assert_same(result(build, "MatMul", [a], [b]), a @ b)
    assert_same(result(build, "Gemm", [a], [b, b[0]]), a @ b + b[0])
    assert_same(result(build, "Einsum", [a, b], equation="ik,kj->ji"), (a @ b).T)
    assert_same(result(build, "ReduceSum", [a * a], [i64([0, 1])]), (a * a).sum(keepdims=True, dtype=dtype))


# Below, scales are powers of two. That keeps the floats exact, so that even halves must round as they do in
# ONNX Runtime.


@pytest.mark.parametrize("types", PAIRS, ids=str)
@pytest.mark.parametrize("per_column", [False, True])
def test_qlinear_products(types, per_column):
    data, kind = types
    scale = f32(2.0 ** -np.arange(3, 9)) if per_column else f32(2**-6)
    first, last = [f32(0.5), np.array(101, data)], [f32(8), np.array(33, data)]
    second = [scale, weights(kind, 6) if per_column else np.array(5, kind)]
    check("QLinearMatMul", [integers(data, 2, 9, 7)], [*first, weights(kind, 7, 6), *second, *last])
    second[1] = np.full_like(second[1], 5)  # ONNX Runtime's convolution wants them equal
    operands = [*first, weights(kind, 6, 2, 3, 2), *second, *last, integers(np.int8, 6).astype(np.int32)]
    check("QLinearConv", [integers(data, 2, 4, 7, 6)], operands, group=2, pads=[1, 0, 2, 1], strides=[2, 1])


@pytest.mark.parametrize("types", PAIRS, ids=str)
@pytest.mark.parametrize(
    ("trans_a", "trans_b", "bias", "has_scale", "has_zero"),
    [
        (0, 0, None, True, True),
        (0, 1, (6,), False, False),
        (1, 0, (6, 1), True, False),
        (1, 1, (6, 6), True, True),
        (0, 0, (), False, True),
    ],
)
def test_qgemm(types, trans_a, trans_b, bias, has_scale, has_zero):
    data, kind = types
    operands = [f32(2**-4), np.array(101, data), weights(kind, 6, 6), f32(2.0 ** -np.arange(3, 9))]
    operands += [weights(kind, 6), None if bias is None else integers(np.int16, *bias).astype(np.int32)]
    operands += [f32(0.5) if has_scale else None, np.array(33, data) if has_zero else None]
    check("QGemm", [integers(data, 6, 6)], operands, transA=trans_a, transB=trans_b, alpha=0.5, **MICROSOFT)


@pytest.mark.parametrize("types", PAIRS, ids=str)
@pytest.mark.parametrize(
    ("a_scale", "b_scale"), [((), ()), ((1,), (6,)), ((6,), ()), ((6, 1), (1, 6)), ((), (6, 1))], ids=str
)
def test_matmul_integer_to_float(types, a_scale, b_scale):
    data, kind = types
    scales = [
        np.asarray(2.0 ** -(integers(np.uint8, *shape) % 4 + 2.0), np.float32) for shape in (a_scale, b_scale)
    ]
    operands = [weights(kind, 6, 6), *scales]
    if a_scale in [(), (1,)] and len(b_scale) < 2:
        operands += [np.array(7, data), np.asarray(weights(kind, *b_scale)), floats(6)]
    check("MatMulIntegerToFloat", [integers(data, 2, 6, 6)], operands, atol=1e-3, **MICROSOFT)


@pytest.mark.parametrize("kind", BYTES)
@pytest.mark.parametrize(
    "x", [floats(2, 3, 70), abs(floats(3, 70)), np.zeros((3, 70), np.float32)], ids=np.ndim
)
def test_dynamic_quantize_matmul(x, kind):
    b = weights(kind, 70, 9)
    check("DynamicQuantizeMatMul", [x], [b, f32(0.01)], **MICROSOFT)
    check("DynamicQuantizeMatMul", [x], [b, abs(floats(9)) / 100, b[0], floats(9)], **MICROSOFT)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("zeros", [(0, 0, None), (3, 100, 41), (127, 0, 2)], ids=str)
def test_qlinear_elementwise_operators(dtype, zeros):
    x = np.arange(256).astype(dtype)
    a, b, y = (None if zero is None else np.array(zero, dtype) for zero in zeros)
    last = [] if y is None else [y]  # ONNX Runtime's sums and products take no gaps in their inputs
    for other in (x[:, None], np.array(9, dtype)):
        check("QLinearAdd", [x], [f32(0.25), a, other, f32(0.5), b, f32(1), *last], **MICROSOFT)
        check("QLinearMul", [x], [f32(0.25), a, other, f32(0.5), b, f32(8), *last], **MICROSOFT)
    b = None if y is None else b
    check("QLinearSigmoid", [x], [f32(2**-5), b, f32(2**-8), y], **MICROSOFT)
    check("QLinearLeakyRelu", [x], [f32(0.25), b, f32(0.5), y], alpha=0.25, **MICROSOFT)
    check("QLinearLeakyRelu", [x], [f32(0.25), b, f32(2**-9), y], **MICROSOFT)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("axis", [0, -1])
def test_qlinear_concat(dtype, axis):
    x, zero = integers(dtype, 4, 20), np.array(41, dtype)
    parts = [x, f32(0.5), zero, x[::-1], f32(0.25), np.array(2, dtype), x, f32(2), zero]
    check("QLinearConcat", [f32(0.5), zero], parts, axis=axis, **MICROSOFT)


@pytest.mark.parametrize("count_include_pad", [0, 1])
@pytest.mark.parametrize(("dtype", "channels_last"), [(np.uint8, 0), (np.int8, 1)])
@pytest.mark.parametrize(
    "window",
    [
        {"kernel_shape": [2, 2]},
        {"kernel_shape": [3, 3], "strides": [2, 3], "ceil_mode": 1},
        {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 1, 0, 1], "ceil_mode": 1},
        {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "VALID", "ceil_mode": 1},
        {"kernel_shape": [4, 2], "strides": [2, 2], "auto_pad": "SAME_UPPER"},
        {"kernel_shape": [4, 2], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
        {"kernel_shape": [8, 8]},
        {"kernel_shape": [8, 8], "pads": [0, 0, 1, 1], "strides": [2, 2]},
        {"kernel_shape": [3], "strides": [2], "ceil_mode": 1},
        {"kernel_shape": [3, 2, 3], "strides": [2, 1, 4], "pads": [0, 1, 1, 0, 0, 0], "ceil_mode": 1},
    ],
    ids=str,
)
def test_qlinear_average_pool(window, dtype, channels_last, count_include_pad):
    x = integers(dtype, 8, 16, *[8] * len(window["kernel_shape"]))
    x = np.moveaxis(x, 1, -1).copy() if channels_last else x
    settings = {"channels_last": channels_last, "count_include_pad": count_include_pad, **window}
    operands = [f32(0.5), np.array(20, dtype), f32(0.5), np.array(41, dtype)]
    check("QLinearAveragePool", [x], operands, **settings, **MICROSOFT)


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("shape", [(9, 4, 4), (2, 7, 7, 7), (1, 2, 3, 4, 5)], ids=str)
def test_qlinear_global_average_pool(shape, dtype, channels_last):
    operands = [f32(0.5), np.array(20, dtype), f32(0.25), np.array(41, dtype)]
    check(
        "QLinearGlobalAveragePool",
        [integers(dtype, *shape)],
        operands,
        channels_last=channels_last,
        **MICROSOFT,
    )


@pytest.mark.parametrize("dtype", [*BYTES, np.uint16, np.int16])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_microsofts_quantize_and_dequantize(dtype, axis):
    x, parameters = np.round(floats(3, 3, 3) * 80) / 2, [f32([1, 0.25, 2**-12]), integers(dtype, 3)]
    check("QuantizeLinear", [x], parameters, axis=axis, **MICROSOFT)
    check("DequantizeLinear", [integers(dtype, 3, 3, 3)], parameters, axis=axis, **MICROSOFT)
    check("DequantizeLinear", [integers(dtype, 3, 3, 3)], [f32(0.3)], axis=axis, **MICROSOFT)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(("opset", "axis"), [(13, None), (13, 1), (12, None), (12, 1), (11, -3)])
@pytest.mark.parametrize("step", [2**-8, 0.0041])
def test_qlinear_softmax(dtype, opset, axis, step):
    operands = [f32(0.02), np.array(7, dtype), f32(step), np.array(np.iinfo(dtype).min, dtype)]
    model, feed = one_node("QLinearSoftmax", [integers(dtype, 2, 3, 5)], operands, axis=axis, **MICROSOFT)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    check_model(model, feed)


@pytest.mark.parametrize("dtype", BYTES)
def test_a_certain_qlinear_softmax_saturates(dtype, build):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, operands = np.array([least, most, least], dtype), [f32(1), None, f32(2**-8), np.array(least, dtype)]
    model, feed = one_node("QLinearSoftmax", [x], operands, **MICROSOFT)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
    assert_same(build(model).run(feed)["y0"], x)


@pytest.mark.parametrize("dtype", BYTES)
def test_qlinear_where(dtype, build):
    x, zero = np.arange(256).astype(dtype), np.array(41, dtype)
    for scale in (0.5, 0.25):
        operands = [f32(scale), zero, integers(dtype, 3, 1, 1), f32(2), np.array(3, dtype), f32(0.5), zero]
        model, feed = one_node("QLinearWhere", [floats(2, 256) > 0, x], operands, **MICROSOFT)
        compare(build(model), model, feed)


def quantized_attention(kind=np.int8, columns=(), mask=None, zeros=True, past=None, **settings):
    operands = [weights(kind, 8, 24), floats(24), f32(0.01), f32(0.003 + abs(floats(*columns)) / 500), mask]
    operands += [np.array(120, np.uint8), np.asarray(weights(kind, *columns))] if zeros else [None, None]
    x = integers(np.uint8, 2, 5, 8)
    return one_node("QAttention", [x], [*operands, past], num_heads=2, **settings, **MICROSOFT)


@pytest.mark.parametrize("kind", BYTES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"columns": (24,), "unidirectional": 1},
        {"zeros": False, "mask": np.array([5, 3], np.int32), "scale": 0.2},
        {"mask": np.tri(2, 5, 2, dtype=np.int32), "mask_filter_value": -2.0},
    ],
    ids=["plain", "causal", "lengths", "flags"],
)
def test_qattention(kind, settings):
    check_model(*quantized_attention(kind, **settings))


def test_qattention_with_a_cache(build):
    model, feed = quantized_attention(past=floats(2, 2, 2, 3, 4), unidirectional=1, outputs=2)
    compare(build(model), model, feed)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("has_segments", [False, True])
def test_qembed_layer_normalization(dtype, has_segments, build):
    flags = np.tri(2, 5, 2, dtype=np.int32)
    tables = [integers(dtype, *shape, seed=i) for i, shape in enumerate([(9, 8), (7, 8), (2, 8), (8,), (8,)])]
    scales, zeros = [f32(0.002 * i) for i in range(1, 6)], [np.array(20 * i, dtype) for i in range(5)]
    if not has_segments:
        tables[2] = scales[2] = zeros[2] = None
    operands = [1 - flags if has_segments else None, *tables, flags, *scales, *zeros]
    model, feed = one_node(
        "QEmbedLayerNormalization", [flags * 8], operands, outputs=2, epsilon=0.01, **MICROSOFT
    )
    compare(build(model), model, feed)


def quantized_lstm(kind=np.int8, per_column=False, optional=(None,) * 5, **settings):
    count = 2 if settings.get("direction") == "bidirectional" else 1
    shape = (count, 24) if per_column else (count,)
    zero = np.full(shape, 60 if kind is np.uint8 else 0, kind)  # ONNX Runtime wants them equal
    scale = 0.005 + abs(floats(*shape)) / 200
    operands = [weights(kind, count, 7, 24), weights(kind, count, 6, 24), *optional]
    operands += [scale, zero, scale[::-1] * 2, zero // 2]
    return one_node(
        "DynamicQuantizeLSTM", [floats(4, 3, 7)], operands, outputs=3, hidden_size=6, **settings, **MICROSOFT
    )


def assert_same_but_for_roundings(compiled, model, feed):
    """A state's last bit may round it to another byte, which then moves the rest of its sequence a little."""
    expected = Reference(model.SerializeToString()).run(feed)
    errors = np.concatenate([abs(y - expected[name]).ravel() for name, y in compiled.run(feed).items()])
    assert np.median(errors) < 1e-6
    assert errors.max() < 1e-2


@pytest.mark.parametrize("kind", BYTES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"direction": "reverse", "per_column": True, "clip": 0.7},
        {"direction": "bidirectional", "input_forget": 1},
        {
            "activations": ["HardSigmoid", "Softsign", "Tanh"],
            "activation_alpha": [0.3],
            "activation_beta": [0.4],
        },
    ],
    ids=str,
)
def test_dynamic_quantize_lstm(kind, settings):
    model, feed = quantized_lstm(kind, **settings)
    assert_same_but_for_roundings(sureshot.compile(model), model, feed)


def test_dynamic_quantize_lstm_with_all_its_inputs(build):
    optional = [floats(2, 48), np.full(3, 4, np.int32), floats(2, 3, 6), -floats(2, 3, 6), floats(2, 18)]
    model, feed = quantized_lstm(per_column=True, optional=optional, direction="bidirectional")
    assert_same_but_for_roundings(build(model), model, feed)


def test_dynamic_quantize_lstm_over_sequences_of_several_lengths():
    """ONNX Runtime's ranges leave out the states of sequences that have ended."""
    optional = [None, np.array([2, 4, 1], np.int32), None, None, None]
    model, feed = quantized_lstm(optional=optional, direction="bidirectional")
    assert (
        worst_error(sureshot.compile(model).run(feed), Reference(model.SerializeToString()).run(feed)) < 1e-2
    )
