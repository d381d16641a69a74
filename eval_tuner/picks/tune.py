"""A whole network under a predictor or a picker: compiled, checked, timed, and written as a result."""

import importlib
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import cpu_name, milliseconds
from eval_tuner.reports.results import write_result
from eval_tuner.timing.compiling import compile_seconds, picking_seconds
from eval_tuner.timing.latency import latencies
from scripting.places import latest_predictor

ROUNDS = 5


@dataclass(frozen=True)
class Settings:
    """The command's flags."""

    network: str
    optimizer: Literal["sa", "ga"]
    model_path: Path | None
    target: str
    precision: str
    batch: int
    layout: str
    save: Path
    n_trial: int
    threads: int
    picker: str | None


def find_picker(name: str) -> Any:
    """Its module may lie in the working folder."""
    module, _, attribute = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        if not callable(picker := getattr(importlib.import_module(module), attribute)):
            raise TypeError("it cannot be called")
        return picker
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise sureshot.Error(f"--picker takes MODULE:NAME, and {name} is none: {error}") from error


def compile_to(artifact: Path, workload: Workload, settings: Settings) -> tuple[float, dict[str, Any]]:
    """Returns the seconds that it took, and what config.json is to say of the picks."""
    if settings.picker:
        print(f"Compiling {workload.name} with {settings.picker}", file=sys.stderr)
        picker, start = find_picker(settings.picker), time.perf_counter()
        sureshot.compile(
            workload.path,
            target=settings.target,
            dims=workload.dims,
            precision=settings.precision,
            picker=picker,
        ).save(artifact)
        return time.perf_counter() - start, {"optimizer": "picker", "picker": settings.picker}

    predictor = settings.model_path or latest_predictor(settings.target)
    print(f"Compiling {workload.name} with {predictor or 'the shipped predictor'}", file=sys.stderr)
    flags = {
        "trials": settings.n_trial,
        "optimizer": settings.optimizer,
        "target": settings.target,
        "precision": settings.precision,
        "predictor": predictor,
    }
    seconds = compile_seconds(
        workload,
        artifact,
        [f"--{name}={value}" for name, value in flags.items() if value is not None],
        "tune",
    )
    picking = picking_seconds(workload, settings.target, predictor, settings.optimizer, settings.precision)
    return seconds, {"optimizer": settings.optimizer, "picking_seconds": picking}


def tune(settings: Settings) -> None:
    workload = find_workload(settings.network, settings.batch, settings.layout)
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.sshot"
        seconds, picks = compile_to(artifact, workload, settings)
        model = sureshot.load(artifact, threads=settings.threads)

    inputs, reference = workload.inputs(), Reference(workload.path, settings.threads)
    error = worst_error(model.run(inputs), reference.run(inputs))
    if error > model.info["tolerance"]:
        raise sureshot.Error(f"{workload.name} is wrong: its relative L2 error is {error:.1e}")
    ours, theirs = latencies([lambda: model.run(inputs), lambda: reference.run(inputs)], ROUNDS)

    config = {
        "network": workload.name,
        **{name: getattr(settings, name) for name in ("precision", "layout", "batch", "n_trial", "threads")},
        **picks,
        "cpu": cpu_name(),
        "error": error,
        "onnxruntime_ms": 1000 * statistics.median(theirs),
    }
    folder = write_result(settings.save, config, model.info, [1000 * each for each in ours], seconds)
    ours_ms, theirs_ms = (milliseconds(statistics.median(times)) for times in (ours, theirs))
    print(f"{workload.name}: {ours_ms} ms (ONNX Runtime: {theirs_ms} ms), compiled in {seconds:.1f} s")
    print(f"Wrote {folder}")
