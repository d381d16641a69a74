"""Weights of 2, 4 and 8 bits, against ONNX Runtime."""

import numpy as np
import pytest
from ml_dtypes import int4, uint4
from onnx import TensorProto, helper
from onnxruntime.quantization import QuantFormat, matmul_bnb4_quantizer

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from helpers.arm import needs_qemu, run_on_arm
from helpers.comparing import compare, message
from helpers.one_node import check, check_model, f32, floats, i64, one_node, parse

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

MICROSOFT = {"domain": "com.microsoft"}
NIBBLES = [int4, uint4]


def octets(*shape):
    return np.asarray(np.random.default_rng(shape).integers(0, 256, shape, np.uint8))


def nibbles(dtype, *shape):
    return np.asarray(octets(*shape).astype(int) % 16 - 8 * (dtype is int4)).astype(dtype)


def count(size, part):
    return -(-size // part)


def nbits(bits=4, block=32, depth=70, zeros=None, columns=9):
    """A MatMulNBits's constants and attributes."""
    blocks = count(depth, block)
    zero = {
        None: None,
        "packed": octets(columns, count(blocks * bits, 8)),
        "float": (floats(blocks, columns).T.copy() / 4 + 0.5) * 2**bits,
    }[zeros]
    constants = [octets(columns, blocks, block * bits // 8), floats(columns, blocks) / 2**bits, zero]
    return constants, {"K": depth, "N": columns, "bits": bits, "block_size": block, **MICROSOFT}


def decoded(constants, settings):
    """The weights of `nbits` with float zero points, as [K, N]."""
    (data, scales, zeros), bits = constants, settings["bits"]
    codes = (data[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)).reshape(*scales.shape, -1)
    weights = (codes - zeros[..., None]) * scales[..., None]
    return weights.reshape(len(data), -1)[:, : settings["K"]].T


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("block", "depth"), [(16, 80), (32, 70), (128, 33), (256, 512)])
@pytest.mark.parametrize("zeros", [None, "packed"])
def test_matmul_nbits(bits, block, depth, zeros):
    constants, settings = nbits(bits, block, depth, zeros)
    check("MatMulNBits", [floats(2, 3, depth)], constants, atol=1e-4, **settings)


def test_matmul_nbits_with_a_bias_and_flat_parameters():
    for zeros in ("packed", "float"):
        (data, scales, zero), settings = nbits(zeros=zeros)
        check("MatMulNBits", [floats(70)], [data, scales.ravel(), zero.ravel(), None, floats(9)], **settings)


@pytest.mark.parametrize(("bits", "block"), [(2, 12), (4, 6), (8, 5), (4, 512)])
def test_blocks_and_float_zero_points_beyond_onnx_runtimes(bits, block):
    constants, settings = nbits(bits, block, zeros="float")
    model, feed = one_node("MatMulNBits", [floats(3, 70)], constants, **settings)
    expected = {"y0": feed["x0"] @ decoded(constants, settings)}
    assert worst_error(sureshot.compile(model).run(feed), expected) < 1e-5


def test_matmul_nbits_of_halves():
    (data, scales, zero), settings = nbits(zeros="packed")
    x = floats(3, 70).astype(np.float16)
    model, feed = one_node("MatMulNBits", [x], [data, scales.astype(np.float16), zero], **settings)
    results = sureshot.compile(model).run(feed)
    assert results["y0"].dtype == np.float16
    assert worst_error(results, Reference(model.SerializeToString()).run(feed)) < 2e-3


@pytest.mark.parametrize(("level", "tolerance"), [(0, 1e-4), (1, 1e-4), (4, 5e-2)])
def test_only_an_accuracy_level_widens_the_tolerance(level, tolerance):
    constants, settings = nbits()
    model, feed = one_node("MatMulNBits", [floats(3, 70)], constants, accuracy_level=level, **settings)
    compiled = sureshot.compile(model)
    assert compiled.info["tolerance"] == pytest.approx(tolerance)
    assert worst_error(compiled.run(feed), Reference(model.SerializeToString()).run(feed)) <= tolerance


@pytest.mark.parametrize(("bits", "zeros"), [(2, None), (4, "packed"), (4, "float"), (8, "packed")])
def test_weights_that_are_decoded_as_the_model_runs(bits, zeros, build):
    constants, settings = nbits(bits, zeros=zeros)
    operands = [floats(5, 70), *(constant for constant in constants if constant is not None)]
    model, feed = one_node("MatMulNBits", operands, **settings)
    compare(build(model), model, feed)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"bits": 3}, "bits = 3 is not supported"),
        ({"weight_prepacked": 1}, "weight_prepacked"),
        ({"block_size": 0}, "block_size = 0"),
        ({"block_size": 33}, "block_size = 33"),
        ({"bits": 8}, "take 864 bytes"),
        ({"K": 71}, "inner dimensions differ"),
        ({"N": -9}, "cannot be negative"),
    ],
    ids=str,
)
def test_matmul_nbits_refuses(change, text):
    constants, settings = nbits()
    model, _ = one_node("MatMulNBits", [floats(3, 70)], constants, **settings | change)
    assert text in message(sureshot.compile, model)


def test_g_idx_is_refused():
    constants, settings = nbits()
    model, _ = one_node("MatMulNBits", [floats(3, 70)], [*constants, np.zeros(70, np.int32)], **settings)
    assert "g_idx" in message(sureshot.compile, model)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_matmul_bnb4(quant_type, build):
    """An odd number of weights, in blocks that span rows."""
    settings = {"K": 21, "N": 7, "block_size": 16, "quant_type": quant_type, **MICROSOFT}
    operands = [np.eye(21, dtype=np.float32), octets(74), floats(10)]
    check("MatMulBnb4", operands[:1], operands[1:], atol=0, **settings)
    model, feed = one_node("MatMulBnb4", operands, **settings)
    compare(build(model), model, feed)
    assert "transB = 0" in message(
        sureshot.compile, one_node("MatMulBnb4", operands, transB=0, **settings)[0]
    )


def gather(table, indices, *parameters, **settings):
    """The indices are fed."""
    model, feed = one_node("GatherBlockQuantized", [indices], [table, *parameters], **settings, **MICROSOFT)
    model.graph.node[0].input[:2] = ["c0", "x0"]
    return model, feed


@pytest.mark.parametrize("dtype", NIBBLES)
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 2), (0, 0), (1, -3), (-1, 1)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_from_four_bit_tables(dtype, gather_axis, quantize_axis, has_zeros):
    shape = [19, 5, 35]
    table = nibbles(dtype, *shape)
    shape[quantize_axis] = count(shape[quantize_axis], 16)
    parameters = [floats(*shape), nibbles(dtype, *shape) if has_zeros else None]
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    check_model(*gather(table, i64([[4, -1], [0, -5]]), *parameters, block_size=16, **axes))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_from_tables_of_bytes(bits, has_zeros, build):
    parameters = [floats(6, 3), octets(6, count(3 * bits, 8)) if has_zeros else None]
    indices = np.array([5, -2, 1, 1], np.int32)
    model, feed = gather(octets(6, 5 * bits), indices, *parameters, bits=bits, block_size=16)
    compare(build(model), model, feed)


def test_gather_by_default_has_blocks_of_128_and_checks_its_indices():
    model, feed = gather(nibbles(int4, 3, 130), i64(2), floats(3, 2).astype(np.float16))
    check_model(model, feed)
    assert "out of range" in message(sureshot.compile(model).run, {"x0": i64(3)})


@pytest.mark.parametrize("dtype", NIBBLES)
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((), {}),
        ((7,), {}),
        ((5,), {"axis": 0}),
        ((5, 3, 3), {"block_size": 3}),
        ((5, 7, 2), {"axis": -1, "block_size": 2}),
        ((1, 7, 3), {"axis": 0, "block_size": 8}),
    ],
    ids=str,
)
def test_dequantize_four_bits(dtype, shape, settings):
    constants = [nibbles(dtype, 5, 7, 3), f32(floats(*shape))]
    check("DequantizeLinear", [], constants, **settings)
    check("DequantizeLinear", [], [*constants, nibbles(dtype, *shape)], **settings)


def test_four_bits_in_a_constant_node_and_as_varints(build):
    model = parse("g (float[3] s) => (float[3] y) { y = DequantizeLinear <axis = 0> (w, s) }")
    value = helper.make_tensor("w", TensorProto.INT4, [3], [-8, 7, -1])
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=value))
    assert build(model).run({"s": f32([1, 2, 3])})["y"].tolist() == [-8, 14, -3]


@pytest.mark.parametrize(
    "body",
    [
        "y = Cast <to = 1> (w)",
        "y = Identity(w)",
        "y = QuantizeLinear(x, x, w)",
        "y = Constant <value = int4[1] {1}> ()",
        "n = Shape(x) y = ConstantOfShape <value = int4[1] {1}> (n)",
    ],
)
def test_four_bits_are_refused_elsewhere(body):
    model = parse(f"g (float[2] x) => (y) {{ {body} }}", w=nibbles(int4, 2))
    assert "the element type int4" in message(sureshot.compile, model)


def test_a_four_bit_input_is_refused():
    model = parse("g (uint4[2] x, float s) => (float[2] y) { y = DequantizeLinear(x, s) }")
    assert "the element type uint4" in message(sureshot.compile, model)


LAYERS = """g (int64[6] ids) => (float[6, 250] y) {
    x = Gather(table, ids)
    y = MatMul(x, weights)
}"""


@pytest.mark.parametrize("form", ["QOperator", "QDQ", "bnb4"])
def test_what_the_quantisers_write_keeps_its_size(form, build):
    source = parse(LAYERS, table=floats(300, 600), weights=floats(600, 250) / 25)
    if form == "bnb4":
        quantizer = matmul_bnb4_quantizer.MatMulBnb4Quantizer(source, 1, 64)
    else:
        tool = pytest.importorskip(
            "onnxruntime.quantization.matmul_nbits_quantizer", reason="it needs onnx_ir"
        )
        operators = ("MatMul", "Gather") if form == "QOperator" else ("MatMul",)
        quantizer = tool.MatMulNBitsQuantizer(
            source, block_size=32, quant_format=QuantFormat[form], op_types_to_quantize=operators
        )
    quantizer.process()
    model, feed = quantizer.model.model, {"ids": i64([0, 299, 7, 7, -1, 40])}
    check_model(model, feed, atol=1e-4)
    compiled = build(model)
    assert worst_error(compiled.run(feed), sureshot.compile(model).run(feed)) < 1e-5
    # As floats, the product's weights would add 500 kB.
    assert compiled.info["weights_bytes"] < 1.1 * model.ByteSize()


@pytest.mark.parametrize("optimize", ["speed", "memory"])
def test_large_weights_with_a_range_of_rows(optimize, build):
    constants, settings = nbits(depth=300, zeros="packed", columns=230)
    model, _ = one_node("MatMulNBits", [floats(1, 300)], constants, **settings)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    compiled, reference = (
        build(model, dims={"rows": (1, 20)}, optimize=optimize),
        Reference(model.SerializeToString()),
    )
    for feed in ({"x0": floats(rows, 300)} for rows in (1, 13)):
        assert worst_error(compiled.run(feed), reference.run(feed)) < 1e-5


def large_nbits(rows, zeros, **more):
    constants, settings = nbits(depth=500, zeros=zeros, columns=600)
    return one_node("MatMulNBits", [floats(rows, 500)], constants, **settings, **more)


@pytest.mark.parametrize("target", ["host", "x86-64-v2,x86-64-v4-vnni"])
@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_activations_become_bytes_only_where_that_is_allowed(zeros, rows, target):
    model, feed = large_nbits(rows, zeros)
    expected = Reference(model.SerializeToString()).run(feed)
    assert worst_error(sureshot.compile(model, target=target).run(feed), expected) < 1e-5
    for allowed in (
        sureshot.compile(model, target=target, precision="int8"),
        sureshot.compile(large_nbits(rows, zeros, accuracy_level=4)[0], target=target),
    ):
        assert 1e-4 < worst_error(allowed.run(feed), expected) < 1e-2
        assert allowed.info["weights_bytes"] < 1.1 * model.ByteSize()


@needs_qemu
def test_block_weights_in_bytes_on_arm():
    model, feed = large_nbits(5, "packed", accuracy_level=4)
    assert worst_error(run_on_arm(model, feed, "aarch64-dot"), sureshot.compile(model).run(feed)) < 1e-5


def test_a_product_that_shares_its_weights_keeps_its_own_accuracy():
    model, feed = large_nbits(30, None)
    looser = large_nbits(30, None, accuracy_level=4)[0].graph.node[0]
    looser.output[0] = model.graph.output.add(name="y1").name
    model.graph.node.append(looser)
    expected = Reference(large_nbits(30, None)[0].SerializeToString()).run(feed)
    assert worst_error({"y0": sureshot.compile(model).run(feed)["y0"]}, expected) < 1e-5
