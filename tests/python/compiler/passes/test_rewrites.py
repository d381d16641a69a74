"""Rewrites that only look safe, each against ONNX Runtime with its own optimisations off."""

import numpy as np
import pytest

from helpers.one_node import check_model, floats, i64, parse

NORM = "scale, shift, shift, variance"
GRAPHS = {
    "zero padding before MaxPool": """(y) {
        a = Abs(x) n = Neg(a) p = Pad(n, pads) y = MaxPool<kernel_shape = [3, 3]>(p) }""",
    "a shift before a padded convolution": f"""(y) {{
        s = BatchNormalization(x, {NORM}) y = Conv<pads = [1, 1, 1, 1]>(s, w) }}""",
    "a shift after explicit padding": f"""(y) {{
        p = Pad(x, pads) s = BatchNormalization(p, {NORM}) y = Conv(s, w) }}""",
    "a norm after ConvTranspose": f"(y) {{ c = ConvTranspose(x, w) y = BatchNormalization(c, {NORM}) }}",
    "a norm after a strided ConvTranspose": f"""(y) {{
        c = ConvTranspose<strides = [3, 3]>(x, w) y = BatchNormalization(c, {NORM}) }}""",
    "a norm after a ReLU": f"(y) {{ c = Conv(x, w) r = Relu(c) y = BatchNormalization(r, {NORM}) }}",
    "weights with a second reader": f"""(y, z, w) {{
        c = Conv<pads = [1, 1, 1, 1]>(x, w) y = BatchNormalization(c, {NORM}) z = Conv(y, w) }}""",
    "a result with a second reader": f"(y, c) {{ c = Conv(x, w) y = BatchNormalization(c, {NORM}) }}",
    "merged products of which one has a second reader": """(y, a) {
        a = Conv(x, w, shift) b = Conv(x, v, scale) r = Relu(a) s = Relu(b) y = Mul(r, s) }""",
    "products of one weight that depend on each other": """(y) {
        p = GlobalMaxPool(x) a = Conv<pads = [1, 1, 1, 1]>(p, w) y = Conv<pads = [1, 1, 1, 1]>(a, w) }""",
    "a view that outlives its value's other readers": """(y, t) {
        a = Exp(x) t = Transpose(a) b = Neg(a) c = Conv(b, w) y = Relu(c) }""",
    "an update of an input that is also an output": "(y, x) { y = ScatterND(x, place, shift) }",
    "a part of two concatenations": """(y, z) {
        a = Tanh(x) b = Neg(a) y = Concat<axis = 1>(a, b, a) z = Concat<axis = 2>(b, a, x) }""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_rewrite(name):
    weights = {
        "w": floats(4, 4, 3, 3),
        "v": -floats(4, 4, 3, 3)[::-1],
        "scale": floats(4),
        "shift": floats(4)[::-1] + 1,
        "variance": abs(floats(4)) + 1,
    }
    model = parse(
        f"g (float[1, 4, 7, 4] x) => {GRAPHS[name]}",
        **weights,
        pads=i64([0, 0, 1, 1] * 2),
        place=i64([0, 1, 2]),
    )
    x = floats(1, 4, 7, 4)
    check_model(model, {"x": x}, atol=1e-4)
    np.testing.assert_array_equal(x, floats(1, 4, 7, 4))
