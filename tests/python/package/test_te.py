"""Operators of the user's own."""

import math
from functools import partial

import numpy as np
import pytest

import sureshot
from helpers.cuda import needs_nvrtc
from helpers.one_node import assert_same, floats, parse
from sureshot import te
from sureshot.te._program import Program

close = partial(assert_same, atol=2e-5)


@pytest.fixture
def run(build):
    """On the CPU and on emulated CUDA. `define` takes a placeholder for each array."""

    def define_and_run(define, *arrays):
        inputs = [te.placeholder(x.shape, x.dtype, f"x{i}") for i, x in enumerate(arrays)]
        model = build(Program(inputs, define(*inputs)))
        (result,) = model.run({f"x{i}": x for i, x in enumerate(arrays)}).values()
        return result

    return define_and_run


def matmul(a, b):
    k = te.reduce_axis((0, a.shape[1]))
    return te.compute((a.shape[0], b.shape[1]), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="y")


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_matmul_is_the_built_in_kernel(is_constant):
    x, w = te.placeholder((70, 96), name="x"), te.placeholder((96, 50), name="w")
    if is_constant:
        ours = te.kernels([x], matmul(x, te.constant(floats(96, 50))))
        model = parse("g (float[70, 96] x) => (y) { y = MatMul(x, w) }", w=floats(96, 50))
    else:
        ours = te.kernels([x, w], matmul(x, w))
        model = parse("g (float[70, 96] x, float[96, 50] w) => (y) { y = MatMul(x, w) }")
    assert ours == sureshot.tuner.kernels(model)


def test_products_and_reductions_within_expressions(run):
    close(run(matmul, floats(7, 19), floats(19, 33)), floats(7, 19) @ floats(19, 33))

    def softmax(x):
        k = te.reduce_axis((0, 37))
        peak = te.compute(5, lambda i: te.max(x[i, k], axis=k))
        return te.compute(
            x.shape, lambda i, j: te.exp(x[i, j] - peak[i]) / te.sum(te.exp(x[i, k] - peak[i]), k)
        )

    e = np.exp(floats(5, 37))
    close(run(softmax, floats(5, 37)), e / e.sum(1, keepdims=True))


def test_axes_that_start_elsewhere_nest_and_have_conditions(run):
    def define(x):
        a, b = te.reduce_axis((2, 6)), te.reduce_axis((-1, 3))
        return te.compute(3, lambda i: te.sum(te.min(x[i, a + b] * a, b, where=a + b < 7), axis=a))

    x = floats(3, 7)
    expected = [sum(min(row[a + b] * a for b in range(-1, 3) if a + b < 7) for a in range(2, 6)) for row in x]
    close(run(define, x), np.float32(expected))


def padded_convolution(x, w):
    def pad(i, j, c):
        return te.if_then_else(te.all(i >= 1, i < 10, j >= 1, j <= 9), x[i - 1, j - 1, c], 0)

    padded = te.compute((11, 11, 4), pad)
    r, s, c = (te.reduce_axis((0, n)) for n in (3, 3, 4))
    return te.compute((9, 9, 6), lambda i, j, o: te.sum(padded[i + r, j + s, c] * w[r, s, c, o], [r, s, c]))


def test_padding_is_proved_safe(run):
    x, w = floats(9, 9, 4), floats(3, 3, 4, 6)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
    close(run(padded_convolution, x, w), np.einsum("ijcrs,rsco->ijo", windows, w))
    inputs = [te.placeholder(x.shape), te.placeholder(w.shape)]
    assert "checked" not in str(
        [each.description for each in te.kernels(inputs, padded_convolution(*inputs))]
    )


@pytest.mark.parametrize(
    "element",
    [
        lambda x, ids, i: x[i + 1],
        lambda x, ids, i: x[-1],
        lambda x, ids, i: x[ids[i]],
        lambda x, ids, i: te.if_then_else(i < 3, 0, x[i - 4]),
        lambda x, ids, i: te.if_then_else((i < 3) | (i > 5), x[i + 5], 0),
    ],
)
def test_an_index_out_of_range_is_an_error(run, element):
    with pytest.raises(sureshot.Error, match=r'out of range.*"shifted"'):
        run(
            lambda x, ids: te.compute(8, partial(element, x, ids), "shifted"),
            floats(8),
            np.int32([1 << 30] * 8),
        )


def test_a_guard_may_depend_on_the_data(run):
    def define(x, ids):
        return te.compute(20, lambda i: te.if_then_else((ids[i] >= 0) & (ids[i] < 8), x[ids[i]], -1))

    ids = np.arange(-6, 14, dtype=np.int32)
    close(run(define, floats(8), ids), np.where((ids >= 0) & (ids < 8), floats(8)[ids % 8], np.float32(-1)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_maths(dtype):
    x = np.linspace(0.05, 0.95, 19).astype(dtype)
    names = "exp log log1p sqrt sin cos tan asin acos atan sinh cosh tanh abs floor ceil round"
    cases = {name: (getattr(te, name), getattr(np, name)(x)) for name in names.split()}
    cases |= {
        "erf": (te.erf, np.array([math.erf(each) for each in x], dtype)),
        "sigmoid": (te.sigmoid, 1 / (1 + np.exp(-x))),
        "rsqrt": (te.rsqrt, x**-0.5),
        "powers": (lambda v: (-v) ** 3 + 2**v + te.power(v, 1.3), (-x) ** 3 + 2**x + x**1.3),
        "clip": (lambda v: te.min(te.max(v, 0.3), np.float32(0.5)), x.clip(0.3, 0.5)),
        "choice": (
            lambda v: te.if_then_else(te.any(v < 0.22, ~(v <= 0.72)), 1 - v, 2),
            np.where((x < 0.22) | (x > 0.72), 1 - x, 2),
        ),
    }
    a = te.placeholder(19, dtype, "x")
    outputs = [te.compute(19, lambda i, f=f: f(a[i]), name) for name, (f, _) in cases.items()]
    for name, result in te.build([a], outputs).run({"x": x}).items():
        close(result, cases[name][1])


def test_integers_follow_python(run):
    x = np.arange(-9, 9, dtype=np.int32)
    assert_same(run(lambda a: te.compute(18, lambda i: a[i] // 4 * 10 + a[i] % -4), x), x // 4 * 10 + x % -4)
    assert_same(
        run(lambda a: te.compute(18, lambda i: (a[i] != 3) * 0.5 + i), x),
        np.float32((x != 3) * 0.5 + np.arange(18)),
    )


def test_names_are_made_distinct_and_a_tensor_may_be_a_scalar():
    a, b, k = te.placeholder(4), te.placeholder(()), te.reduce_axis((0, 4))
    model = te.build([a, b], [te.compute((), lambda: te.sum(a[k], k) * b()), a])
    results = model.run({"placeholder": floats(4), "placeholder_1": np.float32(2)})
    close(results["compute"], np.asarray(2 * floats(4).sum()))
    close(results["placeholder"], floats(4))


def test_schedules_are_listed_forced_and_printed():
    a, b = te.placeholder((64, 48), name="a"), te.placeholder((48, 80), name="b")
    (kernel,) = te.kernels([a, b], y := matmul(a, b))
    listed = te.schedules(kernel, 5)
    assert len({schedule for schedule, _ in listed}) == 5
    assert all(us > 0 for _, us in listed)
    assert te.build([a, b], y).info["kernels"][0]["schedule"]["knobs"] == listed[0][0].knobs

    (odd,) = kernel.space.sample(1)
    model = te.build([a, b], y, schedules={kernel: odd})
    assert model.info["kernels"][0]["schedule"]["knobs"] == odd.knobs
    close(model.run({"a": floats(64, 48), "b": floats(48, 80)})["y"], floats(64, 48) @ floats(48, 80))
    assert te.lower(kernel, odd) != te.lower(kernel)
    assert "fmla" in te.lower(kernel.for_target("aarch64"), form="assembly")
    with pytest.raises(sureshot.Error, match='"loops" and "assembly"'):
        te.lower(kernel, form="cuda")
    with pytest.raises(sureshot.Error, match="each key"):
        te.build([a], te.compute(4, lambda i: a[i, i]), schedules={kernel: odd})


@needs_nvrtc
def test_cuda_is_printed():
    a = te.placeholder((64, 64))
    assert "threadIdx.x" in te.lower(te.kernels([a], matmul(a, a), "cuda:sm_90")[0], form="cuda")


A, K = te.placeholder((4, 4), name="A"), te.reduce_axis((0, 4), "k")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: te.compute(4, lambda i: A[i]), "takes 2 integer indices"),
        (lambda: te.compute(4, lambda i: A[i, 0.5]), "takes 2 integer indices"),
        (lambda: te.compute(4, lambda i, j: A[i, j]), "must take 1 indices"),
        (lambda: te.compute(4, lambda i: A[i, K]), 'uses "k"'),
        (lambda: te.compute(4, lambda i: te.sum(A[i, i], i)), "axes from te.reduce_axis"),
        (lambda: te.compute(4, lambda i: max(A[i, i], 0)), "no value yet"),
        (lambda: te.compute(4, lambda i: A), "index a tensor"),
        (lambda: te.compute(4, lambda i: i / 2), "// and % take integers"),
        (lambda: te.compute(4, lambda i: i.astype("uint8") + 300), "not a value of uint8"),
        (lambda: te.compute(4, lambda i: te.if_then_else(i, 1, 2)), "expected a condition"),
        (lambda: te.placeholder((-1, 2)), "a shape is"),
        (lambda: te.placeholder(2, "complex64"), "not 'complex64'"),
        (lambda: te.build([], te.compute(4, lambda i: A[i, i])), '"A" is used'),
        (lambda: te.build([A], []), "one or more"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(sureshot.Error, match=words):
        mistake()
