#!/usr/bin/env python3
"""Runs ONNX's own operator tests through `sureshot.backend`. Exits with 1 if one is wrong."""

import argparse
import copy
import runpy
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import onnx
from onnx import numpy_helper

import sureshot
from eval_tuner.accuracy import difference
from eval_tuner.inputs import Tensors
from eval_tuner.report import markdown_table
from sureshot import backend

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ("node", "pytorch-converted", "pytorch-operator")
DOCS = Path(__file__).resolve().parents[1] / "docs/operators.md"
HEADING = "## Conformance\n"


@dataclass(frozen=True)
class Case:
    folder: Path
    model: onnx.ModelProto

    @property
    def suite(self) -> str:
        return self.folder.parent.name

    @property
    def name(self) -> str:
        return f"{self.suite}-{self.folder.name}"

    @property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.model.graph.node}

    def inputs(self) -> Tensors:
        weights = {tensor.name for tensor in self.model.graph.initializer}
        return self._read("input", [info for info in self.model.graph.input if info.name not in weights])

    def expected(self) -> Tensors:
        return self._read("output", list(self.model.graph.output))

    def _read(self, kind: str, infos: Sequence[onnx.ValueInfoProto]) -> Tensors:
        folder = self.folder / "test_data_set_0"
        return {
            info.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb"))
            for i, info in enumerate(infos)
        }


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Literal["passes", "refused", "wrong"]
    message: str = ""


def cases() -> Iterator[Case]:
    for suite in SUITES:
        for folder in sorted((DATA / suite).glob("test_*")):
            yield Case(folder, onnx.load(folder / "model.onnx"))


def run(case: Case, emulate: bool = False) -> Outcome:
    try:
        prepared = backend.prepare(case.model, target="cuda:sm_90" if emulate else None, emulate=emulate)
        results = prepared.run(case.inputs())
    except sureshot.Error as error:
        return Outcome(case, "refused", str(error))
    except RuntimeError as error:
        return Outcome(case, "wrong", str(error))
    expected = case.expected()
    complaint = difference(dict(zip(expected, results, strict=True)), expected)
    return Outcome(case, "wrong" if complaint else "passes", complaint)


def as_files(case: Case) -> tuple[onnx.ModelProto, Tensors] | None:
    """For the command, which has no inputs when it compiles: the model with those that decide a shape as
    constants, and the others. Nothing if the case is refused, or has bfloat16, which NumPy cannot read."""
    try:
        prepared = backend.prepare(case.model)
        inputs = case.inputs()
        results = prepared.run(inputs)
    except sureshot.Error:
        return None
    model = copy.deepcopy(case.model)
    for name in prepared._built_in():
        model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    return None if any(x.dtype.name == "bfloat16" for x in (*inputs.values(), *results)) else (model, inputs)


def run_all(chosen: Sequence[Case], emulate: bool = False) -> list[Outcome]:
    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.filterwarnings("ignore", "the model is quantised")
        return list(pool.map(lambda case: run(case, emulate), chosen))


def report(outcomes: Sequence[Outcome]) -> str:
    """The last section of docs/operators.md."""
    counts = Counter[tuple[str, str]]((outcome.case.suite, outcome.verdict) for outcome in outcomes)
    verdicts = ("passes", "refused", "wrong")
    suites = [[suite, *(str(counts[suite, verdict]) for verdict in verdicts)] for suite in SUITES]

    by_operator: dict[str, list[bool]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.case.suite == "node" and len(outcome.case.model.graph.node) == 1:
            by_operator[min(outcome.case.operators)].append(outcome.verdict == "passes")
    groups: dict[str, list[str]] = {"all pass": [], "some pass": [], "all are refused": []}
    for name, passes in sorted(by_operator.items(), key=lambda item: item[0].lower()):
        if all(passes) or not any(passes):
            groups["all pass" if all(passes) else "all are refused"].append(name)
        else:
            groups["some pass"].append(f"{name} ({sum(passes)} of {len(passes)})")
    rows = [f"| {group} | {', '.join(names)} |" for group, names in groups.items()]
    return "\n".join(
        [
            HEADING,
            "`eval_tuner/conformance.py --write` generates this section from the tests of onnx "
            f"{onnx.__version__},\nat their own tolerance.\n",
            markdown_table(["suite", "pass", "refused", "wrong"], suites),
            "\n| Their tests | Operators |\n|---|---|",
            *rows,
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
    print(report(outcomes))
    if arguments.write:
        DOCS.write_text(DOCS.read_text().split(HEADING)[0] + report(outcomes))
    return 1 if any(outcome.verdict == "wrong" for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
