"""ONNX's own tests, random graphs, and the backend that runs them."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.backend.test
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from onnx.reference import ReferenceEvaluator

import sureshot
from eval_tuner.fuzz import checks
from eval_tuner.onnx_tests.cases import cases
from eval_tuner.onnx_tests.report import DOCS, report, standard_operators
from eval_tuner.onnx_tests.verdicts import run_all
from helpers.one_node import floats, i64, parse
from sureshot import backend


def test_onnx_cases_are_right_or_refused_and_the_docs_say_which():
    outcomes = run_all(list(cases()))
    assert {outcome.case.name: outcome.message for outcome in outcomes if outcome.verdict == "wrong"} == {}
    assert [outcome.case.name for outcome in outcomes if "opset" in outcome.message] == []
    assert all((outcome.verdict == "disputed") == outcome.case.is_disputed for outcome in outcomes)
    assert sum(outcome.verdict == "passes" for outcome in outcomes) >= 1900
    assert DOCS.read_text().endswith(report(outcomes))


def test_the_docs_list_every_standard_operator_once():
    rows = DOCS.read_text().split("| Status | Operators |")[1].splitlines()[2:]
    listed = [
        (entry.split()[0], status.strip() != "refused")
        for _, status, entries, _ in (row.split("|") for row in rows)
        for entry in entries.split(",")
    ]
    assert sorted(listed) == sorted(standard_operators().items())


def test_onnx_s_own_reference_fails_the_disputed_log_softmax_tests():
    disputed = [case for case in cases() if case.is_disputed and "Log" in case.operators]
    assert len(disputed) == 12
    for case in disputed:
        [y] = ReferenceEvaluator(case.model).run(None, case.inputs)
        assert case.difference({"y": y}, case.expected)


def test_random_graphs():
    with ThreadPoolExecutor(2) as pool:
        assert list(filter(None, pool.map(checks.check, range(300)))) == []


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from making ONNX's cases
def test_onnx_runner_takes_the_module():
    runner = onnx.backend.test.BackendTest(sureshot.backend).include(
        "test_(reshape_one_dim|top_k|loop11)_cpu$"
    )
    result = runner.test_suite.run(unittest.TestResult())
    assert result.wasSuccessful()
    assert result.testsRun - len(result.skipped) == 3


@pytest.fixture
def compiles(monkeypatch):
    """The inputs that each compile has built in."""
    seen = []

    def build(*arguments, **keywords):
        model, specialized = real(*arguments, **keywords)
        seen.append(specialized)
        return model, specialized

    real = backend.build
    monkeypatch.setattr(backend, "build", build)
    return seen


def test_it_specialises_on_the_input_that_decides_a_shape_alone(compiles):
    prepared = backend.prepare(
        parse(
            """g (float[n] x, int64[2] shape, int64[1] at) => (y) {
                s = Abs(shape) r = Reshape(x, s) y = Gather(r, at) }"""
        )
    )
    for x, shape, at in [
        (floats(6), [2, 3], 0),
        (-floats(6), [2, 3], 1),
        (floats(6), [3, 2], 2),
        (floats(6), [2, 3], 1),
        (floats(8), [2, 4], 0),
    ]:
        assert_array_equal(prepared.run([x, i64(shape), i64([at])])[0], x.reshape(shape)[[at]])
    assert compiles == [["shape"]] * 3


def test_inputs_and_outputs_go_by_position_or_by_name():
    model, x = parse("g (float[3] x) => (a, b, a) { a = Neg(x) b = Abs(x) }"), floats(3)
    for inputs in (x, [x], {"x": x}):
        results = backend.run_model(model, inputs)
        assert_array_equal([*results, results["b"]], [-x, abs(x), -x, abs(x)])


def test_run_node():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert_array_equal(backend.run_node(node, [floats(3), np.float32(0)])[0], np.minimum(floats(3), 0))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "has 1 inputs"),
        ([np.ones(3)], "is float64"),
        ([floats(4)], "does not fit"),
        ({"z": floats(3)}, 'no input "z"'),
        ({}, "is missing"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(sureshot.Error, match=message):
        backend.run_model(parse("g (float[3] x) => (y) { y = Neg(x) }"), inputs)


def test_devices():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("TPU")
