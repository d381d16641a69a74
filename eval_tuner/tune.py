#!/usr/bin/env python3
"""Compiles one network under the predictor, checks it, and times it beside ONNX Runtime on the CPU.

Writes SAVE/NETWORK/LAYOUT/BATCH/OPTIMIZER/ with second.npy (each run's latency, in milliseconds), flops.npy
(each run's FLOP/s), end2end.npy (seconds of compiling) and config.json. get_result.py reads them.
"""

import argparse
import importlib
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.catalog import NETWORKS, find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import cpu_name, milliseconds
from eval_tuner.reports.results import write_result
from eval_tuner.timing.compiling import compile_seconds, picking_seconds
from eval_tuner.timing.latency import latencies
from scripting import options
from scripting.places import RESULTS, latest_predictor
from scripting.script import run

ROUNDS = 5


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


def compile_to(
    artifact: Path, workload: Workload, arguments: argparse.Namespace
) -> tuple[float, dict[str, Any]]:
    """Returns the seconds that it took, and what config.json is to say of the picks."""
    if arguments.picker:
        print(f"Compiling {workload.name} with {arguments.picker}", file=sys.stderr)
        picker, start = find_picker(arguments.picker), time.perf_counter()
        sureshot.compile(workload.path, target=arguments.target, dims=workload.dims, picker=picker).save(
            artifact
        )
        return time.perf_counter() - start, {"optimizer": "picker", "picker": arguments.picker}

    predictor = arguments.model_path or latest_predictor(arguments.target)
    print(f"Compiling {workload.name} with {predictor or 'the shipped predictor'}", file=sys.stderr)
    flags = {
        "trials": arguments.n_trial,
        "optimizer": arguments.optimizer,
        "target": arguments.target,
        "predictor": predictor,
    }
    seconds = compile_seconds(
        workload,
        artifact,
        [f"--{name}={value}" for name, value in flags.items() if value is not None],
        "tune",
    )
    picking = picking_seconds(workload, arguments.target, predictor, arguments.optimizer)
    return seconds, {"optimizer": arguments.optimizer, "picking_seconds": picking}


def tune(arguments: argparse.Namespace) -> None:
    workload = find_workload(arguments.network, arguments.batch, arguments.layout)
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.sshot"
        seconds, picks = compile_to(artifact, workload, arguments)
        model = sureshot.load(artifact, threads=arguments.threads)

    inputs, reference = workload.inputs(), Reference(workload.path, arguments.threads)
    error = worst_error(model.run(inputs), reference.run(inputs))
    if error > TOLERANCE:
        raise sureshot.Error(f"{workload.name} is wrong: its relative L2 error is {error:.1e}")
    ours, theirs = latencies([lambda: model.run(inputs), lambda: reference.run(inputs)], ROUNDS)

    config = {
        "network": workload.name,
        **{name: getattr(arguments, name) for name in ("layout", "batch", "n_trial", "threads")},
        **picks,
        "cpu": cpu_name(),
        "error": error,
        "onnxruntime_ms": 1000 * statistics.median(theirs),
    }
    folder = write_result(arguments.save, config, model.info, [1000 * each for each in ours], seconds)
    ours_ms, theirs_ms = (milliseconds(statistics.median(times)) for times in (ours, theirs))
    print(f"{workload.name}: {ours_ms} ms (ONNX Runtime: {theirs_ms} ms), compiled in {seconds:.1f} s")
    print(f"Wrote {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"networks: {', '.join(NETWORKS)}")
    parser.add_argument("--network", required=True, metavar="NAME|FILE")
    parser.add_argument(
        "--optimizer", choices=["sa", "ga"], default="sa", help="annealing or a genetic algorithm"
    )
    parser.add_argument(
        "--model_path", type=Path, metavar="FILE", help="default: what train.py wrote, or the shipped one"
    )
    parser.add_argument("--target", default="host", metavar="T")
    parser.add_argument("--batch", type=options.positive, default=1, metavar="N")
    parser.add_argument("--layout", choices=options.LAYOUTS, default="NCHW", help="of an input image")
    parser.add_argument("--save", type=Path, default=RESULTS, metavar="DIR", help="default: results/")
    parser.add_argument(
        "--n_trial", type=int, default=0, metavar="N", help="picks to measure for each kernel"
    )
    parser.add_argument("--threads", type=options.positive, default=1, metavar="N")
    parser.add_argument(
        "--picker", metavar="MODULE:NAME", help="a scorer or search of your own; its folder is picker/"
    )
    arguments = parser.parse_args()
    if arguments.picker and (arguments.model_path or arguments.n_trial):
        parser.error("--picker takes the place of --model_path and --n_trial")
    tune(arguments)


if __name__ == "__main__":
    run(main)
