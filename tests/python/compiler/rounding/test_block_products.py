"""The loops of products with block weights, and of single rows, and the types that their weights keep."""

import platform
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto, helper

import sureshot
from eval_tuner.checking.accuracy import worst_error
from helpers.one_node import floats, one_node
from sureshot import tuner

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

LEVEL = "x86-64-v3"
needs_short_sums = pytest.mark.skipif(platform.machine() != "x86_64", reason="the 16-bit sums are x86's")


def block_product(x, codes, scales, bits=4):
    """`codes` are [columns, blocks, block]."""
    columns, blocks, block = codes.shape
    parts = codes.reshape(columns, blocks, -1, 8 // bits) << np.arange(0, 8, bits)
    settings = {"K": blocks * block, "N": columns, "bits": bits, "block_size": block, "accuracy_level": 4}
    constants = [parts.sum(-1).astype(np.uint8), scales]
    return one_node("MatMulNBits", [x], constants, domain="com.microsoft", **settings)


def with_open_rows(model):
    given = model.graph.input[0]
    depth = given.type.tensor_type.shape.dim[-1].dim_value
    given.CopyFrom(
        helper.make_tensor_value_info(given.name, given.type.tensor_type.elem_type, ["rows", depth])
    )
    return model


def picking(**knobs):
    """A picker that prefers the schedules with these knobs."""

    def score(kernel, schedules):
        return [
            sum(each.knobs.get(name, value) != value for name, value in knobs.items()) for each in schedules
        ]

    return score


def knobs_of(compiled):
    schedules = [kernel["schedule"] for kernel in compiled.info["kernels"]]
    return [schedule["knobs"] for schedule in schedules if schedule["sketch"] == "contraction"]


@needs_short_sums
@pytest.mark.parametrize(
    ("bits", "block", "decode"), [(4, 32, 0), (4, 32, 1), (4, 128, 1), (4, 40, 0), (2, 256, 0)]
)
def test_short_sums_hold_the_largest_products(bits, block, decode):
    """Each block of a row reaches 127, so quantising changes nothing, and all sums are whole numbers."""
    random = np.random.default_rng(block)
    codes = random.integers(0, 2**bits, (43, 3, block))
    codes[:9] = 2**bits - 1
    x = random.integers(-127, 128, (17, 3, block))
    x[..., 0], x[0], x[1] = 127, 127, -127
    model, feed = block_product(
        x.reshape(17, -1).astype(np.float32), codes, np.ones((43, 3), np.float32), bits
    )

    wanted = {"short_sums": 1, "decode": decode, "vectors": 2}
    compiled = sureshot.compile(model, target=LEVEL, picker=picking(**wanted))
    assert knobs_of(compiled)[0].items() >= wanted.items()
    expected = np.einsum("rbk,cbk->rc", x, codes - 2 ** (bits - 1))
    np.testing.assert_array_equal(compiled.run(feed)["y0"], expected)


@needs_short_sums
def test_trees_that_have_seen_no_short_sums_leave_them_to_the_estimate(tmp_path):
    def product_of(model):
        kernels = tuner.kernels(model, target=LEVEL)
        return next(kernel for kernel in kernels if kernel.space.sketch == "contraction")

    halves = product_of(one_node("MatMul", [floats(32, 64).astype("f2")], [floats(64, 64).astype("f2")])[0])
    seen = halves.space.sample(40)
    estimates = tuner.predict(halves, seen, tuner.ESTIMATE)
    records = [tuner.Record(halves, each, 9 * us) for each, us in zip(seen, estimates, strict=True)]
    tuner.train(records, trees := tmp_path / "slow.predictor")
    np.testing.assert_allclose(tuner.predict(halves, seen, trees), 9 * estimates, rtol=0.1)

    blocks = product_of(block_product(floats(32, 64), np.ones((64, 2, 32), int), floats(64, 2))[0])
    unseen = blocks.space.sample(10)
    with pytest.warns(UserWarning, match="not trained"):
        predicted = tuner.predict(blocks, unseen, trees)
    np.testing.assert_allclose(predicted, tuner.predict(blocks, unseen, tuner.ESTIMATE), rtol=1e-6)


@pytest.mark.parametrize("columns", [64, 75, 90, 95])
def test_streams_take_each_column_once(columns):
    weights = floats(24, columns).astype(np.float16)
    model, feed = one_node("MatMul", [floats(1, 24).astype(np.float16)], [weights])
    compiled = sureshot.compile(model, picker=picking(streams=2, vectors=2))
    assert knobs_of(compiled)[0]["streams"] == 2
    assert worst_error(compiled.run(feed), {"y0": feed["x0"].astype(np.float32) @ weights}) < 1e-3


@needs_short_sums
def test_a_decoders_product_has_one_layout_and_loops_for_each_size():
    codes, scales = np.random.default_rng(0).integers(0, 16, (192, 6, 32)), floats(192, 6)
    model, _ = block_product(floats(1, 192), codes, scales)
    compiled = sureshot.compile(with_open_rows(model), target=LEVEL)
    one, *others = knobs_of(compiled)
    assert one["streams"] > 0
    assert all(knobs["short_sums"] and knobs["vectors"] == one["vectors"] for knobs in [one, *others])

    weights = ((codes - 8) * scales[..., None]).reshape(192, -1).T
    for rows in (1, 2, 7, 130):
        x = floats(rows, 192)
        assert worst_error(compiled.run({"x0": x}), {"y0": x @ weights}) < 1e-2


@needs_short_sums
def test_the_estimate_picks_where_the_trees_know_no_short_sums():
    model, _ = block_product(floats(20, 64), np.zeros((32, 2, 32), int), floats(32, 2))
    (kernel,) = [each for each in tuner.kernels(model, target=LEVEL) if each.sketches == ("contraction",)]
    (pick,) = tuner.rank(kernel, count=1)
    schedules = [pick, replace(pick, knobs={**pick.knobs, "short_sums": 0, "decode": 0, "rows": 1})]
    np.testing.assert_array_equal(
        tuner.predict(kernel, schedules), tuner.predict(kernel, schedules, tuner.ESTIMATE)
    )


def as_bfloat16(array):
    return (array.view(np.uint32) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize(
    ("last", "size"),
    [
        (1, 2),
        (2**-24, 2),
        (2**-25, 2),
        (1e30, 4),
        (2**100, 2),
        (np.inf, 2),
        (1 + 2**-11, 4),
        (257 * 2**-32, 4),
    ],
)
def test_weights_that_16_bits_hold_are_stored_so(last, size):
    weights = as_bfloat16(floats(64, 96) + 8)
    weights[-1, -1] = last
    compiled = sureshot.compile(with_open_rows(one_node("MatMul", [floats(1, 64)], [weights])[0]))
    assert compiled.info["weights_bytes"] // weights.size == size
    np.testing.assert_array_equal(compiled.run({"x0": np.eye(64, dtype=np.float32)[-1:]})["y0"], weights[-1:])


@pytest.mark.parametrize("shape", [(1, 64), ("batch", 5, 64), ("batch", "height", "width", 64)], ids=str)
def test_only_a_decoders_float32_weights_are_narrowed(shape):
    weights = as_bfloat16(floats(64, 96))
    model, _ = one_node("MatMul", [floats(1, 64)], [weights])
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x0", TensorProto.FLOAT, shape))
    assert sureshot.compile(model).info["weights_bytes"] >= weights.nbytes


def test_scales_that_16_bits_hold_are_stored_so():
    codes, scales = np.random.default_rng(0).integers(0, 16, (768, 8, 32)), floats(768, 8)

    def size_with(scales):
        return sureshot.compile(block_product(floats(1, 256), codes, scales.ravel())[0]).info["weights_bytes"]

    assert size_with(scales) - size_with(as_bfloat16(scales)) == 2 * scales.size
