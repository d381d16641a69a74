"""Attention in one kernel, as a compile chooses it."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import sureshot
from eval_tuner.checking.reference import Reference
from helpers.one_node import f32, floats, i64, one_node, parse

HEADS, QUERIES, KEYS, DEPTH = 4, 150, 330, 16
TARGETS = ["host", "cuda:sm_80"]


def attention(drops_nan=False):
    weights = "n = IsNaN(p) w = Where(n, zero, p)" if drops_nan else "w = Identity(p)"
    return parse(
        f"""g (float[{HEADS}, {QUERIES}, {DEPTH}] q, float[{HEADS}, {DEPTH}, {KEYS}] k,
               float[{HEADS}, {KEYS}, {DEPTH}] v, float[{QUERIES}, {KEYS}] mask) => (y) {{
            s = MatMul(q, k) m = Add(s, mask) p = Softmax(m) {weights} y = MatMul(w, v) }}""",
        zero=f32(0),
    )


def inputs():
    return {
        "q": floats(HEADS, QUERIES, DEPTH),
        "k": floats(HEADS, DEPTH, KEYS),
        "v": floats(HEADS, KEYS, DEPTH),
        "mask": np.zeros((QUERIES, KEYS), np.float32),
    }


@pytest.fixture(scope="module", params=[(target, drops) for target in TARGETS for drops in (False, True)])
def case(request, tmp_path_factory):
    target, drops_nan = request.param
    path = tmp_path_factory.mktemp("attention") / "model.sshot"
    try:
        sureshot.compile(attention(drops_nan), target=target).save(path)
    except sureshot.Error as error:
        if "needs NVRTC" not in str(error):
            raise
        pytest.skip("the CUDA toolkit is not installed")
    model = sureshot.load(path, emulate=target != "host")
    assert model.info["arena_bytes"] < HEADS * QUERIES * KEYS * 4
    assert any("attention" in kernel["schedule"]["sketch"] for kernel in model.info["kernels"])
    return model, drops_nan


def expected(feed, drops_nan):
    with np.errstate(invalid="ignore"):
        scores = (feed["q"] @ feed["k"] + feed["mask"]).astype(np.float64)
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        shares = powers / powers.sum(-1, keepdims=True)
        return (np.where(np.isnan(shares), 0, shares) if drops_nan else shares) @ feed["v"]


def check(case, feed):
    model, drops_nan = case
    np.testing.assert_allclose(model.run(feed)["y"], expected(feed, drops_nan), atol=5e-5, equal_nan=True)


def test_it_matches_onnx_runtime(case):
    model, drops_nan = case
    reference = Reference(attention(drops_nan).SerializeToString()).run(inputs())
    np.testing.assert_allclose(model.run(inputs())["y"], reference["y"], atol=5e-5)


@pytest.mark.parametrize("penalty", [-np.inf, np.finfo(np.float32).min])
def test_masks_over_the_first_keys_the_last_and_all(case, penalty):
    feed = inputs()
    feed["mask"][0, :-1] = feed["mask"][1, 1:] = feed["mask"][2] = feed["mask"][-1] = penalty
    check(case, feed)


def test_scores_that_rise_far_beyond_what_exp_holds(case):
    feed = inputs()
    feed["q"][:] = 0
    feed["mask"] += np.arange(KEYS) * np.linspace(-3, 3, QUERIES)[:, None].round()
    check(case, feed)


@pytest.mark.parametrize("names", ["q", "k", "v", "kv"])
def test_nan_goes_where_it_would(case, names):
    feed = inputs()
    for name in names:
        feed[name][1, 5, 5] = np.nan
    check(case, feed)


def operator(queries=QUERIES, filled=True, **attributes):
    """ONNX's Attention over a static cache, whose two query heads share their keys."""
    mask = np.ones((3, 1, queries, KEYS), bool)
    mask[0, :, :, :100] = False  # padded on the left
    keys = floats(3, 1, KEYS, DEPTH)
    operands = [floats(3, 2, queries, DEPTH), keys, keys[::-1].copy(), mask]
    model, feed = one_node("Attention", operands + [i64([210, KEYS, 0])] * filled, opset=25, **attributes)
    if filled:
        model.graph.node[0].input[4:] = ["", "", "x4"]
    return model, feed


def is_fused(model):
    return any(kernel["schedule"]["sketch"].endswith("attention") for kernel in model.info["kernels"])


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"is_causal": 1},
        {"is_causal": 1, "left_window_size": 40},
        {"left_window_size": 0, "right_window_size": 3},
        {"left_window_size": 2**63 - 1, "right_window_size": 70},
    ],
    ids=str,
)
def test_the_operator_masks_by_position_in_one_kernel(build, attributes, filled):
    model, feed = operator(filled=filled, **attributes)
    compiled = build(model)
    assert is_fused(compiled)
    y = compiled.run(feed)["y0"]
    np.testing.assert_allclose(y, ReferenceEvaluator(model).run(None, feed)[0], atol=2e-5, equal_nan=False)


@pytest.mark.parametrize("queries", [1, QUERIES])
def test_the_operator_matches_onnx_runtime_on_a_static_cache(build, queries):
    model, feed = operator(queries, is_causal=1)
    y = build(model).run(feed)["y0"]
    np.testing.assert_allclose(
        y, Reference(model.SerializeToString()).run(feed)["y0"], atol=2e-5, equal_nan=False
    )
    assert not y[2].any()


def test_a_nan_is_not_taken_for_a_masked_row(build):
    model, feed = operator(filled=False, is_causal=1)
    feed["x0"][0, 0, 120, 0] = feed["x1"][1, 0, 0, 0] = feed["x2"][2, 0, 0, 5] = np.nan
    y = build(model).run(feed)["y0"]
    np.testing.assert_allclose(y, ReferenceEvaluator(model).run(None, feed)[0], atol=2e-5, equal_nan=True)
    assert not y[0, :, :100].any()
    assert np.isnan(y[0, 0, 120]).all()
