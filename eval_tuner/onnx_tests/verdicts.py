"""Runs cases, and judges their results."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

import sureshot
from eval_tuner.checking.accuracy import TOLERANCES, worst_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.onnx_tests.cases import Case
from sureshot import backend

VERDICTS = ("passes", "disputed", "refused", "wrong")


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Literal["passes", "disputed", "refused", "wrong"]
    message: str = ""


def second_opinion(case: Case) -> Tensors:
    """ONNX Runtime's results. But its DFT is as noisy as the tests', so there NumPy's in float64."""
    if case.operators != {"DFT"}:
        return Reference(case.model.SerializeToString()).run(case.inputs)
    y = np.fft.ifft(case.inputs["x"] @ np.array([1, 1j]), axis=1)
    return {"y": np.stack([y.real, y.imag], axis=-1).astype(np.float32)}


def as_drawn(case: Case, results: Tensors) -> Tensors:
    """What a test of a random operator expects, given which elements of the results came up."""
    y, *_ = results.values()
    is_up = y != 0
    right = case.inputs["x"] * is_up / (1 - case.inputs["r"]) if case.operators == {"Dropout"} else is_up
    return {
        name: value.astype(case.expected[name].dtype).reshape(case.expected[name].shape)
        for name, value in zip(case.expected, (right, is_up), strict=False)
    }


def run(case: Case, emulate: bool = False, precision: str = "fp32", untimed: bool = False) -> Outcome:
    """The tests' own tolerances are for fp32. With less, a result within that precision's passes too."""
    target = "cuda:sm_90" if emulate else None
    try:
        prepared = backend.prepare(
            case.model, target=target, emulate=emulate, precision=precision, untimed=untimed
        )
        results = dict(zip(case.expected, prepared.run(case.inputs), strict=True))
    except sureshot.Error as error:
        return Outcome(case, "refused", str(error))
    except RuntimeError as error:
        return Outcome(case, "wrong", str(error))
    if case.is_random:
        complaint = case.difference(results, as_drawn(case, results))
        return Outcome(case, "wrong" if complaint else "disputed", complaint)
    complaint = case.difference(results, case.expected)
    if complaint and precision != "fp32" and worst_error(results, case.expected) <= TOLERANCES[precision]:
        return Outcome(case, "passes")
    if complaint and case.is_disputed:
        complaint = case.difference(results, second_opinion(case))
        return Outcome(case, "wrong" if complaint else "disputed", complaint)
    return Outcome(case, "wrong" if complaint else "passes", complaint)


def run_all(
    chosen: Sequence[Case], emulate: bool = False, precision: str = "fp32", untimed: bool = False
) -> list[Outcome]:
    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.filterwarnings("ignore", "the model is quantised")
        return list(pool.map(lambda case: run(case, emulate, precision, untimed), chosen))
