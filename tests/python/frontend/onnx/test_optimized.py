"""What ONNX Runtime's tools make of a model: its optimiser's operators, and quantised models."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from helpers.one_node import assert_same, check, check_model, f32, floats, i64, one_node, parse, run

MICROSOFT = {"domain": "com.microsoft", "atol": 1e-4}
LENGTHS = np.array([5, 3], np.int32)
FLAGS = (np.arange(5) < LENGTHS[:, None]).astype(np.int32)


@pytest.mark.parametrize("op", ["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
def test_gelus(op):
    check(op, [floats(2, 3, 8) * 3], [floats(8)] if op in ("BiasGelu", "FastGelu") else [], **MICROSOFT)


def test_gelus_with_other_settings():
    check("FastGelu", [floats(2, 8) * 3], **MICROSOFT)
    check("QuickGelu", [floats(2, 8) * 3], alpha=-0.7, **MICROSOFT)


@pytest.mark.parametrize("flags", list(itertools.product([0, 1], repeat=4)), ids=str)
def test_fused_matmul(flags):
    settings = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
    check(
        "FusedMatMul",
        [floats(3, 3, 3, 3), floats(9, 9).reshape(3, 3, 3, 3)],
        alpha=0.3,
        **settings,
        **MICROSOFT,
    )


@pytest.mark.parametrize("op", ["FusedMatMul", "TransposeMatMul"])
@pytest.mark.parametrize(("a", "b"), [((2, 5, 3), (4, 5)), ((5,), (2, 4, 5))], ids=str)
def test_transposed_products_broadcast(op, a, b):
    check(op, [floats(*a), floats(*b)], transA=1, transB=1, **MICROSOFT)


def test_a_transposed_matrix_times_a_vector():
    """ONNX Runtime reads the matrix as if it were reshaped."""
    a, b = floats(5, 3), floats(5)
    assert_same(run("FusedMatMul", [a, b], transA=1, domain="com.microsoft"), a.T @ b)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *[(name, {}) for name in ["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"]],
        *[(name, {"alpha": 0.3}) for name in ["Elu", "LeakyRelu", "ThresholdedRelu"]],
        *[
            (name, {"alpha": 0.3, "beta": 0.6})
            for name in ["HardSigmoid", "ParametricSoftplus", "ScaledTanh"]
        ],
        ("Selu", {"alpha": 0.3, "gamma": 1.4}),
    ],
)
def test_fused_gemm(activation, parameters):
    settings = {"activation": activation} | {f"activation_{name}": x for name, x in parameters.items()}
    settings |= {"transA": 1, "transB": 1, "alpha": 0.7, "beta": -2.0}
    check("FusedGemm", [floats(5, 3)], [floats(4, 5), floats(4)], **settings, **MICROSOFT)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *[(name, None) for name in [None, "HardSwish", "Relu", "Sigmoid", "Tanh"]],
        ("LeakyRelu", [0.3]),
        ("Clip", [-0.5, 2.0]),
        ("HardSigmoid", [0.3, 0.6]),
    ],
)
def test_fused_conv(activation, parameters):
    settings = {"activation": activation, "activation_params": parameters, **MICROSOFT}
    x, w = floats(2, 4, 7, 6), floats(6, 2, 3, 2)
    check("FusedConv", [x], [w], group=2, strides=[2, 1], auto_pad="SAME_LOWER", **settings)
    window = {"group": 2, "dilations": [1, 2], "pads": [1, 0, 0, 2], "kernel_shape": [3, 2]}
    check("FusedConv", [x, w, floats(6), floats(2, 6, 6, 6)], **window, **settings)
    check("FusedConv", [floats(1, 2, 9)], [floats(3, 2, 4), None, floats(1, 3, 6)], **settings)


@pytest.mark.parametrize(("bias", "is_inner"), [((2, 1, 4, 5), 1), ((1, 3, 4, 5), 0), ((4, 5), 0)], ids=str)
def test_bias_softmax(bias, is_inner):
    """ONNX Runtime has it only for GPUs, in place of an Add and a Softmax."""
    x, bias = floats(2, 3, 4, 5), floats(*bias)
    powers = np.exp(x + bias)
    y = run("BiasSoftmax", [x, bias], axis=2, is_inner_broadcast=is_inner, domain="com.microsoft")
    assert_same(y, powers / powers.sum((2, 3), keepdims=True))


@pytest.mark.parametrize("op", ["MemcpyFromHost", "MemcpyToHost"])
def test_copies_between_providers(op):
    assert_same(run(op, [floats(3)]), floats(3))


@pytest.mark.parametrize("skip", [(2, 5, 8), (1, 5, 8), (5, 8)], ids=str)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_norms_with_a_residual(skip, count):
    x, parameters = [floats(2, 5, 8), floats(*skip) + 1], [floats(8), -floats(8), floats(8) * 2][:count]
    settings = {"epsilon": 0.1 if count > 1 else None, "outputs": 4, **MICROSOFT}
    check("SkipLayerNormalization", x, parameters, **settings)
    check("SkipSimplifiedLayerNormalization", x, parameters[:2], **settings)


def test_simplified_layer_normalization():
    check("SimplifiedLayerNormalization", [floats(2, 5, 8)], [floats(8)])
    check("SimplifiedLayerNormalization", [floats(2, 5, 8)], [floats(5, 8)], axis=1, epsilon=0.1)


@pytest.mark.parametrize(
    "rest",
    [[], [FLAGS], [FLAGS, FLAGS * 6], [FLAGS[:, ::-1] * LENGTHS[:, None] // 3, FLAGS[1:] * 6]],
    ids=["plain", "masked", "with positions", "odd mask and shared positions"],
)
def test_embed_layer_normalization(rest):
    tables = [floats(9, 8), floats(7, 8), floats(2, 8), floats(8), -floats(8)]
    check("EmbedLayerNormalization", [FLAGS * 8, 1 - FLAGS], tables + rest, outputs=3, **MICROSOFT)
    tables[2] = None
    check("EmbedLayerNormalization", [FLAGS * 8], [None, *tables, *rest], outputs=2, epsilon=0.1, **MICROSOFT)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize(
    "mask",
    [
        None,
        LENGTHS,
        np.array([5, 3, 0, 5, 10, 0, 5, 10], np.int32),
        FLAGS,
        (floats(2, 5, 5) > 0) + np.eye(5, dtype=np.int32),
    ],
    ids=["none", "lengths", "lengths and offsets", "2-D", "3-D"],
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


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("penalty", [-3.0, float(np.finfo(np.float32).min), -np.inf])
@pytest.mark.parametrize(
    "mask",
    [[[0, 0, 1, 1, 1], [0, 0, 0, 0, 0]], [5, 0], [5, 2, 1, 3], [[0], [1]]],
    ids=["flags", "lengths", "ends and starts", "one flag"],
)
def test_queries_without_a_key(mask, penalty, unidirectional):
    operands = [floats(8, 24) / 3, floats(24), np.array(mask, np.int32)]
    settings = {"num_heads": 2, "unidirectional": unidirectional, "mask_filter_value": penalty}
    check("Attention", [floats(2, 5, 8)], operands, **settings, **MICROSOFT)


@pytest.mark.parametrize("bias", [(1, 1), (2, 1), (1, 2), (2, 2)], ids=str)
def test_attention_over_other_keys(bias):
    x, settings = [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 6)], {"num_heads": 2, **MICROSOFT}
    check("MultiHeadAttention", x, [None, FLAGS, floats(*bias, 3, 5)], outputs=3, scale=0.7, **settings)


def test_attention_over_keys_that_come_in_heads():
    keys, settings = [floats(2, 2, 5, 4), -floats(2, 2, 5, 4)], {"num_heads": 2, **MICROSOFT}
    check("MultiHeadAttention", [floats(2, 3, 8), *keys], [floats(24), LENGTHS], **settings)
    check("MultiHeadAttention", [floats(2, 1, 8), *keys], unidirectional=1, **settings)


def test_attention_with_a_cache():
    x, past, settings = (
        floats(2, 5, 8),
        floats(2, 2, 2, 3, 4),
        {"num_heads": 2, "unidirectional": 1, **MICROSOFT},
    )
    check("Attention", [x], [floats(8, 24) / 3, floats(24), None, past], outputs=2, **settings)
    check("MultiHeadAttention", [x, -x, 2 * x], [None, None, None, *past], outputs=3, **settings)
    mask, bias = np.hstack([FLAGS, FLAGS[:, :3]]), floats(2, 2, 5, 8)
    check("Attention", [x], [floats(8, 24) / 3, floats(24), mask, past], outputs=2, **settings)
    check("MultiHeadAttention", [x, -x, 2 * x], [floats(24), mask, bias, *past], outputs=3, **settings)


def test_attention_gives_its_scores():
    x = [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 6)]
    rest = [None, FLAGS, floats(2, 2, 3, 5)]
    model, feed = one_node("MultiHeadAttention", x, rest, outputs=4, num_heads=2, domain="com.microsoft")
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    check_model(model, feed)


def test_attention_with_packed_operands():
    """ONNX Runtime takes them only on a GPU."""
    packed, settings = floats(2, 5, 2, 3, 4), {"num_heads": 2, "domain": "com.microsoft"}
    apart = [packed[:, :, :, i].reshape(2, 5, 8) for i in range(3)]
    model, feed = one_node("MultiHeadAttention", apart, [floats(24)], **settings)
    expected = Reference(model.SerializeToString()).run(feed)["y0"]
    assert_same(run("MultiHeadAttention", [packed], [None, None, floats(24)], **settings), expected)
    both = [apart[0], packed[:, :, :, 1:]]
    assert_same(run("MultiHeadAttention", both, [None, floats(24)], **settings), expected)


@pytest.mark.parametrize("op", ["Attention", "MultiHeadAttention"])
def test_attention_with_a_cache_of_a_fixed_capacity(op):
    """It is as one that is cut to its length."""
    x, buffers, count = floats(2, 3, 8), floats(2, 2, 2, 9, 4), np.array([4], np.int32)

    def node(past, *length, **settings):
        settings |= {"num_heads": 2, "unidirectional": 1, "domain": "com.microsoft"}
        if op == "Attention":
            rest = [floats(8, 24) / 3, floats(24), None, past, None, *length]
            return one_node(op, [x], rest, outputs=2, past_present_share_buffer=len(length), **settings)
        return one_node(op, [x, -x, 2 * x], [None, None, None, *past, *length], outputs=3, **settings)

    model, feed = node(buffers[..., :4, :])
    y, *grown = Reference(model.SerializeToString()).run(feed).values()
    result, *present = sureshot.compile(node(buffers, count)[0]).run(feed).values()
    assert_same(result, y, atol=1e-5)
    buffers[..., :7, :] = np.reshape(grown, (2, 2, 2, 7, 4))
    assert_same(np.reshape(present, buffers.shape), buffers, atol=1e-5)


def test_attention_in_a_beam_search():
    x, past = floats(6, 1, 32), floats(2, 6, 2, 9, 16)
    origins = np.random.default_rng(0).integers(0, 3, (2, 3, 9), np.int32)
    inputs = [x, -x, 2 * x, floats(96), *past, np.array([5], np.int32), origins]
    model, feed = one_node("MultiHeadAttention", inputs, outputs=3, num_heads=2, domain="com.microsoft")
    model.graph.node[0].input[4:4] = ["", ""]
    check_model(model, feed)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    settings = {"interleaved": interleaved, **MICROSOFT}
    tables, positions = floats(2, 12, 4), i64([[3, 0, 11], [7, 8, 2]])
    check("RotaryEmbedding", [floats(2, 3, 24), positions], tables, **settings)
    check("RotaryEmbedding", [floats(2, 5, 3, 8), i64([9])], tables, **settings)
    check(
        "RotaryEmbedding",
        [floats(2, 3, 20), positions],
        tables,
        num_heads=2,
        rotary_embedding_dim=8,
        **settings,
    )
    with pytest.raises(sureshot.Error, match="out of range"):
        run("RotaryEmbedding", [floats(2, 3, 24), i64([10])], tables, domain="com.microsoft")


def test_a_simplified_norm_gives_its_factor():
    check("SimplifiedLayerNormalization", [floats(2, 3, 8)], [floats(8)], outputs=2, stash_type=1)


@pytest.mark.parametrize(
    ("op", "rest", "settings", "message"),
    [
        ("Attention", [], {"do_rotary": 1}, "do_rotary"),
        ("Attention", [], {"past_present_share_buffer": 1}, "past_present_share_buffer"),
        ("Attention", [np.ones((2, 1, 5, 5), np.int32)], {}, r"mask of the shape \[2, 1, 5, 5\]"),
        ("MultiHeadAttention", [None] * 3 + [floats(2, 2, 9, 4)] * 2 + [LENGTHS[:1]], {}, "leaves no room"),
    ],
)
def test_what_attention_lacks_is_refused_by_name(op, rest, settings, message):
    x = floats(2, 5, 8)
    inputs = [x, floats(8, 24), floats(24)] if op == "Attention" else [x, x, x]
    with pytest.raises(sureshot.Error, match=message):
        run(op, inputs, rest, num_heads=2, domain="com.microsoft", **settings)


def optimised(model, path, level="ORT_ENABLE_EXTENDED"):
    """Saves the model as ONNX Runtime optimises it, and returns the kinds of its nodes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return {(node.domain, node.op_type) for node in onnx.load(path).graph.node}


FUSIBLE = """
    g (float[1, 8, 6, 6] x) => (float[6, 6] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, filters, shift)
        b = Clip(a, half, two)
        gate = Sigmoid(b)
        c = Mul(b, gate)
        d = Reshape(c, tokens)
        e = Add(d, shift)
        f = Gelu(e)
        sum = Add(f, d)
        h = LayerNormalization(sum, shift, shift)
        i = Transpose<perm = [0, 2, 1]>(h)
        j = MatMul(i, d)
        k = Mul(j, half)
        l = Flatten<axis = 2>(k)
        m = Gemm<transA = 1>(l, dense)
        n = Selu(m)
        y = Gemm<transA = 1>(n, dense)
    }"""


def fusible():
    constants = {"half": f32(0.5), "two": f32(2), "tokens": i64([1, 36, 8])}
    return parse(FUSIBLE, filters=floats(8, 8, 3, 3) / 8, shift=floats(8), dense=floats(8, 6), **constants)


def test_a_model_from_the_extended_optimiser(build, tmp_path):
    path = tmp_path / "optimised.onnx"
    written = {op for domain, op in optimised(fusible(), path) if domain == "com.microsoft"}
    assert written >= {"FusedConv", "FusedGemm", "FusedMatMul", "QuickGelu", "SkipLayerNormalization"}
    feed = {"x": floats(1, 8, 6, 6)}
    assert worst_error(build(path).run(feed), Reference(path).run(feed)) <= 1e-5


def test_a_layout_for_one_processor_is_refused_with_advice(tmp_path):
    path = tmp_path / "optimised.onnx"
    model = parse("g (float[1, 32, 6, 6] x) => (y) { y = Conv(x, w) }", w=floats(32, 32, 3, 3))
    if ("com.microsoft.nchwc", "Conv") not in optimised(model, path, "ORT_ENABLE_ALL"):
        pytest.skip("ONNX Runtime has no blocked layout for this processor")
    with pytest.raises(sureshot.Error, match=r"compile the original.*ORT_ENABLE_EXTENDED"):
        sureshot.compile(path)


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

    with pytest.warns(UserWarning, match="quantised.*roundings differ.*0.05"):
        model = sureshot.compile(path)
    feed = {"x": floats(1, 8, 12, 12)}
    assert worst_error(model.run(feed), Reference(path).run(feed)) <= model.info["tolerance"]


def test_unidirectional_attention_over_other_keys_is_refused():
    x = [floats(1, 2, 4), floats(1, 5, 4), floats(1, 5, 4)]
    with pytest.raises(sureshot.Error, match="as many new keys as queries"):
        check("MultiHeadAttention", x, num_heads=2, unidirectional=1, **MICROSOFT)
