"""Deployed models, each from one compile with no flags, beside ONNX Runtime."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, relative_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.deployments.catalog import MODELS, Deployed
from eval_tuner.deployments.feeds import Cases
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import count_threads, milliseconds
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies
from scripting.child import in_child
from scripting.tables import markdown_table

THREADS = (1, 2)
BLOCK_SECONDS = 0.1


def expected_results(model: Deployed, cases: Cases) -> dict[str, Tensors]:
    if recorded := model.recorded_results():
        return recorded
    reference = Reference(model.fetch())
    return {label: reference.run(inputs) for label, inputs in cases.items()}


def worst_errors(model: Deployed, cases: Cases, run: Callable[[Tensors], Tensors]) -> dict[str, float]:
    """Of each tensor that is compared, over all cases. It says where one is wrong."""
    worst: dict[str, float] = {}
    for label, expected in expected_results(model, cases).items():
        actual = model.view(run(cases[label]))
        for name, wanted in model.view(expected).items():
            error = relative_error(actual[name], wanted)
            worst[name] = max(worst.get(name, 0), error)
            if error > model.limits.get(name, TOLERANCE):
                shapes = f"{list(actual[name].shape)} against {list(wanted.shape)}"
                print(f'  {label}: "{name}" is wrong by {error:.1e}; {shapes}', file=sys.stderr)
    return worst


def verdict(errors: Mapping[str, float], limits: Mapping[str, float]) -> tuple[str, bool]:
    """The errors for a table, where those with limits of their own are named, and whether all are right."""
    usual = [error for name, error in errors.items() if name not in limits]
    texts = [f"{max(usual):.1e}"] if usual else []
    texts += [f"{name} {error:.1e}" for name, error in errors.items() if name in limits]
    is_right = all(error <= limits.get(name, TOLERANCE) for name, error in errors.items())
    return ", ".join(texts) + ("" if is_right else ", WRONG"), is_right


def race(model: Deployed, cases: Cases, artifact: Path, threads: int, rounds: int) -> list[list[float]]:
    """For each case our seconds, and then ONNX Runtime's if it can run the model."""
    runs: list[Callable[[Tensors], Tensors]] = [sureshot.load(artifact, threads=threads).run]
    if model.file.endswith(".onnx"):
        runs.append(Reference(model.fetch(), threads).run)
    times = []
    for label, inputs in cases.items():
        rivals = [partial(run, inputs) for run in runs]
        times.append(median_latencies(rivals, rounds, BLOCK_SECONDS, may_spin=threads > 1))
        figures = " against ".join(f"{1e3 * seconds:.3f}" for seconds in times[-1])
        print(f"  {label}, {count_threads(threads)}: {figures} ms", file=sys.stderr)
    return times


def timing_cells(model: Deployed, cases: Cases, artifact: Path, rounds: int) -> list[str]:
    races = [race(model, cases, artifact, threads, rounds) for threads in THREADS]
    ours = [times[0] for times in races[0]]
    cells = [f"{milliseconds(min(ours))} to {milliseconds(max(ours))}"]
    for each in races:
        speeds = [theirs / times[0] for times in each for theirs in times[1:]]
        cells.append(f"{statistics.geometric_mean(speeds):.2f} ({min(speeds):.2f})" if speeds else "")
    return cells


def measure(model: Deployed, rounds: int) -> tuple[list[str], bool]:
    """A row of the table, and whether the model is right. Without rounds, no run is timed."""
    workload, cases = Workload(model.name, model.fetch()), model.cases()
    with tempfile.TemporaryDirectory() as folder:
        seconds = compile_seconds(workload, artifact := Path(folder) / "model.sshot")
        errors, is_right = verdict(worst_errors(model, cases, sureshot.load(artifact).run), model.limits)
        row = [model.name, f"{seconds:.1f}", str(len(cases)), errors]
        if rounds and is_right and model.is_timed:
            row += timing_cells(model, cases, artifact, rounds)
    return row, is_right


def _measure_named(name: str, rounds: int) -> tuple[list[str], bool]:
    return measure(MODELS[name], rounds)


def check_all(names: Sequence[str], rounds: int) -> bool:
    header = ["model", "compile, s", "cases", "error"]
    if rounds:
        header += ["ms, 1 thread", *(f"speed, {count_threads(threads)}" for threads in THREADS)]
    rows, all_right = [], True
    for name in names:
        print(f"Checking {name}", file=sys.stderr)
        try:
            row, is_right = in_child(_measure_named, name, rounds)
        except (sureshot.Error, OSError, subprocess.CalledProcessError, BrokenExecutor) as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            row, is_right = [name, "", "", "FAILED"], False
        rows.append(row + [""] * (len(header) - len(row)))
        all_right &= is_right
    print(markdown_table(header, rows))
    return all_right
