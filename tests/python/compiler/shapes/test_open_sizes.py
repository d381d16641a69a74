"""Dimensions with no flag: one artifact takes every size that the model takes."""

import numpy as np
import onnxruntime
import pytest

import sureshot
from helpers.comparing import compare, message
from helpers.graphdef import Graph
from helpers.networks import encoder, text
from helpers.one_node import assert_same, f32, floats, i64, parse

LIMIT = 2**31 - 1


def shapes_of(model):
    return [each["shape"] for each in model.info["inputs"]]


def symbols_of(model, *keys):
    return {each["name"]: tuple(each[key] for key in keys) for each in model.info["symbols"]}


def count_taken(model, source, feeds):
    """Each feed gives what ONNX Runtime gives, or else both refuse it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    theirs = onnxruntime.InferenceSession(source.SerializeToString(), options)
    taken = 0
    for feed in feeds:
        try:
            expected = theirs.run(None, feed)
        except Exception:
            message(model.run, feed)
            continue
        for result, wanted in zip(model.run(feed).values(), expected, strict=True):
            assert_same(result, wanted, atol=3e-5)
        taken += 1
    return taken


def test_a_transformer_needs_no_flag(build):
    model = build(encoder())
    assert shapes_of(model) == [["batch", "seq", 32], ["batch", "seq"]]
    assert symbols_of(model, "usual") == {"batch": (1,), "seq": (128,)}
    for batch, seq in [(1, 1), (3, 37), (1, 100)]:
        compare(model, encoder(), text(batch, seq))


def test_axes_that_must_be_equal_are_tied_whatever_their_names():
    source = parse("g (float[?, k] a, float[n, ?] b, float[m, 1] c) => (y) { s = Add(a, b) y = Mul(s, c) }")
    assert shapes_of(sureshot.compile(source)) == [["n", "k"], ["n", "k"], ["n", 1]]


def test_open_axes_go_with_those_that_have_flags():
    source = parse("g (float[n, k, ?] a, float[m, j, ?] b) => (y) { y = Add(a, b) }")
    model = sureshot.compile(source, dims={"m": (1, 4), "b[2]": 3})
    assert shapes_of(model) == [["m", "k", 3], ["m", "k", 3]]
    assert symbols_of(model, "max") == {"m": (4,), "k": (LIMIT,)}
    compare(model, source, {"a": floats(2, 9, 3), "b": floats(2, 9, 3) + 1})


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("y = MatMul(x, w)", 6),
        ("r = Unsqueeze(x, last) y = Conv(r, k)", 6),
        ("y = Concat<axis = 0>(x, w)", 4),
        ("d = Concat<axis = 1>(x, x) y = MatMul(d, w)", 3),
        ("s = Shape<end = 1>(x) t = Concat<axis = 0>(s, large) y = Reshape(x, t)", 150_528),
    ],
)
def test_a_dimension_that_the_model_forces_is_inferred(body, size):
    source = parse(
        f"g (float[n, c] x) => (y) {{ {body} }}",
        w=floats(6, 4), k=floats(2, 6, 1), last=i64([2]), large=i64([3, 224, 224]),
    )  # fmt: skip
    model = sureshot.compile(source)
    assert shapes_of(model) == [["n", size]]
    compare(model, source, {"x": floats(2, size)})


def test_a_model_that_no_size_fits_is_refused():
    source = parse("g (float[n] x) => (y) { a = Add(x, u) b = Add(x, v) y = Concat<axis = 0>(a, b) }",
                   u=floats(3), v=floats(4))  # fmt: skip
    refusal = message(sureshot.compile, source)
    assert '[n] and [4] do not broadcast together; the nodes before it fit only where "n" is 3' in refusal
    source = parse("g (float[n] x) => (y) { d = Concat<axis = 0>(x, x) y = Add(d, u) }", u=floats(5))
    assert "[2 * n] and [5] do not broadcast" in message(sureshot.compile, source)


def test_a_cache_starts_empty_and_the_mask_follows_from_it(build):
    source = parse(
        """g (float[b, seq, 8] x, float[b, past, 8] cache, float[b, 1, total] bias) => (y, present) {
        present = Concat<axis = 1>(cache, x) keys = Transpose<perm = [0, 2, 1]>(present)
        s = MatMul(x, keys) m = Add(s, bias) p = Softmax(m) y = MatMul(p, present) }"""
    )
    model = build(source)
    for seq, past in [(5, 0), (1, 5), (3, 200)]:
        feed = {"x": floats(2, seq, 8), "cache": floats(2, past, 8), "bias": floats(2, 1, seq + past)}
        compare(model, source, feed)
    assert "equal to past + seq" in message(model.run, feed | {"bias": floats(2, 1, 4)})


def test_a_window_sets_the_least_and_a_table_the_most():
    source = parse(
        """g (float[1, 1, n] x) => (y) { s = Shape<start = 2>(x) p = Slice(table, zero, s) a = Add(x, p)
        b = Conv<strides = [2]>(a, k) y = Conv(b, k) }""",
        table=floats(50), zero=i64([0]), k=floats(1, 1, 3),
    )  # fmt: skip
    model = sureshot.compile(source)
    assert symbols_of(model, "min", "max") == {"n": (7, 50)}
    assert count_taken(model, source, ({"x": floats(1, 1, n)} for n in (2, 7, 8, 50, 51))) == 3


@pytest.mark.parametrize(
    ("halve", "step", "taken"),
    [
        ("MaxPool<kernel_shape = [2], strides = [2]>({})", 4, 4),
        ("Conv<pads = [1, 1], strides = [2]>({}, k)", 1, 8),
    ],
)
def test_a_pyramid_takes_just_the_sizes_that_fit(halve, step, taken):
    """Sizes that were rounded up fit in pairs, which no step describes."""
    top = "u = Resize(c, , twice) y = Concat<axis = 1>(u, x)" if step > 1 else "y = Neg(c)"
    source = parse(
        f"""g (float[1, 2, h] x) => (y) {{ a = {halve.format("x")} b = {halve.format("a")}
        r = Resize(b, , twice) c = Concat<axis = 1>(r, a) {top} }}""",
        k=floats(2, 2, 3), twice=f32([1, 1, 2]),
    )  # fmt: skip
    model = sureshot.compile(source)
    assert symbols_of(model, "step") == {"h": (step,)}
    assert count_taken(model, source, ({"x": floats(1, 2, h)} for h in range(4, 20))) == taken


def test_what_cannot_be_solved_is_checked_by_the_run():
    source = parse("g (float[a, b] x, float[c, d] z) => (y) { s = Shape(z) r = Reshape(x, s) y = Add(r, z) }")
    model = sureshot.compile(source)
    compare(model, source, {"x": floats(2, 6), "z": floats(4, 3)})
    assert 'node "r": cannot reshape' in message(model.run, {"x": floats(2, 6), "z": floats(4, 4)})


def test_a_first_row_broadcasts_even_where_there_may_be_none():
    source = parse(
        "g (float[n, 3] x) => (y) { first = Slice(x, zero, one) y = Sub(x, first) }",
        zero=i64([0]),
        one=i64([1]),
    )
    assert count_taken(sureshot.compile(source), source, ({"x": floats(n, 3)} for n in (0, 1, 5))) == 3


SAME_BY_INTEGERS = "e = Add(s, one) q = Div(e, two) m = Mul(q, two) d = Sub(m, s) total = Add(d, one)"
SAME_BY_FLOATS = """f = Cast<to = 1>(s) h = Div(f, real_two) c = Ceil(h) q = Cast<to = 7>(c) l = Sub(q, one)
    m = Mul(l, two) a = Add(m, three) d = Sub(a, s) total = Max(d, zero)"""


@pytest.mark.parametrize("total", [SAME_BY_INTEGERS, SAME_BY_FLOATS])
def test_padding_by_arithmetic_on_sizes_stays_a_formula(total):
    source = parse(
        f"""g (float[1, 2, height, width] x) => (y) {{ s = Shape<start = 2>(x) {total}
        before = Div(total, two) after = Sub(total, before) pads = Concat<axis = 0>(none, before, none, after)
        p = Pad(x, pads) y = Conv<strides = [2, 2]>(p, k) }}""",
        zero=i64(0), one=i64(1), two=i64(2), three=i64(3), real_two=f32(2), none=i64([0, 0]),
        k=floats(3, 2, 3, 3),
    )  # fmt: skip
    model = sureshot.compile(source)
    assert set(symbols_of(model)) == {"height", "width"}
    assert count_taken(model, source, ({"x": floats(1, 2, h, w)} for h, w in [(1, 2), (7, 8), (32, 33)])) == 3


@pytest.mark.parametrize(
    "body",
    [
        'y = Conv<auto_pad = "SAME_UPPER", strides = [2, 4]>(x, w)',
        'y = AveragePool<kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_LOWER">(x)',
        "y = MaxPool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1, pads = [0, 1, 0, 1]>(x)",
        "y = ConvTranspose<strides = [2, 3], pads = [2, 0, 2, 1]>(x, w)",
        'y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_UPPER">(x, w)',
        "p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)"
        " s = Shape(x) y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i, s)",
        "y = ArgMax<axis = 3>(x)",
        "y = Attention(x, x, x)",
        'y = Einsum<equation = "bcij,bckj->bik">(x, x)',
        "y = InstanceNormalization(x, scale, scale)",
    ],
)
def test_operators_along_open_sides(body):
    constants = {"w": floats(2, 2, 3, 3), "scale": floats(2)}
    source = parse(f"g (float[n, c, h, k] x) => (y) {{ {body} }}", opset=23, **constants)
    model = sureshot.compile(source, dims={"n": 1})
    for height, width in [(3, 2), (4, 17), (11, 40)]:
        compare(model, source, {"x": floats(1, 2, height, width)})


@pytest.mark.parametrize("pool", ["MaxPool<", "AveragePool<count_include_pad = 1, "])
def test_a_window_that_overhangs_needs_its_side_fixed(pool):
    source = parse(f"g (float[1, 2, n] x) => (y) {{ y = {pool}kernel_shape = [3], strides = [2]>(x) }}")
    assert "3 or more" in message(sureshot.compile(source).run, {"x": floats(1, 2, 2)})
    compare(sureshot.compile(source, dims={"n": 2}), source, {"x": floats(1, 2, 2)})


def test_linear_attention_takes_any_number_of_tokens():
    source = parse(
        """g (float[1, n, 6] x) => (y, state) {
        y, state = LinearAttention<q_num_heads = 2, kv_num_heads = 2,
                                   update_rule = "linear", scale = 1.0>(x, x, x) }""",
        opset=29,
    )
    model = sureshot.compile(source)
    for tokens in (0, 1, 20):
        heads = floats(1, tokens, 6).reshape(tokens, 2, 3)
        states = np.einsum("thk,thv->thkv", heads, heads)
        results = model.run({"x": floats(1, tokens, 6)})
        expected = np.einsum("thk,thkv->thv", heads, states.cumsum(0))
        assert_same(results["y"], expected.reshape(1, tokens, 6), atol=1e-4)
        assert_same(results["state"], states.sum(0)[None], atol=1e-4)


def test_a_transposed_convolution_to_a_given_size_takes_several_inputs():
    source = parse(
        "g (float[1, 2, n] x) => (y) { y = ConvTranspose<strides = [2], output_shape = [9]>(x, w) }",
        w=floats(2, 3, 3),
    )
    assert count_taken(sureshot.compile(source), source, ({"x": floats(1, 2, n)} for n in (4, 5, 6))) == 3


@pytest.mark.parametrize(
    ("signature", "body", "usual"),
    [
        ("float[n, 1, h, w]", "y = Conv(x, image)", {"n": 1, "h": 320, "w": 320}),
        (
            "float[h, w, 1]",
            "t = Transpose(x) u = Unsqueeze(t, zero) y = Conv(u, image)",
            {"h": 320, "w": 320},
        ),
        ("float[n, 1, samples]", "y = Conv<strides = [160]>(x, frame)", {"n": 1, "samples": 8192}),
    ],
)
def test_schedules_are_picked_for_sizes_that_suit_an_axis(signature, body, usual):
    source = parse(
        f"g ({signature} x) => (y) {{ {body} }}",
        image=floats(2, 1, 3, 3),
        frame=floats(2, 1, 400),
        zero=i64([0]),
    )
    assert {each["name"]: each["usual"] for each in sureshot.compile(source).info["symbols"]} == usual


def test_tensorflow_computes_open_sizes_in_32_bits():
    graph, w = Graph(), floats(1, 1, 2, 3)
    x = graph.placeholder("x", [-1, -1, -1, -1], np.float32)
    size = graph.add("Mul", graph.add("Shape", x), np.int32([1, 2, 2, 0]))
    size = graph.add("AddV2", size, np.int32([0, 0, 0, 2]))
    graph.add("Conv2DBackpropInput", size, w, x, strides=[1, 2, 2, 1], padding="SAME", name="y")
    model = sureshot.compile(graph)
    assert shapes_of(model) == [["x:0[0]", "x:0[1]", "x:0[2]", 3]]
    for shape in [(1, 1, 1, 3), (2, 5, 8, 3)]:
        expected = np.zeros((shape[0], 2 * shape[1], 2 * shape[2], 2), np.float32)
        expected[:, ::2, ::2] = floats(*shape) @ w[0, 0].T
        assert_same(model.run({"x": floats(*shape)})["y:0"], expected, atol=1e-5)


def test_integer_arithmetic_on_open_sizes_is_exact_far_past_any_tensors_size():
    source = parse(
        """g (uint8[n] x) => (int64 capped, int64[n] hashed) {
            n = Size(x)
            scaled = Mul(n, fraction) part = Div(scaled, unit) capped = Min(part, cap)
            i = Range(zero, n, one)
            spread = Mul(i, multiplier) high = Div(spread, divisor) hashed = Mod(high, modulus)
        }""",
        fraction=i64(3006477107),
        unit=i64(2**32),
        cap=i64(100_000),
        zero=i64(0),
        one=i64(1),
        multiplier=i64(2**39 + 1),
        divisor=i64(2**40),
        modulus=i64(2**17),
    )
    feeds = [{"x": np.zeros(n, np.uint8)} for n in (5, 300_000)]
    assert count_taken(sureshot.compile(source), source, feeds) == 2
