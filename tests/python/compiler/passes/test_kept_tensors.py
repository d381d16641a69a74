"""How a compile lays out a state: which updates are in place, and in which type."""

import numpy as np
import pytest

import sureshot
from helpers.control import launches, model_of, refusal
from helpers.one_node import assert_same, floats, i64
from helpers.stateful import PAIRS, ByHand, decoder, empty_caches, tokens, two_caches

CACHE = 'float[2, past, 4] "past.a"'
FIXED = 'float[2, 8, 4] "past.a"'
SUMS = "y = ReduceSum <keepdims = 0> (weighed, axis1)"


def graph(kept, body):
    """`y` depends on every row of `seen`, and on its position."""
    return model_of(
        f"""g (float[2, seq, 4] x, int64[2] at, {kept}) => (y, "present.a") {{ {body}
        running = CumSum(seen, one) weighed = Mul(running, seen) {SUMS} }}""",
        opset=24, window=i64([-3]), end=i64([99]), begin=i64([0]), pair=i64([2]),
    )  # fmt: skip


APPEND = '"present.a" = Concat <axis = 1> ("past.a", x)'
SCATTER = '"present.a" = TensorScatter <axis = 1> ("past.a", x, at)'
READ = 'seen = Identity("present.a")'

#: The input, the nodes, and whether the update is in place.
CASES = {
    "append": (CACHE, f"{APPEND} {READ}", True),
    "append twice": (CACHE, f'n = Neg(x) "present.a" = Concat <axis = 1> ("past.a", n, x, n) {READ}', True),
    "new rows that others read": (
        CACHE, 'n = Exp(x) "present.a" = Concat <axis = 1> ("past.a", n) '
        'seen = Concat <axis = 1> (n, "present.a")', True,
    ),
    "new rows that are joined": (
        CACHE, f'h, t = Split <axis = 2, num_outputs = 2> (x) n = Neg(t) j = Concat <axis = 2> (n, h) '
        f'"present.a" = Concat <axis = 1> ("past.a", j) {READ}', True,
    ),
    "old rows read after an append": (
        CACHE, f'{APPEND} seen = Concat <axis = 1> ("present.a", "past.a")', True
    ),
    "doubling": (CACHE, f'"present.a" = Concat <axis = 1> ("past.a", "past.a", x) {READ}', True),
    "prepend": (CACHE, f'"present.a" = Concat <axis = 1> (x, "past.a") {READ}', False),
    "a sliding window": (
        CACHE, 'seen = Concat <axis = 1> ("past.a", x) "present.a" = Slice(seen, window, end, axis1)', False
    ),
    "scatter": (FIXED, f"{SCATTER} {READ}", True),
    "new rows made of those they replace": (
        FIXED, 'top = Slice("past.a", begin, pair, axis1) old = Slice("past.a", pair, end, axis1) '
        'h, t = Split <axis = 2, num_outputs = 2> (old) m = ReduceMax(x) a = Add(t, m) b = Neg(h) '
        f'j = Concat <axis = 2> (a, b) "present.a" = Concat <axis = 1> (top, j) {READ}', True,
    ),
    "old rows read after a scatter": (FIXED, f'{SCATTER} seen = Sub("present.a", "past.a")', False),
    "a shift register": (
        FIXED, f'old = Slice("past.a", pair, end, axis1) m = ReduceMax(x, axis1) '
        f'"present.a" = Concat <axis = 1> (old, m, m) {READ}', False,
    ),
}  # fmt: skip


def in_place(model):
    return [write["in_place"] for write in model.info["state"]["writes"]]


@pytest.mark.parametrize("case", CASES)
def test_an_update_is_in_place_where_that_is_safe(case):
    kept, body, expected = CASES[case]
    source = graph(kept, body)
    model = sureshot.compile(source, state=PAIRS)
    assert in_place(model) == [expected]
    reference = ByHand(source, {"a": np.zeros((2, 8 if kept == FIXED else 0, 4), np.float32)})
    state = model.new_state()
    for count, at in [(3, [0, 2]), (1, [3, 5]), (2, [6, 1]), (1, [4, 4])]:
        reference.check(model, state, {"x": floats(2, count, 4) + at[0] / 8, "at": i64(at)})


def test_new_rows_are_computed_in_their_place():
    model = model_of(
        f"""g (float[2, seq, 4] x, {CACHE}) => (y, "present.a") {{
        n = Exp(x) "present.a" = Concat <axis = 1> ("past.a", n) y = ReduceMax("present.a", axis1) }}"""
    )
    compiled = sureshot.compile(model, state=PAIRS)
    assert launches(compiled) == 2
    assert compiled.info["arena_bytes"] == 0


def test_two_tensors_may_trade_places():
    source = model_of(
        """g (float[4] x, float[4] "past.a", float[4] "past.b") => (y, "present.a", "present.b") {
        "present.a" = Add("past.b", x) "present.b" = Identity("past.a") y = Sub("past.a", "past.b") }"""
    )
    model = sureshot.compile(source, state=PAIRS)
    reference, state = ByHand(source, dict.fromkeys("ab", np.zeros(4, np.float32))), model.new_state()
    for step in range(5):
        reference.check(model, state, {"x": floats(4) + step})


def test_each_arm_has_its_own_way():
    model = sureshot.compile(two_caches(), state=PAIRS)
    assert in_place(model) == [True, False, False, False]
    assert [tensor["has_length"] for tensor in model.info["state"]["tensors"]] == [True, False]


def gated():
    """A sum that a first branch computes, and that a second may or may not keep."""
    return model_of(
        """g (float[4] x, bool[1] adds, bool[1] keeps, float[4] "past.a") => (y, "present.a") {
        v = If(adds) <then_branch = a () => (s) { s = Add("past.a", x) },
                      else_branch = b () => (d) { d = Sub(x, "past.a") }>
        "present.a" = If(keeps) <then_branch = c () => (new) { new = Identity(v) },
                                 else_branch = e () => (old) { old = Identity("past.a") }>
        y = Neg("past.a") }"""
    )


def test_only_the_last_branch_decides_what_is_kept():
    model = sureshot.compile(gated(), state=PAIRS)
    reference, state = ByHand(gated(), {"a": np.zeros(4, np.float32)}), model.new_state()
    for adds, keeps in [(1, 1), (1, 0), (0, 0), (0, 1), (1, 0), (1, 1)]:
        reference.check(model, state, {"x": floats(4), "adds": np.bool_([adds]), "keeps": np.bool_([keeps])})


@pytest.mark.parametrize("state", [{}, PAIRS])
def test_rows_that_are_computed_in_strips_follow_an_open_length(state):
    source = model_of(
        """g (float[1, 2, 64, 64] x, float[1, 2, past, 64] "past.a") => (y, "present.a") {
        wide = Conv(x, up) r = Relu(wide) rows = Conv <pads = [1, 1, 1, 1]> (r, down)
        "present.a" = Concat <axis = 2> ("past.a", rows) y = Neg("present.a") }""",
        up=floats(64, 2, 1, 1), down=floats(2, 64, 3, 3) / 24,
    )  # fmt: skip
    model = sureshot.compile(source, state=state, optimize="memory")
    assert any(kernel["schedule"]["sketch"] == "chain" for kernel in model.info["kernels"])
    reference = ByHand(source, {"a": np.zeros((1, 2, 0, 64), np.float32)})
    kept = {"state": model.new_state()} if state else {}
    for step in range(3):
        feed = {"x": floats(1, 2, 64, 64) + step}
        actual = model.run(feed if state else feed | {"past.a": reference.past["a"]}, **kept)["y"]
        assert_same(actual, reference.run(feed)["y"], rtol=1e-4, atol=1e-4)


def kept_types(model):
    return [tensor["dtype"] for tensor in model.info["inputs"] if tensor["name"].startswith("past.")]


@pytest.mark.parametrize(
    ("precision", "dtype", "tolerance"),
    [("fp16", "float16", 1e-2), ("bf16", "bfloat16", 2e-2), ("int8", "bfloat16", 5e-2)],
)
def test_caches_take_16_bits_where_that_is_allowed(build, precision, dtype, tolerance):
    model = build(decoder(), state=PAIRS, precision=precision)
    assert kept_types(model) == [dtype] * 2
    assert in_place(model) == [True] * 2
    reference, state = ByHand(decoder(), empty_caches()), model.new_state()
    for past, count in [(0, 5), (5, 1), (6, 2)]:
        actual = model.run(tokens(past, count), state=state)["logits"]
        expected = reference.run(tokens(past, count))["logits"]
        assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def test_both_caches_of_a_branch_take_16_bits():
    model = sureshot.compile(two_caches(), state=PAIRS, precision="fp16")
    assert kept_types(model) == ["float16"] * 2
    assert in_place(model) == [True, False, False, False]
    reference = ByHand(two_caches(), dict.fromkeys(["own", "encoder"], np.zeros((1, 2, 0, 4), np.float32)))
    state = model.new_state()
    for count, later in [(3, False), (1, True), (2, True)]:
        feed = {"x": floats(1, 2, count, 4), "heard": floats(1, 2, 6, 4), "later": np.array([later])}
        assert_same(model.run(feed, state=state)["y"], reference.run(feed)["y"], rtol=1e-2, atol=2e-2)


def test_a_recurrent_state_keeps_its_precision():
    model = sureshot.compile(gated(), state=PAIRS, precision="bf16")
    assert kept_types(model) == ["float32"]
    assert model.info["state"]["tensors"][0]["is_recurrent"]


def test_a_cache_of_float16_is_appended_to_in_place():
    source = model_of(
        """g (float16[2, seq, 4] x, float16[2, past, 4] "past.a") => (y, "present.a") {
        n = Neg(x) "present.a" = Concat <axis = 1> ("past.a", n) y = Cast <to = 1> ("present.a") }"""
    )
    model = sureshot.compile(source, state=PAIRS)
    assert in_place(model) == [True]
    reference, state = ByHand(source, {"a": np.zeros((2, 0, 4), np.float16)}), model.new_state()
    for count in (3, 1, 2):
        reference.check(model, state, {"x": floats(2, count, 4).astype(np.float16)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": {"next.*": "past.*"}}, 'no output matches; the outputs are "present.key", "logits"'),
        ({"state": {"present.*": "old.*"}}, '"present.key" cannot feed "old.key", which is no input'),
        ({"state": {"present.*": "past.key"}}, "each side needs one *"),
        ({"state": {"*.*": "*.*"}}, "each side needs one *"),
        ({"state": {"present.key": "past.key", "present.value": "past.key"}}, "paired already"),
        ({"state": {"logits": "past.key"}}, "it is float32 [batch, seq, 3], and not float32"),
        ({"state": PAIRS, "outputs": ["present.key"]}, "a run would give nothing"),
        ({"state": PAIRS, "dims": {"past": (1, 64)}}, "a state starts empty"),
    ],
)
def test_pairs_that_cannot_be_are_refused(options, message):
    assert message in refusal(decoder(), **options)
