"""`last_row`: the last position of an output, and no work for any other."""

import numpy as np
import pytest

import sureshot
from eval_tuner.checking.reference import Reference
from helpers.comparing import message
from helpers.one_node import assert_same, floats, i64, parse

WIDTH, WORDS = 16, 4096
WEIGHTS = {
    **dict(zip(("wq", "wk", "wv", "wo"), floats(4, WIDTH, WIDTH) / 4, strict=True)),
    "head": floats(WIDTH, WORDS) / 4,
    "gain": floats(WIDTH),
    "rows": i64([-1, WIDTH]),
}


def decoder(sizes="b, s", ending="logits = Identity(z)"):
    """One layer. Its projection merges the batch with the positions, as GPT-2's do."""
    return parse(
        f"""g (float[{sizes}, {WIDTH}] x) => (logits, k) {{
            q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
            a = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(q, k, v)
            flat = Reshape(a, rows)  o = Gemm(flat, wo)  shape = Shape(x)  back = Reshape(o, shape)
            r = Add(x, back)  n = LayerNormalization(r, gain)  z = MatMul(n, head)  {ending} }}""",
        opset=23,
        **WEIGHTS,
    )


def check(compiled, model, feed, **tolerances):
    expected = Reference(model.SerializeToString()).run(feed)
    expected["logits"] = expected["logits"][..., -1:, :]
    for name, result in compiled.run(feed).items():
        assert_same(result, expected[name], **{"atol": 2e-5, **tolerances})


def test_it_gives_the_last_position_at_any_size(build):
    compiled = build(decoder(), last_row="logits")
    for sizes in (1, 1), (3, 7), (2, 40):
        check(compiled, decoder(), {"x": floats(*sizes, WIDTH)})


def test_a_run_without_a_position_fails(build):
    compiled = build(parse("g (float[s, 4] x) => (y) { y = Neg(x) }"), last_row="y")
    assert '"y" has no last row' in message(compiled.run, {"x": floats(0, 4)})


@pytest.mark.parametrize("sizes", ["2, 256", "b, s"])
def test_only_the_keys_and_values_are_computed_for_all_positions(sizes):
    dims = {"b": (1, 2), "s": (1, 256)} if sizes == "b, s" else {}
    compiled = sureshot.compile(decoder(sizes), last_row="logits", dims=dims)
    check(compiled, decoder(sizes), {"x": floats(2, 256, WIDTH)})
    keys = 2 * 256 * WIDTH * 4
    assert compiled.info["arena_bytes"] < 2.25 * keys


def test_an_output_in_16_bits():
    model = decoder(ending="logits = Cast<to=10>(z)")
    check(sureshot.compile(model, last_row="logits"), model, {"x": floats(2, 9, WIDTH)}, rtol=1e-3)


def test_what_has_another_reader_stays_whole():
    model = decoder()
    model.graph.output.add(name="z")
    check(sureshot.compile(model, last_row="logits"), model, {"x": floats(2, 9, WIDTH)})


def test_it_reaches_into_arms_of_different_lengths():
    model = parse(
        f"""g (float[1, s, {WIDTH}] x, bool c) => (logits) {{
            logits = If(c) <
                then_branch = a () => (y) {{ y = MatMul(x, head) }},
                else_branch = b () => (z) {{
                    n = Neg(x)  t = Concat<axis=1>(x, n)  z = MatMul(t, head) }}> }}""",
        **WEIGHTS,
    )
    compiled = sureshot.compile(model, last_row="logits", dims={"s": (0, 64)})
    assert compiled.info["arena_bytes"] < 4 * WORDS * 4
    for c in np.array(True), np.array(False):
        check(compiled, model, {"x": floats(1, 5, WIDTH), "c": c})
        assert "no last row" in message(compiled.run, {"x": floats(1, 0, WIDTH), "c": c})


def test_a_loop_may_start_without_a_position():
    model = parse(
        """g (float[s, 4] x, float[1, 4] row, int64 n) => (logits) {
            logits = Loop(n, "", x) <body = b (int64 i, bool c, float[?, 4] before) => (bool d, after) {
                d = Identity(c)  f = Cast<to=1>(i)  new = Add(row, f)
                after = Concat<axis=0>(before, new) }> }"""
    )
    feed = {"x": floats(0, 4), "row": floats(1, 4), "n": i64(3)}
    check(sureshot.compile(model, last_row="logits"), model, feed)


def test_refusals():
    assert 'not among the outputs: "logits", "k"' in message(sureshot.compile, decoder(), last_row="scores")
    for shape in "5", "2, 0, 3":
        model = parse(f"g (float[{shape}] x) => (y) {{ y = Neg(x) }}")
        assert f'"y" is [{shape}]' in message(sureshot.compile, model, last_row="y")
