"""`--precision int8` for float files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from helpers.arm import CPU_FOR, ArmProgram, needs_qemu
from helpers.one_node import floats, i64, parse

VNNI = "x86-64-v2,x86-64-v4-vnni"  # any x86 runs its layouts
ON_X86 = pytest.mark.parametrize("target", ["host", VNNI])


def dense(rows="24", weights=None):
    first = floats(384, 512) / np.float32(20) if weights is None else weights
    return parse(
        f"g (float[{rows}, 384] x) => (y) {{ h = Gemm(x, w, b) r = Relu(h) y = MatMul(r, v) }}",
        w=first,
        b=floats(512),
        v=floats(512, 384) / np.float32(22),
    )


def convolutions():
    """Strides keep Winograd's algorithm away."""
    window = "strides = [3, 3], pads = [1, 1, 1, 1]"
    return parse(
        f"g (float[3, 64, 30, 30] x) => (y) {{ t = Conv(x, u) c = Conv<{window}>(t, w) r = Relu(c)"
        f" y = Conv<{window}>(r, v) }}",
        u=floats(64, 64, 1, 1) / np.float32(8),
        w=floats(192, 64, 3, 3) / np.float32(24),
        v=floats(128, 192, 3, 3) / np.float32(40),
    )


MODELS = {"dense": (dense, floats(24, 384)), "convolutions": (convolutions, floats(3, 64, 30, 30))}


def in_bytes(model, target=VNNI, **options):
    """On a host without VNNI, the predictor may find that bytes gain too little."""
    compiled = sureshot.compile(model, target=target, precision="int8", **options)
    types = [text for kernel in compiled.info["kernels"] for text in kernel.get("types", [])]
    assert target == "host" or any("uint8 x int8" in text for text in types)
    return compiled


@ON_X86
@pytest.mark.parametrize("name", MODELS)
def test_is_near_the_float_model(name, target):
    make, x = MODELS[name]
    expected = Reference(make().SerializeToString()).run({"x": x})
    assert worst_error(in_bytes(make(), target=target).run({"x": x}), expected) < 0.03


@ON_X86
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("other", [1e6, 0, np.inf, np.nan])
def test_an_answer_does_not_depend_on_the_rest_of_its_batch(name, target, other):
    make, x = MODELS[name]
    model = in_bytes(make(), target=target)
    changed = x.copy()
    changed[1] *= other
    before, after = (model.run({"x": each})["y"] for each in (x, changed))
    assert_array_equal(np.delete(after, 1, 0), np.delete(before, 1, 0))
    assert np.isfinite(after[1]).all() if np.isfinite(other) else not np.isfinite(after[1]).any()


@ON_X86
def test_rows_of_one_sign_or_one_value(target):
    x = floats(24, 384)
    x[0], x[1], x[2], x[3] = np.abs(x[0]) + 1, -np.abs(x[1]) - 1, 3, 1e-38
    expected = Reference(dense().SerializeToString()).run({"x": x})["y"]
    errors = np.linalg.norm(in_bytes(dense(), target=target).run({"x": x})["y"] - expected, axis=1)
    assert (errors < 0.03 * np.linalg.norm(expected, axis=1)).all()


def test_a_weight_that_is_not_finite_shows():
    weights = floats(384, 512)
    weights[5, 7], weights[:, 9] = np.nan, 0
    assert np.isnan(in_bytes(dense(weights=weights)).run({"x": floats(24, 384)})["y"]).all()


@ON_X86
def test_a_range_of_rows(target):
    model = in_bytes(dense("n"), dims={"n": (0, 300)}, target=target)
    x = floats(300, 384)
    whole = model.run({"x": x})["y"]
    for rows in (0, 1, 2, 7, 65):
        assert_array_equal(model.run({"x": x[:rows]})["y"], whole[:rows])
    assert target == "host" or model.info["weights_bytes"] < 1.1 * 2 * 384 * 512


def test_a_layer_that_would_gain_nothing_stays_in_floats():
    model = parse("g (float[500, 3] x) => (y) { y = MatMul(x, w) }", w=floats(3, 8))
    feed = {"x": floats(500, 3)}
    assert_array_equal(*(sureshot.compile(model, precision=each).run(feed)["y"] for each in ("int8", "fp32")))


@needs_qemu
@pytest.mark.parametrize(
    ("target", "precision", "tolerance"),
    [("aarch64-dot", "int8", 0.03), ("aarch64-i8mm", "int8", 0.03), ("aarch64-bf16", "bf16", 5e-3)],
)
@pytest.mark.parametrize("name", MODELS)
def test_on_arm(name, target, precision, tolerance, tmp_path):
    make, x = MODELS[name]
    expected = Reference(make().SerializeToString()).run({"x": x})
    program = ArmProgram(make(), target, tmp_path, "--precision", precision)
    assert program.targets[0]["name"] == target  # so it does use the extension
    assert worst_error(program.run({"x": x}, CPU_FOR[target])[0], expected) < tolerance


@ON_X86
def test_an_images_range_is_that_of_the_channels_that_the_layer_reads(target):
    model = parse(
        "g (float[1, 256, 128] x) => (y) { s = Slice(x, start, end, axis) y = Conv<pads = [2, 2]>(s, w) }",
        start=i64([0]),
        end=i64([128]),
        axis=i64([1]),
        w=floats(256, 128, 5),
    )
    x = floats(1, 256, 128)
    x[:, 128:] = np.inf
    expected = Reference(model.SerializeToString()).run({"x": x})
    assert worst_error(in_bytes(model, target=target).run({"x": x}), expected) < 0.03


def test_rows_that_are_a_view_of_one_vector_have_their_own_ranges():
    model = parse(
        "g (float[9216] x) => (y) { r = Reshape(x, shape) y = MatMul(r, w) }",
        shape=i64([24, 384]),
        w=floats(384, 512),
    )
    x = floats(9216)
    louder = np.concatenate([x[:384], x[384:] * 100])
    assert_array_equal(*(in_bytes(model).run({"x": each})["y"][0] for each in (x, louder)))


@ON_X86
@pytest.mark.parametrize("norm", ["LayerNormalization", "RMSNormalization"])
def test_an_outlier_in_a_residual_stream_spoils_only_its_own_block(norm, target):
    nodes = f"n = {norm}(x, g) p = MatMul(n, w) y = Add(x, p)"
    weights = floats(512, 512)
    weights[0] = 0
    model = parse(f"g (float[24, 512] x) => (p, y) {{ {nodes} }}", 23, g=np.ones(512, np.float32), w=weights)
    x = floats(24, 512)
    x[:, 0] = 200
    compiled = sureshot.compile(model, target=target, precision="int8")
    assert target == "host" or "int8 x uint8" in str(compiled.info["kernels"])
    # With one range for a token the error would be 0.23.
    assert worst_error(compiled.run({"x": x}), sureshot.compile(model).run({"x": x})) < 0.14
