"""If, on conditions that only a run can tell."""

import numpy as np
import pytest
from onnx import numpy_helper

import sureshot
from helpers.control import agree, model_of, refusal
from helpers.one_node import floats, i64

TRUTHS = [np.array(True), np.array(False)]


def test_nested_branches_whose_results_differ_in_size(build):
    text = """
        g (float[n, 3] x, bool p) => (float[?, ?] y, float[?, ?] z) {
            total = ReduceSum<keepdims = 0>(x)
            r, z = If(p) <
                then_branch = t () => (float[?, ?] a, float[?, ?] same) {
                    is_positive = Greater(total, nought)
                    same = Identity(x)
                    a = If(is_positive) <
                        then_branch = tt () => (float[?, ?] b) { b = Concat<axis = 0>(x, x) },
                        else_branch = te () => (float[?, ?] c) { c = MatMul(x, w) }> },
                else_branch = e () => (float[?, ?] d, float[?, ?] f) { d = Identity(w) f = Neg(x) }>
            y = Softmax(r)
        }"""
    feeds = [{"x": sign * abs(floats(n, 3)), "p": p} for n in (4, 1, 30) for sign in (1, -1) for p in TRUTHS]
    agree(model_of(text, w=floats(3, 5)), *feeds, build=build)


def test_an_arm_constrains_sizes_only_where_it_is_taken():
    text = """
        g (float[2, n] x, bool p) => (float[2, 4] y) {
            y = If(p) <then_branch = t () => (float[2, 4] a) { a = MatMul(x, wide) },
                       else_branch = e () => (float[2, 4] b) { b = MatMul(x, narrow) }> }"""
    model = model_of(text, wide=floats(6, 4), narrow=floats(3, 4))
    compiled = agree(model, {"x": floats(2, 6), "p": TRUTHS[0]}, {"x": floats(2, 3), "p": TRUTHS[1]})
    with pytest.raises(sureshot.Error, match="cannot multiply"):
        compiled.run({"x": floats(2, 3), "p": TRUTHS[0]})

    fixed = agree(
        model, {"x": floats(2, 3), "p": TRUTHS[1]}, build=lambda m: sureshot.compile(m, dims={"n": 3})
    )
    with pytest.raises(sureshot.Error, match="an arm that cannot run"):
        fixed.run({"x": floats(2, 3), "p": TRUTHS[0]})


def test_a_condition_decides_the_same_one_inside_its_arms():
    text = """
        g (float[n] x) => (float[n] y) {
            size = Size(x) is_long = Greater(size, two) is_short = Not(is_long)
            y = If(is_long) <
                then_branch = t () => (float[n] a) {
                    a = If(is_short) <then_branch = tt () => (float[n] b) { b = Frobnicate(x) },
                                      else_branch = te () => (float[n] c) { c = Neg(x) }> },
                else_branch = e () => (float[n] d) { d = Abs(x) }> }"""
    compiled = sureshot.compile(model_of(text))
    np.testing.assert_array_equal(compiled.run({"x": floats(3)})["y"], -floats(3))
    np.testing.assert_array_equal(compiled.run({"x": floats(2)})["y"], abs(floats(2)))
    assert "Frobnicate" in refusal(model_of(text.replace("Abs", "Frobnicate")))


@pytest.mark.parametrize("source", ["Identity(w)", "Transpose(w)", "Add(w, half)", "Identity(own)"])
def test_weights_that_both_arms_use_are_stored_once(source):
    text = f"""
        g (float[n, 128] x, bool p) => (float[?, 128] y) {{
            y = If(p) <
                then_branch = t () => (float[?, 128] a) {{ u = {source} a = MatMul(x, u) }},
                else_branch = e () => (float[?, 128] b) {{
                    v = {source} m = ReduceMax(x, axis0) b = MatMul(m, v) }}> }}"""
    weights = floats(128, 128) / 8
    model = model_of(text, w=weights)
    for arm in model.graph.node[0].attribute:
        arm.g.initializer.append(numpy_helper.from_array(weights, "own"))
    compiled = agree(model, *({"x": floats(5, 128), "p": p} for p in TRUTHS))
    assert compiled.info["weights_bytes"] < 1.5 * weights.nbytes


def squeezed(x, y):
    """`y = x.squeeze(1)`, as PyTorch exports it."""
    return f"""
        {y}_shape = Shape({x}) {y}_size = Gather({y}_shape, axis1) {y}_is_one = Equal({y}_size, axis1)
        {y} = If({y}_is_one) <then_branch = t () => ({y}_a) {{ {y}_a = Squeeze({x}, axis1) }},
                              else_branch = e () => ({y}_b) {{ {y}_b = Identity({x}) }}>"""


def test_arms_of_different_ranks_follow_the_rest_of_the_model():
    text = f"""
        g (float[2, m, n, 3] x, bool p) => (float[?, ?] y) {{
            y = If(p) <
                then_branch = t () => (float[?, ?] c) {{
                    {squeezed("x", "a")} {squeezed("a", "b")} c = Gemm(b, w) }},
                else_branch = e () => (float[?, ?] d) {{ d = Flatten(x) }}> }}"""
    feeds = {"x": floats(2, 1, 1, 3), "p": TRUTHS[0]}, {"x": floats(2, 4, 2, 3), "p": TRUTHS[1]}
    compiled = agree(model_of(text, w=floats(3, 4)), *feeds)
    with pytest.raises(sureshot.Error, match="compiled only for sizes at which its condition is true"):
        compiled.run({"x": floats(2, 4, 2, 3), "p": TRUTHS[0]})


def test_arms_of_different_ranks_follow_the_usual_sizes_if_both_would_do(cache):
    model = model_of(f"g (float[2, length, 3] x) => (y) {{ {squeezed('x', 'a')} y = Neg(a) }}")
    compiled = agree(model, {"x": floats(2, 5, 3)})
    with pytest.raises(sureshot.Error):
        compiled.run({"x": floats(2, 1, 3)})
    session = sureshot.InferenceSession(model.SerializeToString())
    assert session.run(None, {"x": floats(2, 1, 3)})[0].shape == (2, 3)


def test_arms_of_different_ranks_are_refused_on_a_condition_from_the_data():
    text = """
        g (float[6] x, bool p) => (y) {
            y = If(p) <then_branch = t () => (a) { a = Reshape(x, s) },
                       else_branch = e () => (b) { b = Neg(x) }> }"""
    assert "a tensor has one rank" in refusal(model_of(text, s=i64([2, 3])))
