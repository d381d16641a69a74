"""Sizes that the data decides."""

import numpy as np
import pytest

import sureshot
from helpers.comparing import compare, message
from helpers.one_node import f32, floats, i64, one_node, parse


def boxes(count, seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 30, (2, count, 2))
    return f32(np.concatenate([corners, corners + random.uniform(-12, 12, corners.shape)], 2))


@pytest.mark.parametrize("by_centres", [0, 1])
def test_suppression_with_many_boxes_few_and_none(build, by_centres):
    source = parse(
        f"""g (float[2, n, 4] boxes, float[2, 3, n] scores, int64[1] most, float[1] least) => (rows, kept) {{
        rows = NonMaxSuppression<center_point_box = {by_centres}>(boxes, scores, most, overlap, least)
        kept = GatherND(scores, rows) }}""",
        overlap=f32([0.2]),
    )
    model = build(source, dims={"n": (1, 70)})
    for n, most, least in [(70, 100, -9), (70, 5, 0.3), (33, 0, 0), (70, 9, 9), (1, 1, -9), (17, 100, 1)]:
        given = np.abs(boxes(n, n)) if by_centres else boxes(n, n)
        feed = {
            "boxes": given,
            "scores": floats(2, 3, n).round(1),
            "most": i64([most]),
            "least": f32([least]),
        }
        compare(model, source, feed)


def test_one_mask_gives_one_size_however_often_it_is_searched(build):
    source = parse(
        """g (float[40, 6] x, float[40] score) => (y, count, mean) {
        m = Greater(score, zero) a = NonZero(m) at = Transpose(a) rows = GatherND(x, at)
        again = Greater(score, zero) s = Compress(score, again) column = Unsqueeze(s, one)
        p = Mul(rows, column) q = MatMul(p, w) y = Softmax(q) count = Shape(y)
        ones = ConstantOfShape<value = float[1] {1}>(count) mean = ReduceSum(ones) }""",
        zero=f32(0), one=i64([1]), w=floats(6, 20),
    )  # fmt: skip
    model = build(source)
    assert [symbol["from_data"] for symbol in model.info["symbols"]] == [True]
    for shift in (-9, -1, 0, 9, -9):
        compare(model, source, {"x": floats(40, 6), "score": floats(40) + shift})


@pytest.mark.parametrize("attributes", [{}, {"sorted": 0}, {"axis": 0}, {"axis": 1, "sorted": 0}])
def test_unique(attributes):
    x = np.random.default_rng(0).integers(2, size=(37, 3, 1)) * i64([1, 1, 5])[:, None]
    x = np.concatenate([x, x[:, :2]], 1)
    source, feed = one_node("Unique", [x], outputs=4, **attributes)
    compare(sureshot.compile(source), source, feed)


@pytest.mark.parametrize("optimize", ["speed", "memory"])
def test_a_mask_that_the_passes_find_constant(build, optimize):
    source = parse(
        "g (float[5] x) => (y) { w = Where(yes, c, x) n = NonZero(w) f = Cast<to = 1>(n) y = Mul(f, c0) }",
        yes=np.array(True), c=f32([0, 1, 2, 0, 3]), c0=floats(2, 1),
    )  # fmt: skip
    compare(build(source, optimize=optimize), source, {"x": floats(5)})


def test_two_counts_that_only_the_data_can_make_equal_are_checked_by_the_run():
    source = parse("g (float[5] x, float[5] z) => (y) { a = NonZero(x) b = NonZero(z) y = Add(a, b) }")
    model = sureshot.compile(source)
    compare(model, source, {"x": f32([1, 0, 1, 0, 0]), "z": f32([0, 0, 0, 1, 1])})
    assert "do not broadcast" in message(model.run, {"x": f32([1, 0, 1, 0, 0]), "z": f32([0, 0, 1, 1, 1])})


def test_what_is_found_of_many_classes_is_joined():
    classes = range(19)
    found = " ".join(f"m{i} = Greater(x, c{i}) p{i} = Compress(x, m{i})" for i in classes)
    source = parse(
        f"g (float[9] x) => (y) {{ {found} y = Concat<axis = 0>({', '.join(f'p{i}' for i in classes)}) }}",
        **{f"c{i}": f32(i / 9 - 1) for i in classes},
    )
    model = sureshot.compile(source)
    assert model.info["outputs"][0]["shape"][0].count("+") < 8
    for shift in (0, -9, 9):
        compare(model, source, {"x": floats(9) + shift})
