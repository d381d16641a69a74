"""Sorts, scans, scatters, suppression and Fourier transforms, beside NumPy, for a CPU and for a GPU."""

import numpy as np
import pytest

import sureshot
from helpers.comparing import compare, message
from helpers.cuda import emulated, needs_nvrtc
from helpers.one_node import assert_same, f32, floats, i64, one_node, parse, run


def sketches(model):
    return [kernel["name"].rsplit("_", 1)[0] for kernel in model.info["kernels"]]


def awkward(dtype, *shape):
    """With many ties, and the type's extremes."""
    rng = np.random.default_rng(shape)
    if np.issubdtype(dtype, np.floating):
        special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e30, -1e30]
        return rng.choice([*special, *rng.standard_normal(200)], shape).astype(dtype)
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return rng.choice(np.array([least, most, 0, 1, *rng.integers(least, most, 200, dtype)], dtype), shape)


def stable_order(x, count, largest):
    """NumPy too puts NaN last. Its order from the greatest down keeps ties as they come."""
    if largest:
        return (x.shape[1] - 1 - np.argsort(x[:, ::-1], 1, kind="stable"))[:, ::-1][:, :count]
    return np.argsort(x, 1, kind="stable")[:, :count]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint16, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_stable_by_a_heap_and_by_digits(dtype, largest):
    x = awkward(dtype, 3, 1500, 2)
    model, feed = one_node("TopK", [x, i64([1])], outputs=2, axis=1, largest=largest)
    compiled = sureshot.compile(model)
    for count in (0, 1, 2, 32, 46, 47, 1499, 1500):
        values, positions = compiled.run(feed | {"x1": i64([count])}).values()
        assert_same(positions, stable_order(x, count, largest))
        np.testing.assert_array_equal(values, np.take_along_axis(x, positions, 1))


def test_top_k_of_an_open_length_and_of_equal_keys():
    model = sureshot.compile(parse("g (int64[n, m] x, int64[1] k) => (v, i) { v, i = TopK(x, k) }"))
    for x in (awkward(np.int64, 2, 700), np.full((1, 300), 7), np.arange(256)[None], i64([[5]])):
        for count in (1, x.shape[1]):
            assert_same(model.run({"x": x, "k": i64([count])})["i"], stable_order(x, count, largest=True))


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_running_sums_along_each_axis(axis, exclusive, reverse):
    model, feed = one_node("CumSum", [floats(19, 3, 141)], [i64(axis)], exclusive=exclusive, reverse=reverse)
    compare(sureshot.compile(model), model, feed)


def test_a_running_sum_and_a_scattered_one_do_not_drift():
    x = np.full(1_000_000, 0.1, np.float32)
    assert_same(run("CumSum", [x], [i64(0)]), np.cumsum(x, dtype=np.float64).astype(np.float32), rtol=1e-6)
    sums = run("ScatterElements", [f32([0, 1]), np.zeros(len(x), np.int64), x], reduction="add")
    assert_same(sums, f32([x.sum(dtype=np.float64), 1]), rtol=1e-6)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_scatter_applies_its_updates_in_order(axis, reduction):
    x, updates = floats(5, 6, 40), floats(4, 6, 37)
    indices = np.random.default_rng(0).integers(-3, 3, updates.shape)
    model, feed = one_node("ScatterElements", [x, indices, updates], axis=axis, reduction=reduction)
    compiled = sureshot.compile(model)
    assert set(sketches(compiled)) - {"map", "transpose"} == {"sequential"}  # and perhaps copies
    compare(compiled, model, feed)
    indices[-1, -1, -1] = x.shape[axis]
    assert "out of range" in message(compiled.run, feed)


def suppression(count, classes, most, least):
    rng = np.random.default_rng(count)
    corners = rng.uniform(0, 100, (2, count, 2))
    boxes = f32(np.concatenate([corners, corners + rng.uniform(-20, 20, corners.shape)], -1))
    scores = f32(rng.permutation(2 * classes * count).reshape(2, classes, count) / (2 * classes * count))
    return one_node("NonMaxSuppression", [boxes, scores], [i64([most]), f32([0.3]), least and f32([least])])


@pytest.mark.parametrize("most", [0, 1, 16, 17, 2**62])
@pytest.mark.parametrize("least", [None, 0.6, 2.0])
def test_suppression_stops_at_its_limit(most, least):
    model, feed = suppression(300, 3, most, least)
    compare(sureshot.compile(model), model, feed)


@needs_nvrtc
def test_a_gpu_sorts_in_parallel_and_suppresses_in_order(tmp_path):
    model, feed = suppression(70, 2, 40, 0.2)
    compiled = emulated(model, tmp_path)
    assert (
        sum("sequential" in kernel["schedule"].get("sketch", "") for kernel in compiled.info["kernels"]) == 1
    )
    compare(compiled, model, feed)


def as_complex(x):
    return x[..., 0].astype(np.float64) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


@pytest.mark.parametrize("length", [1, 2, 63, 65, 202, 400, 509, 2 * 263, 4096, 3**7])
@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 1), (1, 0, 0), (2, 0, 0), (2, 1, 0), (2, 1, 1)]
)
def test_fourier_transforms_of_every_kind_of_length(length, parts, inverse, onesided):
    x = floats(2, max(length * 3 // 4, 1), 3, parts).astype(np.float64)
    transform = [[np.fft.fft, lambda z, *rest: np.fft.rfft(z.real, *rest)], [np.fft.ifft, np.fft.irfft]]
    expected = transform[inverse][onesided](as_complex(x), length, 1)
    result = as_complex(run("DFT", [x], [i64(length), i64(1)], inverse=inverse, onesided=onesided))
    assert np.linalg.norm(result - expected) <= 1e-13 * np.linalg.norm(expected)


def test_a_fourier_transform_does_little_more_work_than_its_length():
    model, _ = one_node("DFT", [floats(1, 16384, 2)])
    assert sum(kernel["flops"] for kernel in sureshot.compile(model).info["kernels"]) < 1000 * 16384
