"""A name says which axes `--dim` sets. Two sizes are equal only where an operator needs it."""

import numpy as np
import onnx
import pytest

import sureshot
import sureshot.backend
from helpers.cli import command, verify
from helpers.comparing import agree, both, compare, message
from helpers.one_node import assert_same, floats, i64, parse

pytestmark = pytest.mark.usefixtures("cache")


def scores():
    return parse(
        """g (float[batch, seq, 8] a, float[batch, seq, 8] b) => (y) {
        t = Transpose<perm = [0, 2, 1]>(b) y = MatMul(a, t) }"""
    )


def texts(a, b, batch=1):
    return {"a": floats(batch, a, 8), "b": floats(batch, b, 8)}


def convolution(name):
    model = parse(
        "g (float[n, 3, h, w] x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, k) }", k=floats(4, 3, 3, 3)
    )
    for axis in (0, 2, 3):
        dim = model.graph.input[0].type.tensor_type.shape.dim[axis]
        setattr(dim, "dim_param" if isinstance(name, str) else "dim_value", name)
    return model


def shapes_of(model):
    return [each["shape"] for each in model.info["inputs"]]


@pytest.mark.parametrize("name", ["None", "-1", "?", -1])
def test_one_word_for_every_open_dimension(name, compiles):
    source, feed = convolution(name), {"x": floats(2, 3, 12, 20)}
    ours, theirs = both(source)
    assert ours.get_inputs()[0].shape == theirs.get_inputs()[0].shape
    agree(ours, theirs, feed)
    assert len(compiles) == 1

    compare(sureshot.compile(source), source, feed)
    compare(sureshot.compile(source, shapes={"x": (2, 3, 12, 20)}), source, feed)
    compare(sureshot.compile(source, shapes={"x": ((1, 2), 3, (4, 32), (4, 32))}), source, feed)
    assert_same(sureshot.backend.run_model(source, feed)[0], theirs.run(None, feed)[0], atol=1e-5)
    if isinstance(name, str):
        compare(sureshot.compile(source, dims={name: (1, 20)}), source, feed)
        assert shapes_of(sureshot.compile(source, dims={name: 5})) == [[5, 3, 5, 5]]
        agree(*both(source, dims={name: (1, 20)}), feed)


def test_one_name_for_two_lengths(build):
    compare(build(scores(), shapes={"a": (1, 3, 8), "b": (1, 7, 8)}), scores(), texts(3, 7))
    model = build(scores(), dims={"batch": (1, 2), "seq": (1, 64)})
    assert shapes_of(model) == [["batch", "seq", 8], ["batch", "seq#2", 8]]
    for feed in (texts(3, 7), texts(64, 1, batch=2), texts(5, 5)):
        compare(model, scores(), feed)
    assert 'the dimension "seq" is 1..64; compile with --dim seq=1..65' in message(model.run, texts(1, 65))
    assert 'disagree on the dimension "batch"' in message(model.run, {**texts(3, 7), "b": floats(2, 7, 8)})


def test_a_session_lets_them_differ_and_compiles_nothing_for_a_wrong_call(compiles):
    ours, theirs = both(scores())
    agree(ours, theirs, texts(3, 7))
    with pytest.raises(sureshot.Error, match="MatMul"):
        ours.run(None, {"a": floats(2, 3, 8), "b": floats(3, 7, 8)})
    assert len(compiles) == 1
    agree(ours, theirs, texts(3, 700))
    agree(ours, theirs, texts(4, 701))
    assert len(compiles) == 1
    agree(ours, theirs, {"a": floats(1, 3, 8), "b": floats(3, 7, 8)})


def test_shapes_that_disagree_leave_a_third_input_open():
    source = parse("g (float[n] a, float[n] b, float[n] c) => (y) { y = Concat<axis = 0>(a, b, c) }")
    assert shapes_of(sureshot.compile(source, shapes={"a": (2,), "b": (3,)})) == [[2], [3], ["n"]]
    assert shapes_of(sureshot.compile(source, shapes={"a": (2,), "b": (2,)})) == [[2], [2], [2]]


@pytest.mark.parametrize(
    "body",
    [
        "y = Add(a, b)",
        "s = Shape(a) y = Reshape(b, s)",
        "n = Shape<end = 1>(a) s = Concat<axis = 0>(n, rest) r = Reshape(b, s) y = Add(a, r)",
    ],
)
def test_sizes_that_an_operator_needs_equal_are_one_dimension(body):
    source = parse(f"g (float[m, n] a, float[m, n] b) => (y) {{ {body} }}", rest=i64([-1]))
    model = sureshot.compile(source, dims={"m": (1, 4), "n": (1, 9)})
    assert shapes_of(model) == [["m", "n"], ["m", "n"]]
    compare(model, source, {"a": floats(3, 5), "b": floats(3, 5) + 1})


def test_namesakes_that_the_model_only_compares_may_differ():
    source = parse(
        """g (float[m, n] a, float[m, n] b) => (y) {
        s = Shape(a) t = Shape(b) e = Equal(s, t) c = ReduceMin<keepdims = 0>(e)
        y = If(c) <then_branch = p () => (u) { u = Neg(a) }, else_branch = q () => (v) { v = Neg(b) }> }"""
    )
    model = sureshot.compile(source, dims={"m": (1, 4), "n": (1, 9)})
    for rows in (3, 4):
        compare(model, source, {"a": floats(3, 5), "b": floats(rows, 5) + 1})


def test_namesakes_are_tied_where_a_node_needs_their_difference_fixed():
    source = parse(
        """g (float[n, 3] a, float[n] b) => (y) {
        s = Shape<end = 1>(a) t = Shape(b) d = Sub(s, t) y = ReduceSum(a, d) }"""
    )
    model = sureshot.compile(source)
    assert shapes_of(model) == [["n", 3], ["n"]]
    compare(model, source, {"a": floats(4, 3), "b": floats(4)})


def test_namesakes_that_are_joined_and_split_by_values_may_differ():
    source = parse(
        """g (float[n] a, float[n] b, int64[2] sizes) => (y, z) {
        c = Concat<axis = 0>(a, b) y, z = Split(c, sizes) }"""
    )
    compare(sureshot.compile(source), source, {"a": floats(3), "b": floats(5), "sizes": i64([2, 6])})


def test_a_side_that_layers_narrow_is_still_one_dimension():
    source = parse(
        """g (float[1, 1, h] x, float[1, 1, h] mask) => (y) {
        p = MaxPool<kernel_shape = [4], strides = [4]>(x) u = ConvTranspose<strides = [4]>(p, k)
        m = Mul(u, mask) y = Add(m, x) }""",
        k=floats(1, 1, 4),
    )
    symbols = sureshot.compile(source, dims={"h": (4, 64)}).info["symbols"]
    assert [(each["name"], each["step"]) for each in symbols] == [("h", 4)]


def decoder(layers, batch="batch"):
    """Its mask is named as the new tokens are, though it covers the cache too."""
    caches = "".join(f", float[{batch}, past, 8] cache{i}" for i in range(layers))
    body = "".join(
        f"""k{i} = Concat<axis = 1>(cache{i}, x{i}) t{i} = Transpose<perm = [0, 2, 1]>(k{i})
        s{i} = MatMul(x{i}, t{i}) m{i} = Add(s{i}, wide) p{i} = Softmax(m{i})
        x{i + 1} = MatMul(p{i}, k{i}) """
        for i in range(layers)
    )
    return parse(
        f"""g (float[batch, seq, 8] x0, float[batch, seq] mask{caches}) => (x{layers}) {{
        n = Shape<end = 1>(x0) s = Concat<axis = 0>(n, rest) wide = Reshape(mask, s) {body} }}""",
        rest=i64([1, -1]),
    )


@pytest.mark.parametrize("batch", ["batch", "rows"])
def test_a_decoder_whose_mask_is_misnamed(batch, tmp_path):
    source = decoder(4, batch)
    model = sureshot.compile(source, dims={"batch": (1, 2), batch: (1, 2), "seq": (1, 40), "past": (0, 30)})
    assert {each["name"] for each in model.info["symbols"]} == {"batch", batch, "seq", "seq#2", "past"}
    feed = {"x0": floats(2, 3, 8), "mask": floats(2, 8)} | {
        f"cache{i}": floats(2, 5, 8) + i for i in range(4)
    }
    compare(model, source, feed)
    assert "equal to past + seq" in message(model.run, feed | {"mask": floats(2, 3)})
    model.save(tmp_path / "m.sshot")
    command("bench", tmp_path / "m.sshot", "--dim", "seq=3", "--dim", "past=5")


def test_a_name_that_looks_like_one_of_ours_stays_its_own():
    source = parse("g (float[n, n, m] x) => (y) { y = Neg(x) }")
    source.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "n#2"
    model = sureshot.compile(source, dims={"n": (1, 4), "n#2": (1, 9)})
    assert shapes_of(model) == [["n", "n#3", "n#2"]]
    compare(model, source, {"x": floats(2, 3, 9)})


def test_the_commands_take_the_files_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(scores(), "m.onnx")
    np.savez("in.npz", **texts(3, 7))
    flags = ["--dim", "batch=1", "--dim", "seq=1..64"]
    verify("m.onnx", *flags, "--inputs", "in.npz")
    verify("m.onnx", "--shape", "a=1x3x8", "--shape", "b=1x7x8")
    command("compile", "m.onnx", *flags)
    assert '"seq#2" 1..64' in command("inspect", "m.sshot").stdout
    command("bench", "m.sshot", "--dim", "seq=9", "--dim", "seq#2=5")
    assert "1..64, not 65" in command("bench", "m.sshot", "--dim", "seq#2=65", status=1).stderr
