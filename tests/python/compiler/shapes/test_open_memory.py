"""Memory, graphs and failures where only a run knows the sizes."""

import time

import numpy as np
import pytest

import sureshot
from eval_tuner.experiments.leaks import usage
from helpers.comparing import compare, message
from helpers.networks import encoder, text
from helpers.one_node import assert_same, floats, i64, parse
from scripting.child import in_child
from sureshot import _native


def squares():
    """Its arena holds n * n floats."""
    return parse(
        """g (float[n, 1] x) => (y) {
        t = Transpose(x) s = MatMul(x, t) a = ReduceMax(s, first) b = ReduceMin(s, last) u = Transpose(b)
        y = Add(a, u) }""",
        first=i64([0]),
        last=i64([1]),
    )


def test_the_arena_stays_near_the_bound_of_the_shape_at_hand():
    model = sureshot.compile(encoder())
    for batch, seq in [(1, 1), (300, 2), (1, 100), (7, 33), (2, 5)]:
        compare(model, encoder(), text(batch=batch, seq=seq))
        arena, bound = _native.last_arena()
        assert 0 < bound <= arena <= 1.15 * bound


def test_a_size_that_memory_cannot_hold_gives_its_bytes_and_the_next_run_is_fine(build):
    model = build(squares())
    for n in (500_000, 3_000_000):
        with pytest.raises(MemoryError, match=r"needs \d{13,14} bytes"):
            model.run({"x": floats(n, 1)})
        compare(model, squares(), {"x": floats(9, 1)})


@pytest.mark.parametrize("other", ["Identity(none)", "Identity(x)"])
def test_an_arm_that_is_not_taken_costs_no_memory(other):
    source = parse(
        f"""g (float[n, 1] x, bool wide) => (y) {{
        r = If(wide) <then_branch = a () => (square) {{ t = Transpose(x) square = Add(x, t) }},
                      else_branch = b () => (small) {{ small = {other} }}>
        y = ReduceL1(r) }}""",
        none=floats(0, 0),
    )
    model = sureshot.compile(source)
    x = np.ones((10**6, 1), np.float32)
    assert model.run({"x": x, "wide": np.array(False)})["y"].item() == (10**6 if "(x)" in other else 0)
    assert model.run({"x": x[:5], "wide": np.array(True)})["y"].item() == 50


def test_more_tensors_live_at_once_than_the_arena_takes():
    ups = " ".join(f"u{i + 1} = Softmax<axis = {i % 2}>(u{i})" for i in range(60))
    downs = " ".join(
        f"s{i} = Softmax<axis = {i % 2}>(d{i + 1}) d{i} = Add(s{i}, u{i})" for i in range(59, -1, -1)
    )
    source = parse(f"g (float[n, 3] u0) => (d0) {{ {ups} d60 = Neg(u60) {downs} }}")
    model = sureshot.compile(source)
    assert model.info["open_plan"]["growing_buffers"] > 0
    for n in (4, 70, 2):
        compare(model, source, {"u0": floats(n, 3)})


def test_shapes_that_recur_stay_right_after_memory_has_moved(build):
    model = build(squares())
    for n in [*[5] * 10, 90, *[5] * 10, 200, 5]:
        compare(model, squares(), {"x": floats(n, 1)})


def test_an_idle_model_gives_back_what_a_large_input_took():
    in_child(gives_back)


def gives_back():
    model = sureshot.compile(squares())
    model.run({"x": floats(5000, 1)})
    held, deadline = usage().anonymous_mib, time.monotonic() + 30
    while usage().anonymous_mib > held - 90:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    compare(model, squares(), {"x": floats(9, 1)})


def lookups():
    """Each trip adds a row of the table to what it carries, and keeps the sum, until that passes a limit."""
    return parse(
        """g (int64[n] ids, float[4, m] table, float[m] start, float limit) => (last, sums) {
        count = Size(ids)
        last, sums = Loop(count, yes, start) <body = b (int64 i, bool go, float[m] sum)
        => (more, next, kept) {
            id = Gather(ids, i) row = Gather(table, id) next = Add(sum, row) kept = Identity(next)
            top = ReduceMax<keepdims = 0>(next) more = Less(top, limit) }> }""",
        yes=np.array(True),
    )


def trips(ids, width, limit):
    table = np.arange(4 * width, dtype=np.float32).reshape(4, width) % 3
    return {"ids": i64(ids), "table": table, "start": floats(width), "limit": np.array(limit, np.float32)}


def test_a_loop_collects_rows_and_reports_a_bad_index_of_any_trip(build):
    model = build(lookups())
    for feed in (trips([1, 2, 3] * 30, 5, 1e9), trips([1] * 50, 33, 20), trips([0], 1, 0)):
        compare(model, lookups(), feed)
    assert "an index is out of range" in message(model.run, trips([1, 7, 1, 1], 5, 1e9))
    compare(model, lookups(), trips([3, 2], 5, 1e9))


def test_a_loop_runs_far_ahead_of_a_gpu_and_each_trip_sees_its_own_number(build):
    source = parse(
        """g (float[n] x) => (y) { y = Scan(x) <num_scan_inputs = 1, body = b (float e) => (twice) {
        twice = Add(e, e) }> }"""
    )
    x = floats(700)
    assert_same(build(source).run({"x": x})["y"], 2 * x)
