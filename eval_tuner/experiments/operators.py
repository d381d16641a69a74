"""Small models beside ONNX Runtime, to find the kinds of kernel that are far slower."""

import re
import statistics
import sys
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import require_right, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.cliffs.case import Case
from eval_tuner.cliffs.catalog import FAMILIES
from eval_tuner.timing.latency import median_latencies
from scripting.tables import markdown_table

BLOCK_SECONDS = 0.01
CLIFF = 2  # times ONNX Runtime's time


@dataclass(frozen=True)
class Result:
    family: str
    name: str
    ours: float  # in seconds
    theirs: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def race(case: Case, rounds: int, threads: int) -> list[float]:
    """Our seconds and ONNX Runtime's, if our results are right."""
    proto, inputs = case.build()
    reference = Reference(proto.SerializeToString(), threads)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        sureshot.compile(proto).save(artifact := Path(folder) / "case.sshot")
        model = sureshot.load(artifact, threads=threads)
    error = worst_error(model.run(inputs), reference.run(inputs))
    if not error <= model.info["tolerance"]:
        require_right(case.name, error)
    rivals = [partial(model.run, inputs), partial(reference.run, inputs)]
    return median_latencies(rivals, rounds, BLOCK_SECONDS, may_spin=threads > 1)


def summary(name: str, results: Sequence[Result]) -> list[str]:
    worst = max(results, key=lambda each: each.ratio)
    mean = statistics.geometric_mean(each.ratio for each in results)
    cliffs = sum(each.ratio > CLIFF for each in results)
    return [name, str(len(results)), f"{mean:.2f}", str(cliffs), f"{worst.ratio:.2f}", worst.name]


def race_all(pattern: str, sizes: Sequence[int], rounds: int, threads: int) -> bool:
    """Whether all the cases whose family or name matches are right."""
    results, all_right = [], True
    for family, cases in FAMILIES.items():
        for size in sizes:
            for case in (each for each in cases(size) if re.search(pattern, f"{family}: {each.name}")):
                name = case.name + (f" (x{size})" if size > 1 else "")
                try:
                    result = Result(family, name, *race(case, rounds, threads))
                except sureshot.Error as error:
                    print(f"error: {name}: {error}", file=sys.stderr)
                    all_right = False
                    continue
                results.append(result)
                times = f"{1e6 * result.ours:9.0f} us against {1e6 * result.theirs:9.0f}"
                print(f"{result.ratio:7.2f} {times}  {name}", file=sys.stderr)
    if not results:
        raise sureshot.Error(f"no case that matches {pattern!r} has run")
    groups = {family: [each for each in results if each.family == family] for family in FAMILIES}
    rows = [summary(name, group) for name, group in (groups | {"all": results}).items() if group]
    print(markdown_table(["family", "cases", "time over ONNX Runtime's", "over 2", "worst", "which"], rows))
    return all_right
