"""ONNX's tests of single nodes, with their inputs and expected results."""

import copy
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import sureshot
from eval_tuner.checking.accuracy import difference
from eval_tuner.checking.inputs import Tensors
from sureshot import backend

#: Tests whose own expected values are at fault, as docs/operators.md shows. They get a second opinion.
DISPUTED = (
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_dft_inverse(_opset19)?",
    "test_logsoftmax_small_log_probability_float(32|64)_axis_(0|1|-1)_expanded(_ver18)?",
)

#: Tests that expect the very numbers that NumPy's generator drew. They are disputed too.
RANDOM = "test_bernoulli(_double|_seed)?(_expanded)?|test_training_dropout(_default)?(_mask)?"


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    inputs: Tensors
    expected: Tensors
    rtol: float
    atol: float

    @property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.model.graph.node}

    @property
    def is_random(self) -> bool:
        return re.fullmatch(RANDOM, self.name) is not None

    @property
    def is_disputed(self) -> bool:
        return self.is_random or any(re.fullmatch(pattern, self.name) for pattern in DISPUTED)

    def difference(self, results: Tensors, expected: Tensors) -> str:
        return difference(results, expected, self.rtol, self.atol)


def _named(infos: Iterable[onnx.ValueInfoProto], values: Sequence[Any]) -> Tensors:
    """Sequences and absent optionals, which are refused, stay as they are."""

    def array(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic) else value

    return {info.name: array(value) for info, value in zip(infos, values, strict=True)}


def cases() -> Iterator[Case]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they overflow and divide by zero on purpose
        tests = collect_testcases()
    for test in sorted(tests, key=lambda test: test.name):
        assert test.model is not None and test.data_sets is not None
        [(inputs, outputs)] = test.data_sets
        graph = test.model.graph
        yield Case(
            test.name,
            test.model,
            _named(graph.input, inputs),
            _named(graph.output, outputs),
            test.rtol,
            test.atol,
        )


def as_files(case: Case) -> tuple[onnx.ModelProto, Tensors] | None:
    """For the command, which has no inputs when it compiles: the model with those that decide a shape as
    constants, and the others. Nothing if the case is disputed or refused, or has bfloat16, which NumPy
    cannot read."""
    if case.is_disputed:
        return None
    try:
        prepared = backend.prepare(case.model)
        results = prepared.run(case.inputs)
    except sureshot.Error:
        return None
    model, inputs = copy.deepcopy(case.model), dict(case.inputs)
    for name in prepared._built_in():
        model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    return None if any(x.dtype.name == "bfloat16" for x in (*inputs.values(), *results)) else (model, inputs)
