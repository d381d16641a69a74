"""Sorts, scans, lookups and sampling over sizes that have no range, beside ONNX Runtime."""

import numpy as np
import pytest

import sureshot
from helpers.comparing import compare, message
from helpers.one_node import f32, floats, i64, parse

#: On both sides of where a loop takes one more trip.
LENGTHS = (0, 1, 2, 3, 16, 17, 33, 256, 257, 4097)


def integers(top, *shape):
    return np.random.default_rng(shape).integers(top, size=shape)


def test_top_k_and_running_sums():
    source = parse(
        """g (float[2, n] x) => (few, where, all, order, sums, rest) {
        n = Shape<start = 1>(x) k = Min(n, five)
        few, where = TopK(x, k) all, order = TopK<largest = 0>(x, n)
        sums = CumSum(x, one) rest = CumSum<exclusive = 1, reverse = 1>(x, one) }""",
        five=i64([5]), one=i64(1),
    )  # fmt: skip
    model = sureshot.compile(source)
    for n in LENGTHS:
        compare(model, source, {"x": f32(integers(50, 2, n) - 25)})


def test_loops_within_loops_on_each_back_end(build):
    source = parse("g (float[n] x) => (best, at) { best, at = TopK(x, k) }", k=i64([20]))
    model = build(source)
    for n in (70, 20):
        compare(model, source, {"x": floats(n)})


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_scatters(reduction):
    source = parse(
        f"""g (float[m, 3] x, int64[n, 1] at, float[n, 3] new, int64[n, 3] each) => (a, b, c) {{
        a = ScatterND<reduction = "{reduction}">(x, at, new)
        b = ScatterElements<reduction = "{reduction}">(x, each, new)
        s = Shape(new) rows = Expand(at, s) c = ScatterElements<reduction = "{reduction}">(x, rows, new) }}"""
    )
    model = sureshot.compile(source)

    def feed(m, n, top):
        at, each = integers(top, n, 1), integers(top, n, 3) - top
        return {"x": f32(integers(9, m, 3)), "at": at, "new": f32(integers(9, n, 3)), "each": each}

    for m in (0, 2):
        assert "an index is out of range" in message(model.run, feed(m, 20, 9))
    for m, n in [(1, 1), (5, 0), (5, 17), (300, 40), (40, 300)]:
        compare(model, source, feed(m, n, m))


def test_nothing_is_read_from_an_empty_tensor():
    source = parse(
        """g (float[m, 3] x, int64[n] at, float[k] z) => (y, last) {
        y = Gather(x, at) last = Gather(z, back) }""",
        back=i64(-2),
    )
    model = sureshot.compile(source)
    assert "out of range" in message(model.run, {"x": floats(0, 3), "at": i64([0]), "z": floats(2)})
    assert "k" in message(model.run, {"x": floats(1, 3), "at": i64([0]), "z": floats(1)})
    for m, at in [(0, []), (4, []), (4, [3, -4])]:
        compare(model, source, {"x": floats(m, 3), "at": i64(at), "z": floats(m + 2)})


def test_unique_and_nonzero():
    source = parse(
        "g (int64[n] x) => (a, b, c, d, found) { a, b, c, d = Unique<sorted = 0>(x) found = NonZero(x) }"
    )
    model = sureshot.compile(source)
    for n in LENGTHS:
        compare(model, source, {"x": integers(1 + n // 3, n)})


def test_suppression():
    source = parse(
        """g (float[1, n, 4] boxes, float[1, c, n] scores) => (y) {
        y = NonMaxSuppression(boxes, scores, most, overlap, least) }""",
        most=i64([2**63 - 1]), overlap=f32([0.3]), least=f32([-1]),
    )  # fmt: skip
    model = sureshot.compile(source)
    for c, n, shift in [(1, 1, 5), (3, 300, 0), (2, 40, -9), (1, 0, 0), (2, 17, 0)]:
        compare(model, source, {"boxes": floats(1, n, 4), "scores": floats(1, c, n) + shift})


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("mode", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode, samples):
    source = parse(
        f"""g (float[2, 3, h, w] x, float[n, 4] boxes, int64[n] images) => (y) {{
        y = RoiAlign<coordinate_transformation_mode = "{mode}", sampling_ratio = {samples},
                     spatial_scale = 0.5, output_height = 3, output_width = 2>(x, boxes, images) }}"""
    )
    model = sureshot.compile(source)
    feed = {"x": floats(2, 3, 4, 4), "boxes": f32([[0, 0, 2, 2]]), "images": i64([2])}
    assert "an index is out of range" in message(model.run, feed)
    for h, w, n, reach in [(20, 13, 30, 15), (1, 1, 5, 3), (9, 9, 0, 1), (6, 30, 9, 200), (8, 8, 20, 1)]:
        corners = floats(n, 2) * 8 + 5
        boxes = np.concatenate([corners, corners + np.abs(floats(2, n).T) * reach], 1)
        compare(model, source, {"x": floats(2, 3, h, w), "boxes": boxes, "images": integers(2, n)})


@pytest.mark.parametrize("attributes", ["align_corners = 1", 'mode = "nearest", padding_mode = "reflection"'])
def test_grids(attributes):
    source = parse(
        f"""g (float[1, 2, h, w] x, float[1, 2, 3] theta, int64[2] sides) => (y) {{
        size = Concat<axis = 0>(first, sides) grid = AffineGrid(theta, size)
        y = GridSample<{attributes}>(x, grid) }}""",
        first=i64([1, 2]),
    )
    model = sureshot.compile(source)
    for h, w, sides in [(5, 7, [4, 9]), (2, 20, [11, 3])]:
        compare(model, source, {"x": floats(1, 2, h, w), "theta": floats(1, 2, 3), "sides": i64(sides)})


def test_spectra():
    source = parse(
        """g (float[1, n, 1] x, int64 step, int64 length) => (frames, whole) { window = HannWindow(length)
        frames = STFT(x, step, window) whole = DFT<inverse = 1>(x) }"""
    )
    model = sureshot.compile(source)
    for step, length in [(0, 4), (1, 9)]:
        assert "frames" in message(
            model.run, {"x": floats(1, 8, 1), "step": i64(step), "length": i64(length)}
        )
    for n, step, length in [(8, 3, 8), (50, 5, 12), (33, 1, 7)]:
        compare(model, source, {"x": floats(1, n, 1), "step": i64(step), "length": i64(length)})
