"""Masks as exporters write them: never stored, and with the keys that they hide left out."""

import numpy as np
import pytest

import sureshot
from eval_tuner.checking.reference import Reference
from helpers.one_node import f32, floats, i64, parse

HEADS, DEPTH = 2, 8
LOWEST = np.finfo(np.float32).min

#: `at` has the queries' positions as a column, and `keys` those of the keys.
POSITIONS = """
    s1 = Shape<start=2, end=3>(q)  t1 = Shape<start=2, end=3>(k)  b1 = Shape<start=0, end=1>(q)
    s = Squeeze(s1)  t = Squeeze(t1)  p = Sub(t, s)  square = Concat<axis=0>(s1, t1)
    whole = Concat<axis=0>(b1, axis1, s1, t1)
    queries = Range(p, t, one)  at = Unsqueeze(queries, axis1)  keys = Range(zero, t, one)
    row = Unsqueeze(real, middle)
"""
BOOLEAN = "before = LessOrEqual(keys, at)  is_real = Cast<to=9>(row)"
#: Those of transformers 4.4x.
MULTIPLIED = """
    full = Expand(penalty, square)  upper = Trilu(full, one)
    after = Greater(keys, at)  factor = Cast<to=1>(after)  flat = Mul(upper, factor)
    causal = Expand(flat, whole)
    weights = Cast<to=1>(row)  sum = Add(causal, weights)  padded = Equal(sum, nought)
    filled = Where(padded, penalty, causal)
"""
MASKS = {
    "boolean": f"{BOOLEAN}  seen = And(before, is_real)  mask = Where(seen, nought, penalty)",
    "window": f"""{BOOLEAN}  far = Sub(at, window)  near = Greater(keys, far)  band = And(before, near)
        seen = And(band, is_real)  mask = Where(seen, nought, penalty)""",
    "lifted": f"""{MULTIPLIED}  hidden = Equal(filled, penalty)  ones = Cast<to=6>(hidden)
        least = ReduceMin(ones, last)  blind = Cast<to=9>(least)  sees = Not(blind)  keep = Cast<to=1>(sees)
        mask = Mul(filled, keep)""",
    "scattered": f"""{MULTIPLIED}  b = Squeeze(b1)  r0 = Range(zero, b, one)  r2 = Range(zero, s, one)
        c0 = Unsqueeze(r0, inner)  c2 = Unsqueeze(r2, axis1)
        e0 = Expand(c0, whole)  e1 = Expand(zero, whole)  e2 = Expand(c2, whole)  e3 = Expand(keys, whole)
        u0 = Unsqueeze(e0, last)  u1 = Unsqueeze(e1, last)  u2 = Unsqueeze(e2, last)  u3 = Unsqueeze(e3, last)
        places = Concat<axis=-1>(u0, u1, u2, u3)  mask = ScatterND(causal, places, filled)""",
    "table": """p1 = Sub(t1, s1)  starts = Concat<axis=0>(p1, axis0)  ends = Concat<axis=0>(t1, t1)
        before = Slice(triangle, starts, ends)  is_real = Cast<to=9>(row)  seen = And(before, is_real)
        mask = Where(seen, nought, penalty)""",
}


def two_layers(mask, penalty=LOWEST, sizes=("b", "s", "p", "t")):
    b, s, p, t = sizes
    layer = "s{0} = MatMul({1}, kt)  m{0} = Add(s{0}, mask)  w{0} = Softmax(m{0})  {2} = MatMul(w{0}, v)"
    return parse(
        f"""g (float[{b}, {HEADS}, {s}, {DEPTH}] q, float[{b}, {HEADS}, {p}, {DEPTH}] past,
               float[{b}, {HEADS}, {t}, {DEPTH}] v, int64[{b}, {t}] real) => (y) {{
            k = Concat<axis=2>(past, q)  {POSITIONS} {MASKS[mask]}  kt = Transpose<perm=[0, 1, 3, 2]>(k)
            {layer.format("_a", "q", "x")}  {layer.format("_b", "x", "y")} }}""",
        zero=i64(0),
        one=i64(1),
        window=i64(21),
        axis0=i64([0]),
        axis1=i64([1]),
        last=i64([-1]),
        middle=i64([1, 2]),
        inner=i64([1, 2, 3]),
        nought=f32(0),
        penalty=f32(penalty),
        triangle=np.tri(1024, dtype=bool),
    )


def prompt(queries, keys, padding=(0,)):
    """A sequence for each amount of padding, on its left."""
    k, v = floats(2, len(padding), HEADS, keys, DEPTH)
    real = np.arange(keys) >= i64(padding)[:, None]
    return {"q": k[:, :, -queries:], "past": k[:, :, :-queries], "v": v, "real": real.astype(np.int64)}


def check(compiled, model, feed):
    expected = Reference(model.SerializeToString()).run(feed)["y"]
    np.testing.assert_allclose(compiled.run(feed)["y"], expected, atol=3e-5, equal_nan=False)


def skips(compiled, feed):
    """Whether the last key's value is kept from the first query, even as 0 times NaN."""
    feed["v"][:, :, -1] = np.nan
    return np.isfinite(compiled.run(feed)["y"][:, :, 0]).all()


@pytest.mark.parametrize("mask", MASKS)
def test_it_is_computed_where_it_is_used(mask):
    model = two_layers(mask)
    compiled = sureshot.compile(model)
    for feed in (
        prompt(1, 1),
        prompt(1, 70, (0, 69)),
        prompt(131, 131, (0, 40, 131)),
        prompt(301, 620, (3, 500)),
    ):
        check(compiled, model, feed)
    assert skips(compiled, prompt(600, 600))
    bounded = sureshot.compile(model, dims={"b": 1, "s": (1, 1024), "p": (0, 64)})
    assert bounded.info["arena_bytes"] < 1024 * 1024 // 4


@pytest.mark.parametrize(("mask", "penalty"), [("window", -65504), ("lifted", LOWEST)])
def test_a_gpu_skips_too(build, mask, penalty):
    """The padded queries see no key, so they weigh all alike, unless the mask is lifted from them."""
    model = two_layers(mask, penalty)
    compiled = build(model)
    feed = prompt(70, 90, (0, 45))
    feed["q"] *= penalty == LOWEST  # a mild penalty rounds the scores, but does not swallow them
    check(compiled, model, feed)
    assert skips(compiled, prompt(300, 300))


def test_a_long_prompt_of_a_fixed_size_has_no_mask_among_its_weights(tmp_path):
    model = two_layers("window", -np.inf, (1, 1100, 0, 1100))
    compiled = sureshot.compile(model)
    check(compiled, model, prompt(1100, 1100))
    compiled.save(tmp_path / "model.sshot")
    assert (tmp_path / "model.sshot").stat().st_size + compiled.info["arena_bytes"] < 1100 * 1100 // 2


def test_a_mild_penalty_is_only_a_bias():
    model = two_layers("boolean", -20)
    feed = prompt(90, 90)
    feed["q"] *= 2
    compiled = sureshot.compile(model)
    check(compiled, model, feed)
    assert not skips(compiled, prompt(600, 600))
