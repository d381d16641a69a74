"""Loop, Scan and the recurrent layers, with trips that only a run can tell."""

import numpy as np
import pytest

import sureshot
from helpers.control import agree, launches, model_of, refusal
from helpers.one_node import f32, floats, i64, one_node

STEPS = """
    g (float[n, 3] x, int64 most, float bound) => (float[n, 3] y, float[?, n, 3] all) {
        y, all = Loop(most, yes, x) <body = step (int64 i, bool go, float[n, 3] h)
                => (bool more, float[n, 3] next, float[n, 3] shown) {
            number = Cast<to = 1>(i)
            product = MatMul(h, w)
            squashed = Tanh(product)
            next = Add(squashed, number)
            shown = Add(h, x)
            CONDITION
        }>
    }"""
CONDITIONS = {
    "passed through": "more = Identity(go)",
    "true": "more = Identity(yes)",
    "on the trip": "more = Less(i, two)",
    "on the data": "top = ReduceMax<keepdims = 0>(next) more = Less(top, bound)",
}


def steps(*counts):
    return [{"x": floats(n, 3), "most": i64(most), "bound": f32(5)} for n, most in counts]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_count_from_the_run(condition):
    model = model_of(STEPS.replace("CONDITION", CONDITIONS[condition]), w=floats(3, 3) / 2)
    compiled = agree(model, *steps((2, 1), (5, 40), (1, 2)))
    for feed in steps((2, 0), (2, -3)):
        results = compiled.run(feed)
        np.testing.assert_array_equal(results["y"], feed["x"])
        assert results["all"].shape == (0, 2, 3)


def test_carried_values_grow_and_change_places(build):
    text = """
        g (float[n] x, float bound) => (float[?] a, float[?] b, float[?] sums) {
            a, b, sums = Loop(forever, yes, x, x) <body = step (int64 i, bool go, float[?] p, float[?] q)
                    => (bool more, float[?] q2, float[?] longer, float sum) {
                q2 = Identity(q)
                longer = Concat<axis = 0>(q, p)
                sum = ReduceSum<keepdims = 0>(longer)
                more = Less(sum, bound)
            }>
        }"""
    feeds = ({"x": abs(floats(n)), "bound": f32(bound)} for n, bound in [(2, 0), (3, 900), (1, 20)])
    agree(model_of(text), *feeds, build=build)


def test_a_part_of_the_initial_value_outlasts_the_loop():
    text = """
        g (float[3] x, int64 most) => (float[6] y, float[3] z) {
            a = Relu(x) b = Neg(x)
            both = Concat<axis = 0>(a, b)
            y = Loop(most, yes, both) <body = step (int64 i, bool go, float[6] h) => (bool go2, float[6] h2) {
                go2 = Identity(go)
                twice = Concat<axis = 0>(a, a)
                turned = Cos(h)
                h2 = Add(turned, twice)
            }>
            total = ReduceSum(y)
            z = Add(a, total)
        }"""
    agree(model_of(text), *({"x": f32([1, -2, 3]), "most": i64(most)} for most in (0, 1, 4)))


def test_loops_and_branches_nest():
    text = """
        g (float[3] x, int64 most) => (float[3] y) {
            y = Loop(most, yes, x) <body = outer (int64 i, bool go, float[3] h) => (bool go2, float[3] h2) {
                go2 = Identity(go)
                h2 = Loop(i, yes, h) <body = inner (int64 j, bool on, float[3] v) => (bool on2, float[3] v2) {
                    on2 = Identity(on)
                    rest = Mod(j, two) is_even = Equal(rest, zero)
                    v2 = If(is_even) <then_branch = t () => (float[3] a) { a = Add(v, h) },
                                      else_branch = e () => (float[3] b) { b = Sin(v) }>
                }>
            }>
        }"""
    agree(model_of(text), *({"x": floats(3), "most": i64(most)} for most in (0, 1, 2, 6)))


def test_a_condition_that_counts_leaves_the_sizes_to_the_inputs():
    text = """
        g (float[n, 3] x) => (int64 end, float[?, 3] rows) {
            shape = Shape(x) length = Gather(shape, zero) starts = Less(zero, length)
            end, rows = Loop(forever, starts, zero) <body = step (int64 i, bool go, int64 t)
                    => (bool more, int64 next, float[3] row) {
                picked = Gather(x, t) row = Neg(picked) next = Add(t, one) more = Less(next, length)
            }>
        }"""
    compiled = agree(model_of(text), *({"x": floats(n, 3)} for n in (1, 2, 50)))
    assert compiled.info["outputs"][1]["shape"] == compiled.info["inputs"][0]["shape"]


def known_loop(body, trips, after="y = Identity(h)"):
    text = f"""
        g (float[2, 3] x) => (y) {{
            h = Loop(trips, yes, x) <body = step (int64 i, bool go, float[?, ?] v)
                    => (bool more, float[?, ?] next) {{
                more = Identity(go) {body} }}>
            {after} }}"""
    return model_of(text, trips=i64(trips), w=floats(3, 3) / 2)


def test_a_long_loop_of_known_length_is_compiled_once():
    body = "p = MatMul(v, w) q = Add(p, x) next = Tanh(q)"
    assert launches(agree(known_loop(body, 20_000), {"x": floats(2, 3)})) <= 4


def test_a_loop_of_known_length_unrolls_where_sizes_or_its_body_need_that():
    grown = agree(known_loop("next = Concat<axis = 0>(v, x)", 12), {"x": floats(2, 3)})
    assert grown.info["outputs"][0]["shape"] == [26, 3]
    agree(known_loop("axis = Mod(i, two) next = CumSum(v, axis)", 12), {"x": floats(2, 3)})


def test_a_counter_that_starts_at_an_input_sets_a_size():
    text = """
        g (int64 most, int64 start) => (int64 end, float[?] sums) {
            end, sums = Loop(most, yes, start) <body = step (int64 i, bool go, int64 k)
                    => (bool more, int64 next, float sum) {
                more = Identity(go) shape = Unsqueeze(k, axis0) next = Add(k, one)
                ones = ConstantOfShape<value = float[1] {1}>(shape)
                sum = ReduceSum<keepdims = 0>(ones) }> }"""
    agree(model_of(text), *({"most": i64(most), "start": i64(start)} for most, start in [(1, 0), (11, 3)]))


def test_a_slice_at_the_trip_has_one_element():
    def model(trips, body):
        text = f"""
            g (float[{trips}] x, float[4] z) => (y) {{
                y = Loop(trips, yes, z) <body = step (int64 i, bool go, float[4] sum) => (bool more, next) {{
                    more = Identity(go) at = Unsqueeze(i, axis0) end = Add(at, one) {body}
                    next = Add(sum, item) }}> }}"""
        return model_of(text, trips=i64(trips)), {"x": floats(trips), "z": floats(4)}

    assert launches(agree(*model(10, "part = Slice(x, at, end) item = Squeeze(part)"))) <= 4
    # The first trip alone broadcasts its one element.
    agree(
        *model(
            10,
            "size = Mul(at, end) wide = Add(size, size) stop = Max(wide, one) "
            "part = Slice(z, axis0, stop) item = Mul(part, z)",
        )
    )


def test_a_counter_ends_at_the_count_if_the_condition_lets_it(build):
    text = """
        g (float[10] x) => (int64 end, float[?] rows) {
            end, rows = Loop(ten, yes, zero) <body = step (int64 i, bool go, int64 k)
                    => (bool more, int64 next, float item) {
                item = Gather(x, i) more = Less(item, half) next = Add(k, two) }> }"""
    ramp = np.arange(10, dtype=np.float32)
    agree(model_of(text, ten=i64(10)), {"x": -ramp}, {"x": ramp}, {"x": ramp - 8}, build=build)


BROADCASTS = {
    "from one": ((1, 3), "a2 = Add(a, x) b2 = Neg(b)"),
    "one after the other": ((1, 3), "a2 = Add(a, x) b2 = Add(b, a)"),
    "to one": ((4, 3), "all = Add(a, x) a2 = ReduceSum(all, axis0) b2 = Neg(b)"),
}


@pytest.mark.parametrize(
    ("case", "count", "condition"),
    [
        ("from one", "most", "passed through"),
        ("from one", "", "on the data"),
        ("one after the other", "most", "on the trip"),
        ("to one", "most", "true"),
    ],
)
def test_a_carried_value_broadcasts_on_some_trips(case, count, condition):
    shape, body = BROADCASTS[case]
    text = f"""
        g (float[4, 3] x, int64 most, float bound) => (p, q, rows) {{
            p, q, rows = Loop({count}, yes, start, start) <body = step (int64 i, bool go,
                    float[?, 3] a, float[?, 3] b) => (bool more, a2, b2, float[3] next) {{
                {body} number = Cast<to = 1>(i) sum = ReduceSum<keepdims = 0>(a2, axis0)
                next = Add(sum, number) {CONDITIONS[condition]} }}> }}"""
    model = model_of(text, start=floats(*shape))
    feeds = [{"x": abs(floats(4, 3)), "most": i64(most), "bound": f32(10 * most - 19)} for most in (1, 2, 9)]
    compiled = agree(model, *feeds)
    if count:
        results = compiled.run({**feeds[0], "most": i64(0)})
        assert (results["p"].shape, results["rows"].shape) == (shape, (0, 3))


@pytest.mark.parametrize("size", ["Gather(rows, last)", "Cast<to = 7>(total)"])
def test_a_size_from_a_loop_over_constants_is_fixed(size):
    carried, row = ("Add(sum, half)", "Neg(x)") if "total" in size else ("Add(sum, x)", "Mul(i, two)")
    text = f"""
        g (float x) => (y) {{
            total, rows = Loop(ten, yes, nought) <body = step (int64 i, bool go, float sum)
                    => (more, next, row) {{
                more = Identity(go) next = {carried} row = {row} }}>
            size = {size} shape = Unsqueeze(size, axis0) y = Expand(x, shape) }}"""
    compiled = agree(model_of(text, ten=i64(10)), {"x": f32(3)})
    assert compiled.info["outputs"][0]["shape"] == [5 if "total" in size else 18]


def test_a_carried_size_beyond_the_limit_fails_the_run():
    text = """
        g (float[n, m] x, int64 most) => (int64[2] shape) {
            y = Loop(most, yes, x) <body = step (int64 i, bool go, float[?, ?] v)
                    => (bool more, float[?, ?] next) {
                more = Identity(go) next = Concat<axis = 0>(v, v) }>
            shape = Shape(y) }"""
    compiled = agree(model_of(text), {"x": floats(2, 3), "most": i64(3)})
    with pytest.raises(sureshot.Error, match="a size that it carries is too large"):
        compiled.run({"x": floats(2, 0), "most": i64(30)})


def test_rows_of_different_shapes_fail_the_run():
    text = """
        g (float[9] x, int64 most) => (float[?, ?] rows) {
            rows = Loop(most, yes) <body = step (int64 i, bool go) => (bool more, float[?] row) {
                more = Identity(go) end = Add(i, axis1) row = Slice(x, axis0, end) }> }"""
    compiled = agree(model_of(text), {"x": floats(9), "most": i64(1)})
    with pytest.raises(sureshot.Error, match="different shapes"):
        compiled.run({"x": floats(9), "most": i64(2)})


def test_an_endless_loop_is_refused():
    text = (
        "g (float[3] x) => (y) { y = Loop(, , x) <body = step (int64 i, bool go, float[3] h) => (go, h) {}> }"
    )
    assert "never ends" in refusal(model_of(text))


def test_scan_of_any_length():
    text = """
        g (float[4, n] x, float[n] z) => (float[4] total, float[4, n] sums) {
            total, sums = Scan(zeros, x, z) <num_scan_inputs = 2,
                scan_input_axes = [1, 0], scan_input_directions = [1, 0],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = step (float[4] sum, float[4] item, float scale) => (float[4] next, float[4] shown) {
                    next = Add(sum, item) shown = Mul(next, scale) }>
        }"""
    model = model_of(text, zeros=np.zeros(4, np.float32))
    compiled = agree(model, *({"x": floats(4, n), "z": floats(n)} for n in (1, 3, 70)))
    assert compiled.run({"x": floats(4, 0), "z": floats(0)})["sums"].shape == (4, 0)


def recurrent(op, gates, direction, has_lengths, **attributes):
    """A layer whose length and batch are open, and a function that gives its inputs."""
    count = 2 if direction == "bidirectional" else 1
    names = ["x", "w", "r", "b", "lengths" if has_lengths else "", "h", *(["c", "p"] if op == "LSTM" else [])]
    settings = ", ".join(f"{key} = {value}" for key, value in {"hidden_size": 5, **attributes}.items())
    outputs = "y, yh, yc" if op == "LSTM" else "y, yh"
    text = f"""
        g (float[t, n, 3] x, int32[n] lengths, float[{count}, n, 5] h, float[{count}, n, 5] c)
                => ({outputs}) {{
            {outputs} = {op}<direction = "{direction}", {settings}>({", ".join(names)}) }}"""
    weights = {"w": floats(count, gates * 5, 3), "r": floats(count, gates * 5, 5) / 4}

    def feed(steps, batch):
        lengths = np.array([steps, 1, 0, steps // 2][:batch], np.int32)
        return {
            "x": floats(steps, batch, 3),
            "lengths": lengths,
            "h": floats(count, batch, 5),
            "c": -floats(count, batch, 5),
        }

    return model_of(text, **weights, b=floats(count, gates * 10), p=floats(count, 15) / 4), feed


@pytest.mark.parametrize(
    ("op", "gates", "direction", "has_lengths", "attributes"),
    [
        ("RNN", 1, "reverse", True, {}),
        ("RNN", 1, "bidirectional", False, {"activations": '["Tanh", "Sigmoid"]'}),
        ("GRU", 3, "bidirectional", True, {}),
        ("GRU", 3, "forward", False, {"linear_before_reset": 1}),
        ("LSTM", 4, "forward", False, {}),
        ("LSTM", 4, "bidirectional", True, {"clip": 0.7}),
    ],
    ids=str,
)
def test_recurrent_layers_of_any_length(op, gates, direction, has_lengths, attributes):
    model, feed = recurrent(op, gates, direction, has_lengths, **attributes)
    compiled = agree(model, feed(1, 1), feed(7, 4), feed(100, 2))
    if not has_lengths:
        results = compiled.run(feed(0, 2))
        assert results["y"].shape[0] == 0
        np.testing.assert_array_equal(results["yh"], feed(0, 2)["h"])


def test_a_recurrent_layer_s_code_does_not_grow_with_its_length(build):
    def layer(steps):
        weights = [floats(2, 20, 3), floats(2, 20, 5) / 4]
        return one_node(
            "LSTM", [floats(steps, 2, 3)], weights, outputs=3, hidden_size=5, direction="bidirectional"
        )

    assert launches(agree(*layer(12), build=build)) == launches(build(layer(20_000)[0]))
