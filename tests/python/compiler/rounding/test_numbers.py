"""Elementary functions over their whole range, and the 16-bit floats."""

import math

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto

import sureshot
from helpers.cli import command
from helpers.one_node import floats, one_node, parse, run

BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
HALVES = [(np.dtype(np.float16), TensorProto.FLOAT16), (BFLOAT16, TensorProto.BFLOAT16)]
FUNCTIONS = {
    **{"Sin": np.sin, "Cos": np.cos, "Tan": np.tan, "Asin": np.arcsin, "Acos": np.arccos, "Atan": np.arctan},
    **{"Sinh": np.sinh, "Cosh": np.cosh, "Asinh": np.arcsinh, "Acosh": np.arccosh, "Atanh": np.arctanh},
    **{"Exp": np.exp, "Log": np.log, "Tanh": np.tanh, "Erf": np.vectorize(math.erf)},
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(0, x),
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def everywhere(dtype):
    sizes = np.concatenate(
        [np.geomspace(1e-30, 3e38, 4000), np.linspace(0, 12, 4001), [88.5, 709, 710.3, np.inf, np.nan]]
    )
    return np.concatenate([sizes, -sizes]).astype(dtype)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 2e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize("op", FUNCTIONS)
def test_elementary_functions(op, dtype, rtol):
    x = everywhere(dtype)
    expected = FUNCTIONS[op](x.astype(np.float64)).astype(dtype)
    if op == "Tan" and dtype == np.float64:  # at its poles it magnifies the last bit of the angle
        x, expected = x[abs(expected) < 100], expected[abs(expected) < 100]
    periodic = op in ("Sin", "Cos", "Tan")
    assert_allclose(run(op, [x]), expected, rtol=rtol, atol=5e-15 if periodic else 2 * np.finfo(dtype).tiny)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fmod_is_exact(dtype):
    random = np.random.default_rng(0)
    exponent = np.finfo(dtype).maxexp - 30
    x, y = np.ldexp(
        random.standard_normal((2, 20_000)), random.integers(-exponent + 40, exponent, (2, 20_000))
    ).astype(dtype)
    x[:6], y[:6] = [1, np.inf, 5, np.nan, -6, 0.3], [0, 2, -np.inf, 1, 3, 0.1]
    assert_array_equal(run("Mod", [x, y], fmod=1), np.fmod(x, y))


def test_an_integer_to_a_float_power_is_whole():
    x = np.arange(1, 200)
    assert_array_equal(run("Pow", [x, np.full(199, 3, np.float32)]), x**3)


@pytest.mark.parametrize(("half", "number"), HALVES)
def test_every_half_widens_and_every_tie_rounds_to_even(half, number):
    patterns = np.arange(2**16, dtype=np.uint16).view(half)
    assert_array_equal(run("Cast", [patterns], to=TensorProto.FLOAT), patterns.astype(np.float32))

    finite = np.unique(patterns[np.isfinite(patterns)].astype(np.float64))
    ties = ((finite[1:] + finite[:-1]) / 2).astype(np.float32)
    x = np.concatenate(
        [ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), everywhere(np.float32)]
    )
    for operands in ([[x], []], [[], [x]]):
        assert_array_equal(
            run("Cast", *operands, to=number).astype(np.float32), x.astype(half).astype(np.float32)
        )


def test_a_double_is_rounded_to_half_once():
    x = np.array(
        [1 + 2.0**-11 + 2.0**-40, 1 + 3 * 2.0**-11 - 2.0**-40, 65519.999999999, 1e300, 2.0**-25 + 2.0**-70]
    )
    assert_array_equal(run("Cast", [x], to=TensorProto.FLOAT16), x.astype(np.float16))


@pytest.mark.parametrize("half", [half for half, _ in HALVES])
def test_sums_are_not_kept_in_half(half):
    ones = np.ones((1, 8192), half)
    assert run("ReduceSum", [ones]).astype(float).item() == 8192
    assert_array_equal(run("MatMul", [ones], [np.ones((8192, 2), half)]).astype(float), [[8192, 8192]])
    assert run("CumSum", [ones], [np.array(1)]).astype(float)[0, -1] == 8192


@pytest.mark.parametrize("half", [half for half, _ in HALVES])
def test_half_weights_keep_their_values_and_the_result_its_type(half):
    x, w = floats(3, 100).astype(half), floats(70, 100).astype(half)
    y = run("Gemm", [x], [w], transB=1)
    assert y.dtype == half
    assert_allclose(y.astype(float), x.astype(float) @ w.astype(float).T, rtol=2**-8, atol=1e-5)


def test_a_cut_inside_a_half_model_gives_half():
    model = parse(
        "g (float16[2] x) => (y) { a = Relu(x) b = CastLike(one, a) y = Add(a, b) }", one=np.ones(1)
    )
    results = sureshot.compile(model, outputs=["a", "b"]).run({"x": np.ones(2, np.float16)})
    assert [value.dtype for value in results.values()] == [np.float16] * 2


@pytest.mark.parametrize("half", [half for half, _ in HALVES])
def test_the_command_reads_and_writes_halves(half, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, feed = one_node("Neg", [floats(5).astype(half)])
    onnx.save(model, "model.onnx")
    np.savez("in.npz", **feed)
    np.savez("expected.npz", y0=-feed["x0"])
    command("compile", "model.onnx")
    command("run", "model.sshot", "--inputs", "in.npz", "-o", "out.npz", "--expect", "expected.npz")
    assert np.load("out.npz")["y0"].tobytes() == (-feed["x0"]).tobytes()
