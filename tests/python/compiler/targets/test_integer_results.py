"""Integer results are exact, whichever instructions compute them."""

import functools
import json

import numpy as np
import pytest

import sureshot
from helpers import integer_models
from helpers.arm import CPU_FOR, needs_qemu, run_on_arm
from helpers.cli import command
from helpers.one_node import assert_same, parse

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

X86 = ["x86-64-v2", "x86-64-v3", "x86-64-v3-vnni", "x86-64-v4", "x86-64-v4-vnni", "x86-64-v4-bf16"]
CASES = {
    "convolutions": integer_models.convolutions,
    **{
        f"{left} by {right}": functools.partial(integer_models.matmul, np.dtype(left), np.dtype(right))
        for left in ("uint8", "int8")
        for right in ("uint8", "int8")
    },
}
each_case = pytest.mark.parametrize("case", CASES)


def check(outputs, expected):
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        assert_same(outputs[name], values)


@each_case
def test_on_the_host(case):
    model, feed, expected = CASES[case]()
    check(sureshot.compile(model).run(feed), expected)


@each_case
@pytest.mark.parametrize("target", [*X86, ",".join(X86)])
def test_on_x86(target, case):
    model, feed, expected = CASES[case]()
    try:
        outputs = sureshot.compile(model, target=target).run(feed)
    except sureshot.Error as error:
        if "this CPU lacks" not in str(error):
            raise
        assert target != json.loads(command("target").stdout)["name"]
        pytest.skip(str(error))
    check(outputs, expected)


@needs_qemu
@each_case
@pytest.mark.parametrize("target", CPU_FOR)
def test_on_arm(target, case):
    model, feed, expected = CASES[case]()
    check(run_on_arm(model, feed, target), expected)


@pytest.mark.parametrize("target", ["host", "x86-64-v2,x86-64-v4-vnni"])
@pytest.mark.parametrize("zeros", ["", ", x_zero, w_zero"])
def test_two_inputs_of_any_size(target, zeros):
    model = parse(
        f"g (uint8[2, m, k] x, int8[2, k, n] w) => (y) {{ y = MatMulInteger(x, w{zeros}) }}",
        x_zero=np.array(7, np.uint8),
        w_zero=np.array(-3, np.int8),
    )
    compiled = sureshot.compile(model, target=target, dims=dict.fromkeys("mkn", (1, 70)))
    random = np.random.default_rng(0)
    for m, k, n in [(1, 1, 1), (7, 7, 7), (3, 34, 33), (70, 69, 70), (5, 64, 16)]:
        x, w = random.integers(0, 256, (2, m, k), np.uint8), random.integers(-128, 128, (2, k, n), np.int8)
        expected = (x.astype(np.int32) - 7 * bool(zeros)) @ (w.astype(np.int32) + 3 * bool(zeros))
        assert_same(compiled.run({"x": x, "w": w})["y"], expected)
