"""Sizes that the values of tensors set. Each model is compiled once, and is compared with ONNX Runtime."""

import itertools

import numpy as np
import pytest

import sureshot
from helpers.comparing import compare, message
from helpers.one_node import f32, floats, i64, parse

MOST, LEAST = 2**63 - 1, -(2**63)


def check(model, source, good, bad=()):
    """Feeds are in the order of the inputs, with lists for int64. The good ones follow the bad ones."""

    def feed_of(values):
        arrays = (each if isinstance(each, np.ndarray) else i64(each) for each in values)
        return {info.name: array for info, array in zip(source.graph.input, arrays, strict=True)}

    for *values, words in bad:
        assert words in message(model.run, feed_of(values))
    for values in good:
        compare(model, source, feed_of(values))


def check_text(text, good, bad=(), opset=21, **weights):
    source = parse(text, opset, **weights)
    check(sureshot.compile(source), source, good, bad)


def test_range_of_integers(build):
    source = parse("g (int64 a, int64 b, int64 c) => (y) { y = Range(a, b, c) }")
    good = [(0, 5, 1), (3, 3, 1), (5, 0, 1), (10, -7, -3), (-4, 1000, 7), (0, 1, 2**40)]
    check(
        build(source),
        source,
        good,
        [(0, 5, 0, "zero"), (0, MOST, 1, "too large"), (LEAST, MOST, 1, "too large")],
    )


def test_range_of_floats():
    good = [(0, 4.5, 1), (1, -1, -0.25), (2, 1, 0.5), (0, 1, 0.3)]
    bad = [(f32(0), f32(limit), f32(1), "no end") for limit in (np.inf, np.nan)]
    check_text(
        "g (float a, float b, float c) => (y) { y = Range(a, b, c) }", [map(f32, each) for each in good], bad
    )


def test_slice(build):
    source = parse(
        "g (float[2, n] x, int64[1] a, int64[1] b, int64[1] c) => (y) { y = Slice(x, a, b, one, c) }",
        one=i64([1]),
    )
    bounds = [LEAST, -9, -3, -1, 0, 2, 7, MOST - 1]
    good = [
        (floats(2, n), [a], [b], [c])
        for n, a, b, c in itertools.product([0, 7], bounds, bounds, [1, 3, -1, -2])
    ]
    check(build(source), source, good[::3], [(floats(2, 3), [0], [2], [0], "zero")])


def test_slice_by_formulas_of_either_sign_needs_no_symbol():
    source = parse(
        """g (float[n] x, float[m] z) => (a, b, c, d) { s = Shape(z) i = Sub(s, three)
        a = Slice(x, i, most) b = Slice(x, zero, i) c = Slice(x, i, least, zero, back)
        p = Slice(x, one, most) q = Slice(x, zero, back) d = Sub(p, q) }""",
        three=i64([3]), most=i64([MOST]), least=i64([LEAST]), zero=i64([0]), back=i64([-1]), one=i64([1]),
    )  # fmt: skip
    model = sureshot.compile(source)
    assert not any(symbol["from_data"] for symbol in model.info["symbols"])
    check(model, source, [(floats(n), floats(m)) for n in (0, 1, 2, 5) for m in range(10)])


def test_reshape(build):
    source = parse("g (float[n, 6] x, int64[3] s) => (y) { r = Reshape(x, s) y = Softmax(r) }")
    x = floats(4, 6)
    good = [(x, s) for s in ([2, 3, 4], [0, -1, 2], [-1, 0, 1], [1, 1, -1])] + [(floats(0, 6), [0, 2, 3])]
    bad = [(x, [5, 1, -1], "reshape"), (x, [-1, -1, 1], "negative"), (x, [-2, -3, 4], "negative")]
    check(build(source), source, good, [*bad, (x, [2**31 - 1] * 3, "size")])


def test_a_size_that_has_no_choice_stays_a_constant():
    source = parse(
        "g (float[24] x, int64[1] n) => (y) { s = Concat<axis = 0>(n, four) y = Reshape(x, s) }",
        four=i64([4]),
    )
    model = sureshot.compile(source)
    assert model.info["outputs"][0]["shape"] == [6, 4]
    check(model, source, [(floats(24), [6]), (floats(24), [-1])], [(floats(24), [3], "cannot reshape")])


def test_zero_and_one_keep_their_meaning_in_a_size_that_another_node_has_used():
    check_text(
        """g (float[2, 3] x, int64[2] s, int64[2] t) => (a, b, c, d) {
        a = ConstantOfShape(s) b = Reshape(x, s) c = ConstantOfShape(t) d = Expand(x, t) }""",
        [(floats(2, 3), [0, 3], [1, 3]), (floats(2, 3), [3, 2], [2, 1])],
    )
    check_text(
        """g (float[2, n, 4] x) => (y) {
        n = Shape<start = 1, end = 2>(x) s = Concat<axis = 0>(n, rest) y = Reshape(x, s) }""",
        [[floats(2, 3, 4)]],
        [(floats(2, 0, 4), '"n"')],
        rest=i64([-1]),
    )


def test_a_slice_of_one_row_broadcasts_and_is_squeezed():
    check_text(
        """g (float[16, 4] table, float[5, 4] x, int64[1] p) => (y, z) {
        q = Add(p, one) row = Slice(table, p, q) y = Add(row, x) z = Squeeze(row) }""",
        [(floats(16, 4), floats(5, 4), [p]) for p in (0, 15, -3)],
        one=i64([1]),
    )


def test_a_quotient_of_two_open_sizes():
    check_text(
        "g (float[n] x, float[m] z) => (y) { a = Shape(z) s = Concat<axis = 0>(a, rest) y = Reshape(x, s) }",
        [(floats(12), floats(3)), (floats(35), floats(7))],
        [(floats(12), floats(5), "cannot reshape")],
        rest=i64([-1]),
    )


def test_expand_tile_and_fill():
    check_text(
        "g (float[n, 1, 3] x, int64[4] s) => (y) { y = Expand(x, s) }",
        [(floats(n, 1, 3), s) for n, s in [(1, [2, 5, 4, 1]), (5, [1, 1, 1, 3]), (5, [3, 5, 0, 1])]],
        [(floats(2, 1, 3), s, "broadcast") for s in ([1, 3, 1, 1], [1, 2, 1, 2])],
    )
    check_text(
        """g (float[n, 3] x, int64[2] s) => (y, z) {
        y = Tile(x, s) z = ConstantOfShape<value = float[1] {2}>(s) }""",
        [(floats(2, 3), [3, 2]), (floats(2, 3), [0, 1]), (floats(0, 3), [2, 17])],
        [(floats(2, 3), [1, -1], "negative")],
    )


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(mode):
    x = floats(4, 7)
    check_text(
        f'g (float[n, m] x, int64[4] pads) => (y) {{ y = Pad<mode = "{mode}">(x, pads) }}',
        [(x, p) for p in ([0, 0, 0, 0], [1, 2, 3, 0], [0, -2, 1, 3], [-1, -1, -1, -5])],
        [
            (x, [0, -5, 0, -3], "remove more"),
            (x, [0, LEAST, 0, LEAST], "remove more"),
            (x, [MOST] * 4, "too large"),
        ]
        + ([] if mode == "constant" else [(floats(0, 7), [1, 0, 0, 0], "no border")]),
    )


def test_pads_that_are_formulas_of_either_sign():
    check_text(
        """g (float[9] w, float[n] x) => (y, z) { s = Shape(x) p = Sub(s, five) pads = Concat<axis = 0>(p, p)
        y = Pad(w, pads) z = CenterCropPad(w, s) }""",
        [(floats(9), floats(n)) for n in (1, 4, 5, 6, 12, 20)],
        five=i64([5]),
    )


def test_split_top_k_and_one_hot():
    x = floats(2, 9)
    check_text(
        """g (float[2, 9] x, int64[2] parts, int64[1] k) => (a, b, best, at, hot) {
        a, b = Split<axis = 1>(x, parts)
        best, at = TopK(x, k) low = Sub(at, four) hot = OneHot(low, k, values) }""",
        [(x, [4, 5], [3]), (x, [0, 9], [9]), (x, [9, 0], [1])],
        [(x, [4, 4], [1], "add up"), (x, [-1, 10], [1], "negative"), (x, [4, 5], [10], "cannot take")],
        values=f32([-1, 2]), four=i64(4),
    )  # fmt: skip


@pytest.mark.parametrize(
    "attributes", ['mode = "nearest"', 'mode = "linear"', 'mode = "cubic", antialias = 1']
)
def test_resize_by_inputs(attributes):
    x = floats(1, 2, 9, 10)
    start = "g (float[1, 2, h, w] x, {}[2] s) => (y) {{ y = Resize<axes = [2, 3], " + attributes
    check_text(
        start.format("float") + ">(x, , s) }",
        [(x, f32(s)) for s in ([2, 2], [0.7, 1.3], [1, 0.35])],
        [(x, f32(s), "not positive") for s in ([0, 1], [1, np.nan])],
    )
    check_text(
        start.format("int64") + ">(x, , , s) }", [(x, [4, 23]), (x, [9, 1])], [(x, [-1, 2], "negative")]
    )


def test_resize_keeps_its_aspect_ratio():
    check_text(
        """g (float[1, 1, h, w] x) => (y) {
        y = Resize<mode = "linear", axes = [2, 3], keep_aspect_ratio_policy = "not_larger">(x, , , s) }""",
        [[floats(1, 1, h, w)] for h, w in [(9, 30), (31, 8), (4, 6)]],
        s=i64([15, 15]),
    )


@pytest.mark.parametrize("scale", [0.7, 1 / 300, 3, 300])
def test_any_scale_of_an_open_size(scale):
    lengths = [300, 600, 899, 900, 2100, 6300] if scale < 0.1 else [2, 10, 20, 30, 90, 170]
    check_text(
        """g (float[1, 1, n] x) => (y) {
        y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , s) }""",
        [[floats(1, 1, n)] for n in lengths],
        s=f32([1, 1, scale]),
    )


def test_squeeze_takes_an_open_size_for_more_than_one():
    check_text(
        "g (float[1, n, 3] x) => (y) { y = Squeeze(x) }",
        [[floats(1, 2, 3)], [floats(1, 7, 3)]],
        [(floats(1, 1, 3), "n")],
    )


def test_assignment_through_a_mask():
    source = parse(
        """g (float[n, 5] x) => (y, z) { m = Less(x, zero) found = NonZero(m) at = Transpose(found)
        own = GatherND(x, at) twice = Add(own, own) y = ScatterND(x, at, twice)
        ones = Cast<to = 7>(m) flat = Reshape(ones, all) count = ReduceSum(flat)
        v = Expand(half, count) z = ScatterND(x, at, v) }""",
        zero=f32(0), half=f32(0.5), all=i64([-1]),
    )  # fmt: skip
    check(
        sureshot.compile(source),
        source,
        [[floats(n, 5) + shift] for n, shift in [(1, 0), (70, 0), (9, 9), (9, -9)]],
    )
