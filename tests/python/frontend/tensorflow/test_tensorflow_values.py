"""TensorFlow's sizes from values, against NumPy, and its random operators."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal

import sureshot
from helpers.comparing import message
from helpers.distributions import assert_follows, assert_shares, normal_cdf
from helpers.graphdef import Graph
from helpers.one_node import f32, floats


def i32(values):
    return np.array(values, np.int32)


def runner(graph):
    model = sureshot.compile(graph)
    return lambda **feed: list(model.run(feed).values())


def test_strided_slice_by_inputs():
    graph = Graph()
    bounds = [graph.placeholder(name, [2], np.int32) for name in "abc"]
    graph.add("StridedSlice", graph.placeholder("x", [3, -1]), *bounds, shrink_axis_mask=1)
    run, x = runner(graph), floats(3, 6)
    assert "out of range" in message(run, x=x, a=i32([3, 0]), b=i32([4, 1]), c=i32([1, 1]))
    for row, a, b, c in itertools.product([-3, 2], [-9, -2, 0, 8], [-9, -1, 4, 8], [1, 2, -1]):
        assert_array_equal(run(x=x, a=i32([row, a]), b=i32([row + 1, b]), c=i32([1, c]))[0], x[row, a:b:c])


def test_slice_split_pad_and_band_by_inputs():
    graph = Graph()
    x, a, b = graph.placeholder("x", [-1, 6]), *(graph.placeholder(name, [2], np.int32) for name in "ab")
    graph.add("Slice", x, a, b)
    graph.add("Identity", graph.add("SplitV", x, b, i32(1), num_split=2) + ":1")
    graph.add("Pad", x, graph.add("Pack", a, a, axis=1))
    graph.add("MatrixBandPart", x, *(f"{graph.add('Unpack', b, num=2)}:{i}" for i in (0, 1)))
    run, x = runner(graph), floats(4, 6)
    for a in ([3, 0], [-1, 0]):
        message(run, x=x, a=i32(a), b=i32([2, -1]))
    part, rest, padded, band = run(x=x, a=i32([1, 3]), b=i32([2, -1]))
    assert_array_equal(part, x[1:3, 3:])
    assert_array_equal(rest, x[:, 2:])
    assert_array_equal(padded, np.pad(x, [(1, 1), (3, 3)]))
    assert_array_equal(band, np.triu(x, -2))


def test_random_operators():
    count, graph, single = 50_000, Graph(), np.dtype(np.float32)
    shape = graph.placeholder("shape", [1], np.int32)
    for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
        graph.add(op, shape, dtype=single, seed=0, seed2=0)
    graph.add("RandomUniformInt", shape, i32(-2), i32(5), seed=1, seed2=2)
    graph.add("Multinomial", np.log(f32([[1, 3]])), i32(count))
    run = runner(graph)
    sureshot.set_seed(0)
    uniform, normal, truncated, whole, classes = run(shape=i32([count]))
    assert_follows(uniform, lambda x: x)
    assert_follows(normal, normal_cdf)
    assert_follows(truncated, lambda x: (normal_cdf(x) - normal_cdf(-2)) / (normal_cdf(2) - normal_cdf(-2)))
    assert 1.99 < np.abs(truncated).max() <= 2
    assert (whole.dtype, classes.dtype) == (np.int32, np.int64)
    assert_shares(np.bincount(whole + 2), [1 / 7] * 7, count)
    assert_shares(np.bincount(classes[0]), [0.25, 0.75], count)
