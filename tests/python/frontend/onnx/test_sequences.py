"""Sequences inside a model: splits, and what branches and loops collect."""

import numpy as np
import pytest

import sureshot
from helpers.control import agree, model_of, refusal
from helpers.one_node import floats, i64


def test_a_list_of_known_length():
    text = """
        g (float[2, n] x, int64 k) => (y, z, length) {
            wide = Concat<axis = 1>(x, x) negated = Neg(x)
            a = SequenceConstruct(x, wide) b = SequenceInsert(a, negated, one) c = SequenceInsert(b, w)
            d = SequenceErase(c, zero) e = Identity(d)
            y = ConcatFromSequence<axis = -1>(e) z = SequenceAt(e, k) length = SequenceLength(e) }"""
    feeds = ({"x": floats(2, n), "k": i64(k)} for n in (1, 4) for k in (0, 1, 2, -1, -3))
    compiled = agree(model_of(text, w=floats(2, 3)), *feeds)
    with pytest.raises(sureshot.Error, match="out of range"):
        compiled.run({"x": floats(2, 4), "k": i64(3)})


@pytest.mark.parametrize(
    "split",
    [
        "<axis = 1>(x)",
        "<axis = 1, keepdims = 0>(x)",
        "<axis = 1>(x, two)",
        "<axis = 1, keepdims = 0>(x, one)",
        "<axis = -1>(x, size)",
        "<axis = 1>(x, sizes)",
    ],
)
def test_a_split_along_an_open_axis(split):
    text = f"""
        g (float[3, n] x, int64 size, int64[m] sizes) => (first, end, length, rest) {{
            s = SplitToSequence{split}
            first = SequenceAt(s, zero) end = SequenceAt(s, last) length = SequenceLength(s)
            t = SequenceErase(s) rest = ConcatFromSequence<axis = -1>(t) }}"""
    feeds = (
        {"x": floats(3, sum(sizes)), "size": i64(3), "sizes": i64(sizes)} for sizes in ([2, 0, 5], [1, 3])
    )
    agree(model_of(text), *feeds)


def test_sizes_that_do_not_add_up_fail_the_run():
    text = "g (float[5] x, int64[m] sizes) => (y) { s = SplitToSequence(x, sizes) y = SequenceAt(s, zero) }"
    compiled = sureshot.compile(model_of(text))
    for sizes in ([2, 2], [7, -2], [9]):
        with pytest.raises(sureshot.Error):
            compiled.run({"x": floats(5), "sizes": i64(sizes)})


def collecting(step, end="<axis = 0>"):
    """A loop over the rows of x, whose body turns the sequence `s` into `next`."""
    return model_of(
        f"""
        g (float[n, 3] x) => (y) {{
            rows = SplitToSequence(x) length = SequenceLength(rows) none = SequenceEmpty()
            all = Loop(length, yes, none) <body = step (int64 i, bool go, seq(float[?, 3]) s)
                    => (bool more, seq(float[?, 3]) next) {{
                more = Identity(go) row = SequenceAt(rows, i) {step} }}>
            y = ConcatFromSequence{end}(all) }}"""
    )


APPEND = "item = Tanh(row) next = SequenceInsert(s, item)"
STEPS = {
    "one on each trip": (APPEND, "<axis = 1, new_axis = 1>"),
    "two on each trip": (
        "t = SequenceInsert(s, row) item = Neg(row) next = SequenceInsert(t, item)",
        "<axis = 1>",
    ),
    "of growing sizes": (
        "end = Add(i, axis1) item = Slice(x, axis0, end) next = SequenceInsert(s, item)",
        "<axis = 0>",
    ),
    "on some trips": (
        """rest = Mod(i, two) is_even = Equal(rest, zero)
        next = If(is_even) <then_branch = t () => (seq(float[?, 3]) a) { a = SequenceInsert(s, row) },
                            else_branch = e () => (seq(float[?, 3]) b) { b = Identity(s) }>""",
        "<axis = 0>",
    ),
    "from the one before": (
        """is_first = Equal(i, zero)
        item = If(is_first) <then_branch = t () => (float[?, 3] a) { a = Identity(row) },
                             else_branch = e () => (float[?, 3] b) {
                                 p = SequenceAt(s, last) b = Add(p, row) }>
        next = SequenceInsert(s, item)""",
        "<axis = 0>",
    ),
}


@pytest.mark.parametrize("kind", STEPS)
def test_a_loop_collects_items(kind):
    agree(collecting(*STEPS[kind]), *({"x": floats(n, 3)} for n in (1, 2, 41)))


def test_repeat_interleave_as_pytorch_exports_it():
    text = """
        g (float[n, 3] x, int64[n] repeats) => (y) {
            length = Shape(repeats) ones = ConstantOfShape<value = int64[1] {1}>(length)
            counts = SplitToSequence(repeats, ones) rows = SplitToSequence(x, ones) none = SequenceEmpty()
            all = Loop(length, yes, none) <body = step (int64[1] i, bool go, seq(float[?, 3]) s)
                    => (bool more, seq(float[?, 3]) next) {
                more = Identity(go) count = SequenceAt(counts, i) row = SequenceAt(rows, i)
                shape = Concat<axis = 0>(count, axis1) item = Expand(row, shape)
                next = SequenceInsert(s, item) }>
            y = ConcatFromSequence<axis = 0>(all) }"""
    agree(
        model_of(text), *({"x": floats(len(each), 3), "repeats": i64(each)} for each in ([2], [3, 0, 1, 5]))
    )


def test_appending_moves_no_earlier_item():
    compiled = sureshot.compile(collecting(APPEND))
    x = floats(200_000, 3)  # moving all on each trip would take hours
    np.testing.assert_allclose(compiled.run({"x": x})["y"], np.tanh(x), atol=1e-6)


def test_arms_give_sequences_of_different_lengths():
    text = """
        g (float[n] x, bool p) => (y, length) {
            s = If(p) <then_branch = t () => (seq(float[?]) a) { a = SequenceConstruct(x, w, x) },
                       else_branch = e () => (seq(float[?]) b) { b = SequenceConstruct(w) }>
            y = ConcatFromSequence<axis = 0>(s) length = SequenceLength(s) }"""
    agree(model_of(text, w=floats(2)), *({"x": floats(5), "p": np.array(p)} for p in (True, False)))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SplitToSequence(x)", 'the output "y" is a sequence'),
        ("s = SplitToSequence(x) y = Neg(s)", 'its input "s" is a sequence'),
        ("y = SequenceAt(x, zero)", "must be a sequence"),
        ("s = SplitToSequence(x) t = SequenceErase(s, zero) y = SequenceAt(t, zero)", "only at its end"),
        ("s = SequenceConstruct(a, b) y = SequenceAt(s, k)", "along one axis only"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "empty"),
    ],
)
def test_what_is_refused(nodes, message):
    text = f"g (float[n] x, int64 k) => (y) {{ {nodes} }}"
    assert message in refusal(model_of(text, a=floats(2, 3), b=floats(3, 2)))
