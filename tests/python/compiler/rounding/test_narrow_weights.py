"""`--precision` on every target, and weights that stay in 16 bits."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from helpers.one_node import floats, i64, parse

BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
HALVES = {"fp16": np.float16, "bf16": BFLOAT16}
ON_CPU_AND_GPU = pytest.mark.parametrize("build", ["host", "cuda:sm_80"], indirect=True)

# Each has its inputs, its nodes, and the shapes of its constants. Those of more than one axis are weights.
LAYERS = {
    "dense": ({"x": floats(7, 192)}, "y = Gemm<transB = 1>(x, w, b)", {"w": (384, 192), "b": (384,)}),
    "transposed": ({"x": floats(7, 192)}, "t = Transpose(w) y = MatMul(x, t)", {"w": (384, 192)}),
    "joined": (
        {"x": floats(7, 192)},
        "a = MatMul(x, q) b = MatMul(x, k) y = Mul(a, b)",
        {"q": (192, 192), "k": (192, 192)},
    ),
    "table": ({"x": i64([3, 999, 0])}, "y = Gather(w, x)", {"w": (1000, 64)}),
    "normalized": (
        {"x": floats(1, 192, 5, 5)},
        "c = Conv(x, w) v = Mul(g, g) y = BatchNormalization(c, g, b, b, v)",
        {"w": (384, 192, 1, 1), "g": (384,), "b": (384,)},
    ),
    "depthwise": ({"x": floats(1, 192, 9, 9)}, "y = Conv<group = 192>(x, w)", {"w": (192, 1, 7, 7)}),
}


def constants(shapes):
    return {
        name: floats(*shape) / np.float32(8 + i) if len(shape) > 1 else np.abs(floats(*shape)) + 1
        for i, (name, shape) in enumerate(shapes.items())
    }


def model_of(inputs, nodes, weights, half=None):
    """With `half`, the file has its constants in that type, and casts them to float32."""
    x = inputs["x"]
    if half:
        nodes = " ".join(f"{name} = Cast<to = 1>({name}16)" for name in weights) + f" {nodes}"
        weights = {f"{name}16": value.astype(half) for name, value in weights.items()}
    kind = "float" if x.dtype.kind == "f" else "int64"
    return parse(f"g ({kind}{list(x.shape)} x) => (y) {{ {nodes} }}", **weights)


def rounded(weights, half):
    return {name: value.astype(half).astype(np.float32) for name, value in weights.items()}


def error_of(model, inputs, nodes, weights):
    expected = Reference(model_of(inputs, nodes, weights).SerializeToString()).run(inputs)
    return worst_error(model.run(inputs), expected)


def bytes_per_weight(model, weights):
    return model.info["weights_bytes"] / sum(value.size for value in weights.values())


@pytest.mark.parametrize(
    ("build", "made"),
    [
        ("host", ["fp32", "fp32", "fp16", "bf16", "int8"]),
        ("cuda:sm_75", ["fp32", "fp32", "fp16", "bf16", "fp32"]),
        ("cuda:sm_80", ["fp32", "tf32", "fp16", "bf16", "tf32"]),
    ],
    indirect=["build"],
)
def test_every_target_takes_every_precision(build, made):
    inputs, nodes, shapes = LAYERS["dense"]
    weights = constants(shapes)
    for asked, precision in zip(["fp32", "tf32", "fp16", "bf16", "int8"], made, strict=True):
        model = build(model_of(inputs, nodes, weights), precision=asked)
        assert model.info["precision"] == precision
        assert error_of(model, inputs, nodes, weights) <= model.info["tolerance"]


@ON_CPU_AND_GPU
@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 1e-3), ("bf16", 5e-3)])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_precision_of_16_bits_halves_the_weights(build, layer, precision, tolerance):
    inputs, nodes, shapes = LAYERS[layer]
    weights = constants(shapes)
    model = build(model_of(inputs, nodes, weights), precision=precision)
    assert bytes_per_weight(model, weights) < 2.3
    assert error_of(model, inputs, nodes, weights) < tolerance


@pytest.mark.parametrize(
    ("build", "half"), [("host", "fp16"), ("host", "bf16"), ("cuda:sm_75", "bf16")], indirect=["build"]
)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_file_of_16_bits_keeps_its_size_and_all_its_digits(build, layer, half):
    inputs, nodes, shapes = LAYERS[layer]
    weights = rounded(constants(shapes), HALVES[half])
    model = build(model_of(inputs, nodes, weights, HALVES[half]))
    assert bytes_per_weight(model, weights) < 2.3
    assert error_of(model, inputs, nodes, weights) < 2e-6


@pytest.mark.parametrize("half", HALVES)
def test_weights_that_the_model_scales_are_not_rounded_again(half):
    inputs, nodes = {"x": floats(7, 192)}, "s = Mul(w, g) y = MatMul(x, s)"
    weights = rounded(constants({"w": (192, 384), "g": (384,)}), HALVES[half])
    model = sureshot.compile(model_of(inputs, nodes, weights, HALVES[half]))
    assert error_of(model, inputs, nodes, weights) < 2e-6


@pytest.mark.parametrize("precision", HALVES)
def test_a_tied_table_is_stored_once(precision):
    inputs, nodes = {"x": i64([3, 1151, 0])}, "e = Gather(w, x) t = Transpose(w) y = MatMul(e, t)"
    weights = rounded(constants({"w": (1152, 64)}), HALVES[precision])
    model = sureshot.compile(model_of(inputs, nodes, weights), precision=precision)
    assert bytes_per_weight(model, weights) < 2.3
    assert error_of(model, inputs, nodes, weights) < 2e-6


@pytest.mark.parametrize("half", HALVES)
def test_winograd_transforms_the_weights_as_they_were_given(half):
    inputs, nodes = {"x": floats(1, 64, 57, 43)}, "y = Conv<pads = [1, 1, 1, 1]>(x, w)"
    weights = constants({"w": (96, 64, 3, 3)})
    for source, given, precision in [
        (model_of(inputs, nodes, weights), weights, "fp16"),
        (model_of(inputs, nodes, weights, HALVES[half]), rounded(weights, HALVES[half]), "fp32"),
    ]:
        model = sureshot.compile(source, precision=precision)
        assert "transform" in str(model.info["kernels"])
        assert error_of(model, inputs, nodes, given) < TOLERANCE / 5
        assert (
            bytes_per_weight(sureshot.compile(source, precision=precision, optimize="memory"), weights) < 2.3
        )


@pytest.mark.parametrize(("precision", "largest"), [("fp16", 1e5), ("fp16", 1e-6), ("bf16", 3.4e38)])
def test_weights_beyond_the_range_stay_float32(precision, largest):
    table = floats(50, 8)
    table = table / np.abs(table).max() * np.float32(largest)
    inputs = {"x": np.arange(50)}
    model = sureshot.compile(model_of(inputs, "y = Gather(w, x)", {"w": table}), precision=precision)
    assert_array_equal(model.run(inputs)["y"], table)


@pytest.mark.parametrize("precision", HALVES)
def test_whole_numbers_are_not_rounded(precision):
    table = np.arange(3000, 3400, dtype=np.float32).reshape(50, 8)
    inputs = {"x": np.arange(50)}
    model = sureshot.compile(model_of(inputs, "y = Gather(w, x)", {"w": table}), precision=precision)
    assert_array_equal(model.run(inputs)["y"], table)


def test_weights_that_are_also_an_output_or_a_part_keep_their_type():
    x, w, v = floats(4, 8), floats(8, 8), floats(6, 8)
    text = "g (float[4, 8] x) => (y, w, z) { y = MatMul(x, w) a = Gemm<transB = 1>(y, v) b = MatMul(a, v)"
    model = sureshot.compile(parse(text + " z = Concat<axis = 0>(b, v) }", w=w, v=v), precision="bf16")
    results = model.run({"x": x})
    assert_array_equal(results["w"], w)
    assert_array_equal(results["z"][4:], v)


@pytest.mark.parametrize("target", ["host", "x86-64-v2,x86-64-v4-bf16"])
def test_bfloat16_pairs_spread_no_nan_past_an_odd_window(target):
    model = parse("g (float[1, 1, 2000] x) => (y) { y = Conv(x, w) }", w=floats(256, 1, 31))
    x = floats(1, 1, 2000)
    x[0, 0, 1000] = np.nan
    y = sureshot.compile(model, precision="bf16", target=target).run({"x": x})["y"]
    assert np.isnan(y).sum() == 256 * 31
