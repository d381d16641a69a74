"""Model-local functions, branches and loops."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sureshot
from helpers.control import refusal
from helpers.one_node import check_model, floats, i64, parse

X = {"x": floats(4, 3)}
LOCAL = '<domain: "local", opset_import: ["": {opset}, "local": 1]>'


def test_functions_nest_and_pass_attributes_on():
    head = LOCAL.format(opset=21)
    text = f"""
        g (float[4, 3] x) => (float[4, 3] y, float[4, 3] z) {{
            y = local.Twice<slope = 0.5>(x) z = local.Twice(x) }}
        {head} Twice<slope: float = 0.25>(x) => (y) {{
            a = local.Leak<rate: float = @slope>(x) y = local.Leak(a) }}
        {head} Leak<rate>(x, most) => (y) {{ a = LeakyRelu<alpha: float = @rate>(x) y = Clip(a, , most) }}"""
    results = sureshot.compile(parse(text)).run(X)
    for name, slope in (("y", 0.5), ("z", 0.25)):
        np.testing.assert_allclose(
            results[name], np.where(X["x"] < 0, X["x"] * slope * 0.01, X["x"]), rtol=1e-6
        )


def test_a_function_has_an_opset_of_its_own():
    text = f"""
        g (float[2, 2, 3] x) => (y) {{ y = local.Old(x) }}
        {LOCAL.format(opset=11)} Old(x) => (y) {{ y = Softmax(x) }}"""
    np.testing.assert_allclose(
        sureshot.compile(parse(text)).run({"x": floats(2, 2, 3)})["y"].sum((1, 2)), 1, rtol=1e-6
    )


def test_a_recursive_function_is_refused():
    text = f"""
        g (float[3] x) => (y) {{ y = local.F(x) }}
        {LOCAL.format(opset=21)} F(x) => (y) {{ y = local.F(x) }}"""
    assert "deep" in refusal(parse(text))


BRANCH = """
    g (float[4, 3] x) => (float[4, 3] y) {
        size = Size(x)
        is_large = Greater(size, limit)
        y = If(is_large) <
            then_branch = large () => (float[4, 3] a) { a = Frobnicate(later) },
            else_branch = small () => (float[4, 3] b) { b = Add(later, x) }>
        later = Neg(x)
    }"""


def test_only_the_branch_that_is_taken_is_read():
    assert_array_equal(sureshot.compile(parse(BRANCH, limit=i64(100))).run(X)["y"], np.zeros((4, 3)))
    assert "Frobnicate" in refusal(parse(BRANCH, limit=i64(1)))


LOOP = """
    g (float[4, 3] x) => (float[4, 3] y, float[?, 4, 3] all) {
        y, all = Loop(most, yes, x) <body = step (int64 i, bool go, float[4, 3] h)
                => (bool more, float[4, 3] next, float[4, 3] shown) {
            more = Less(i, last)
            product = MatMul(h, w)
            next = Tanh(product)
            shown = Add(next, x)
        }>
    }"""


@pytest.mark.parametrize(("most", "last"), [(3, 9), (9, 2), (1, 0), (0, 5)])
def test_a_loop_ends_by_its_count_or_its_condition(most, last):
    check_model(parse(LOOP, most=i64(most), last=i64(last), yes=np.array(True), w=floats(3, 3)), X)


def test_a_loop_stores_its_weights_and_compiles_its_kernels_once():
    def info(trips):
        return sureshot.compile(
            parse(LOOP, most=i64(trips), last=i64(999), yes=np.array(True), w=floats(3, 3))
        ).info

    assert info(200)["weights_bytes"] == info(4)["weights_bytes"]
    assert len({kernel["entry"] for kernel in info(200)["kernels"]}) <= 4


def test_scan_along_any_axis_in_either_direction():
    text = """
        g (float[4, 3] x) => (float[4] total, float[4, 3] sums) {
            total, sums = Scan(zeros, x) <num_scan_inputs = 1,
                scan_input_axes = [1], scan_input_directions = [1],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = step (float[4] sum, float[4] item) => (float[4] next, float[4] shown) {
                    next = Add(sum, item) shown = Neg(next) }>
        }"""
    check_model(parse(text, zeros=np.zeros(4, np.float32)), X)
