"""What ONNX Runtime's tools make of a model: its optimiser's operators, and quantised models."""

import numpy as np
import onnx
import pytest
from one_node import check, f32, floats, parse
from onnxruntime import quantization

import sureshot
from eval_tuner.accuracy import worst_error
from eval_tuner.reference import Reference

MICROSOFT = {"domain": "com.microsoft", "atol": 1e-4}
LENGTHS = np.array([5, 3], np.int32)
FLAGS = (np.arange(5) < LENGTHS[:, None]).astype(np.int32)


@pytest.mark.parametrize("op", ["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
def test_gelus(op):
    check(op, [floats(2, 3, 8) * 3], [floats(8)] if op in ("BiasGelu", "FastGelu") else [], **MICROSOFT)


def test_fused_matmul():
    check("FusedMatMul", [floats(2, 5, 3), floats(4, 5)], transA=1, transB=1, alpha=0.3, **MICROSOFT)
    check(
        "FusedMatMul", [floats(3, 2, 5), floats(4, 2, 5)], transBatchA=1, transBatchB=1, transB=1, **MICROSOFT
    )


def test_norms_with_a_residual():
    x, parameters = [floats(2, 5, 8), floats(1, 5, 8)], [floats(8), -floats(8), floats(8) * 2]
    check("SkipLayerNormalization", x, parameters, epsilon=1e-5, **MICROSOFT)
    check("SkipSimplifiedLayerNormalization", x, parameters[:2], epsilon=1e-5, **MICROSOFT)
    check("SimplifiedLayerNormalization", x[:1], parameters[:1], epsilon=1e-5)


@pytest.mark.parametrize("rest", [[], [FLAGS], [FLAGS, FLAGS * 6]], ids=["plain", "masked", "with positions"])
def test_embed_layer_normalization(rest):
    tables = [floats(9, 8), floats(7, 8), floats(2, 8), floats(8), -floats(8)]
    check("EmbedLayerNormalization", [FLAGS * 8, 1 - FLAGS], tables + rest, outputs=3, **MICROSOFT)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize(
    "mask", [None, LENGTHS, FLAGS, np.repeat(FLAGS[:, None], 5, 1)], ids=["none", "lengths", "2-D", "3-D"]
)
def test_attention(mask, unidirectional):
    x, settings = [floats(2, 5, 8)], {"num_heads": 2, "unidirectional": unidirectional, **MICROSOFT}
    check("Attention", x, [floats(8, 24) / 3, floats(24), mask], **settings)
    check(
        "Attention",
        x,
        [floats(8, 20) / 3, floats(20), mask, None, floats(2, 2, 5, 5)],
        qkv_hidden_sizes=[4, 4, 12],
        scale=0.2,
        **settings,
    )
    check("MultiHeadAttention", [*x, -x[0], floats(2, 5, 6)], [floats(22), mask], **settings)


def test_attention_with_a_cache():
    x, past, settings = (
        floats(2, 5, 8),
        floats(2, 2, 2, 3, 4),
        {"num_heads": 2, "unidirectional": 1, **MICROSOFT},
    )
    check("Attention", [x], [floats(8, 24) / 3, floats(24), None, past], outputs=2, **settings)
    check("MultiHeadAttention", [x, -x, 2 * x], [None, None, None, *past], outputs=3, **settings)


NETWORK = """
    g (float[1, 8, 12, 12] x) => (float[1, 40] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, first, bias)
        b = Relu(a)
        c = Conv<pads = [1, 1, 1, 1], group = 64>(b, second)
        d = Add(b, c)
        gate = Sigmoid(d)
        e = Mul(d, gate)
        f = Concat<axis = 1>(e, b)
        h = AveragePool<kernel_shape = [2, 2]>(f)
        i = MaxPool<kernel_shape = [2, 2]>(h)
        j = GlobalAveragePool(i)
        k = Flatten(j)
        l = MatMul(k, third)
        y = Gemm<transB = 1>(l, fourth, shift)
    }"""


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([{"x": floats(1, 8, 12, 12) * scale} for scale in f32([1, -1, 1.2])])

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantised_models_warn_and_keep_the_stated_tolerance(form, per_channel, tmp_path):
    weights = {
        "first": floats(64, 8, 3, 3) / 8,
        "bias": floats(64),
        "second": floats(64, 1, 3, 3) / 3,
        "third": floats(128, 50) / 11,
        "fourth": floats(40, 50) / 7,
        "shift": floats(40),
    }
    source, path = tmp_path / "float.onnx", tmp_path / "quantised.onnx"
    onnx.save(parse(NETWORK, opset=17, **weights), source)
    # Without VNNI, ONNX Runtime's products of uint8 and int8 saturate, unless the range is reduced.
    options = {"per_channel": per_channel, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8, **options)
    else:
        quantization.quantize_static(
            source,
            path,
            Samples(),
            quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            **options,
        )

    with pytest.warns(UserWarning, match="quantised.*right rather than fast.*0.05"):
        model = sureshot.compile(path)
    feed = {"x": floats(1, 8, 12, 12)}
    assert worst_error(model.run(feed), Reference(path).run(feed)) <= model.info["tolerance"]


@pytest.mark.filterwarnings("ignore:the model is quantised")
def test_quantised_products_with_float_results():
    a, b = (floats(3, 70) * 40 + 128).astype(np.uint8), (floats(70, 90) * 15).astype(np.int8)
    scales, bias = abs(floats(90)) / 100, floats(90)
    check("DynamicQuantizeMatMul", [floats(3, 70)], [b, scales, np.zeros(90, np.int8), bias], **MICROSOFT)
    check(
        "MatMulIntegerToFloat",
        [a],
        [b, f32(0.01), scales, np.array(7, np.uint8), np.ones(90, np.int8), bias],
        **MICROSOFT,
    )
    check("MatMulInteger", [a], [b, np.array(7, np.uint8)])


@pytest.mark.filterwarnings("ignore:the model is quantised")
@pytest.mark.parametrize("depth", [1, 4112, 4113, 9000])
def test_integer_products_are_exact_at_their_extremes(depth):
    a, b = np.full((3, depth), 255, np.uint8), np.full((depth, 20), 255, np.uint8)
    a[1], a[2, ::3], b[0] = 247, 9, np.arange(20)
    model = sureshot.compile(parse(f"g (uint8[3, {depth}] a) => (y) {{ y = MatMulInteger(a, b) }}", b=b))
    np.testing.assert_array_equal(model.run({"a": a})["y"], a.astype(np.int32) @ b, strict=True)


def test_fused_gemm():
    operands = [floats(3, 5)], [floats(4, 5), floats(4)]
    check("FusedGemm", *operands, transB=1, activation="Tanh", **MICROSOFT)
    check("FusedGemm", *operands, transB=1, activation="LeakyRelu", activation_alpha=0.3, **MICROSOFT)


def test_unidirectional_attention_over_other_keys_is_refused():
    x = [floats(1, 2, 4), floats(1, 5, 4), floats(1, 5, 4)]
    with pytest.raises(sureshot.Error, match="as many new keys as queries"):
        check("MultiHeadAttention", x, num_heads=2, unidirectional=1, **MICROSOFT)
