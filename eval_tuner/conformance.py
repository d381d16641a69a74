#!/usr/bin/env python3
"""Runs ONNX's own operator tests through `sureshot.backend`. Exits with 1 if one is wrong."""

import argparse
import copy
import json
import re
import runpy
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import sureshot
from eval_tuner.checking.accuracy import difference
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from scripting.tables import markdown_table
from sureshot import _native, backend
from sureshot._compile import request_of, source_of

DOCS = Path(__file__).resolve().parents[1] / "docs/operators.md"
HEADING = "## Conformance\n"
VERDICTS = ("passes", "disputed", "refused", "wrong")
#: Tests whose own expected values are at fault, as DOCS shows. `second_opinion` judges them instead.
DISPUTED = (
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_dft_inverse(_opset19)?",
    "test_logsoftmax_small_log_probability_float(32|64)_axis_(0|1|-1)_expanded(_ver18)?",
)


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
    def is_disputed(self) -> bool:
        return any(re.fullmatch(pattern, self.name) for pattern in DISPUTED)

    def difference(self, results: Tensors, expected: Tensors) -> str:
        return difference(results, expected, self.rtol, self.atol)


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Literal["passes", "disputed", "refused", "wrong"]
    message: str = ""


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


def second_opinion(case: Case) -> Tensors:
    """ONNX Runtime's results. But its DFT is as noisy as the tests', so there NumPy's in float64."""
    if case.operators != {"DFT"}:
        return Reference(case.model.SerializeToString()).run(case.inputs)
    y = np.fft.ifft(case.inputs["x"] @ np.array([1, 1j]), axis=1)
    return {"y": np.stack([y.real, y.imag], axis=-1).astype(np.float32)}


def run(case: Case, emulate: bool = False) -> Outcome:
    try:
        prepared = backend.prepare(case.model, target="cuda:sm_90" if emulate else None, emulate=emulate)
        results = dict(zip(case.expected, prepared.run(case.inputs), strict=True))
    except sureshot.Error as error:
        return Outcome(case, "refused", str(error))
    except RuntimeError as error:
        return Outcome(case, "wrong", str(error))
    complaint = case.difference(results, case.expected)
    if complaint and case.is_disputed:
        complaint = case.difference(results, second_opinion(case))
        return Outcome(case, "wrong" if complaint else "disputed", complaint)
    return Outcome(case, "wrong" if complaint else "passes", complaint)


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


def run_all(chosen: Sequence[Case], emulate: bool = False) -> list[Outcome]:
    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.filterwarnings("ignore", "the model is quantised")
        return list(pool.map(lambda case: run(case, emulate), chosen))


def standard_operators() -> dict[str, bool]:
    """Each operator that the onnx package defines, and whether the compiler knows it."""
    return {
        _full_name(schema.domain, schema.name): _is_known(schema) for schema in onnx.defs.get_all_schemas()
    }


def _full_name(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def _is_known(schema: onnx.defs.OpSchema) -> bool:
    node = onnx.NodeProto(op_type=schema.name, domain=schema.domain)
    model = onnx.helper.make_model(onnx.GraphProto(name="probe", node=[node]))
    request = request_of("host")
    return bool(json.loads(_native.outline(request, source_of(request, model)))["knows_operators"])


def verdict_table(outcomes: Sequence[Outcome]) -> str:
    counts = Counter[str](outcome.verdict for outcome in outcomes)
    return markdown_table(["suite", *VERDICTS], [["node", *(str(counts[verdict]) for verdict in VERDICTS)]])


def report(outcomes: Sequence[Outcome]) -> str:
    """The last section of docs/operators.md."""
    passes: dict[str, list[bool]] = defaultdict(list)
    for outcome in outcomes:
        node, *others = outcome.case.model.graph.node
        if not others:
            passes[_full_name(node.domain, node.op_type)].append(outcome.verdict == "passes")

    whole, partial, untested, refused = (list[str]() for _ in range(4))
    for name, is_known in sorted(
        standard_operators().items(), key=lambda item: ("." in item[0], item[0].lower())
    ):
        if not is_known:
            refused.append(name)
        elif not passes[name]:
            untested.append(name)
        elif all(passes[name]):
            whole.append(name)
        else:
            partial.append(f"{name} ({sum(passes[name])} of {len(passes[name])})")
    groups = {
        "supported; all their tests pass": whole,
        "supported; some of their tests pass": partial,
        "supported; ONNX has no test": untested,
        "refused": refused,
    }
    return "\n".join(
        [
            HEADING,
            "`eval_tuner/conformance.py --write` generates this section from "
            f"onnx {onnx.__version__}. Each test has its own tolerance.\n",
            verdict_table(outcomes),
            "\n| Status | Operators |\n|---|---|",
            *(f"| {group} | {', '.join(names)} |" for group, names in groups.items() if names),
            "",
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", metavar="TEXT", help="only the tests with one of these in their names"
    )
    parser.add_argument("--emulate", action="store_true", help="compile for CUDA, and run in the emulator")
    parser.add_argument("--refusals", action="store_true", help="say why each refused test is")
    parser.add_argument("--write", action="store_true", help=f"rewrite the tables of {DOCS.name}")
    arguments = parser.parse_args()
    if arguments.write and arguments.patterns:
        parser.error("--write needs all the tests")

    chosen = [case for case in cases() if any(text in case.name for text in arguments.patterns or [""])]
    outcomes = run_all(chosen, arguments.emulate)
    for outcome in outcomes:
        if outcome.verdict == "wrong" or (outcome.verdict == "refused" and arguments.refusals):
            print(
                f"{outcome.case.name}: {outcome.verdict}: {' '.join(outcome.message.split())}",
                file=sys.stderr,
            )
    print(verdict_table(outcomes))
    if arguments.write:
        DOCS.write_text(DOCS.read_text().split(HEADING)[0] + report(outcomes))
    return 1 if any(outcome.verdict == "wrong" for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
