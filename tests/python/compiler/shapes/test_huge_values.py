"""A value that sets a size past a limit gets an error from the run, and the next run is fine."""

import pytest

import sureshot
from helpers.control import agree, model_of
from helpers.one_node import f32, floats, i64

#: `n` is a scalar and `ns` a list of it; `x` is [4, 3].
SIZED = {
    "Range": "y = Range(zero, n, one)",
    "Range of floats": "top = Cast <to = 1> (n) y = Range(nought, top, half)",
    "ConstantOfShape": "s = Concat <axis = 0> (ns, ns) y = ConstantOfShape(s)",
    "Expand": "s = Concat <axis = 0> (ns, ns, axis1, axis1) y = Expand(x, s)",
    "Tile": "s = Concat <axis = 0> (ns, ns) y = Tile(x, s)",
    "Pad": "s = Concat <axis = 0> (ns, ns, ns, ns) y = Pad(x, s)",
    "Reshape": "s = Concat <axis = 0> (ns, rest) y = Reshape(x, s)",
    "Resize": "s = Concat <axis = 0> (ns, ns) y = Resize(x, , , s)",
    "TopK": "y, at = TopK(x, ns)",
    "OneHot": "many = Expand(zero, ns) y = OneHot(many, n, off_on)",
    "a product": "s = Concat <axis = 0> (ns, ns, ns) c = ConstantOfShape(s) y = MatMul(c, c)",
    "a loop's rows": """s = Concat <axis = 0> (ns, ns)
        y = Loop(n, yes) <body = b (int64 i, bool go) => (bool more, float[?, ?] row) {
            more = Identity(go) row = ConstantOfShape(s) }>""",
}


@pytest.mark.parametrize("name", SIZED)
def test_a_value_past_the_limits(build, name):
    text = f"g (float[4, 3] x, int64 n) => (y) {{ ns = Unsqueeze(n, axis0) {SIZED[name]} }}"
    source = model_of(text, rest=i64([-1]), off_on=f32([0, 1]))
    small = {"x": floats(4, 3), "n": i64(2)}
    model = agree(source, small, build=build)
    fits_once = [] if "Range" in name else [2**20, 2**31 - 1]  # but not in two axes
    for n in (*fits_once, 2**31, 2**32 + 2, 2**62, 2**63 - 1):
        with pytest.raises((sureshot.Error, MemoryError)):
            model.run(small | {"n": i64(n)})
    agree(source, small, build=lambda _: model)
