#!/usr/bin/env python3
"""Compiles one network under the predictor, checks it, and times it beside ONNX Runtime on the CPU.

Writes SAVE/NETWORK/LAYOUT/BATCH/OPTIMIZER/ with second.npy (each run's latency, in milliseconds), flops.npy
(each run's FLOP/s), end2end.npy (seconds of compiling) and config.json. get_result.py reads them.
"""

import argparse
import json
import runpy
import statistics
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import numpy as np

import sureshot
from dataset_generate.records import TRAINED
from eval_tuner import options
from eval_tuner.accuracy import TOLERANCE, worst_error
from eval_tuner.compare import compile_seconds
from eval_tuner.networks import LAYOUTS, NETWORKS, find_workload
from eval_tuner.reference import Reference
from eval_tuner.report import RESULTS, cpu_name, milliseconds
from eval_tuner.timing import latencies
from eval_tuner.workload import WorkloadError

ROUNDS = 5


def default_predictor(target: str) -> Path | None:
    """What train_model/train.py has written, if it has."""
    path = TRAINED / ("cuda.predictor" if target.split(":")[0] == "cuda" else "cpu.predictor")
    return path if path.exists() else None


def tune(arguments: argparse.Namespace) -> None:
    workload = find_workload(arguments.network, arguments.batch, arguments.layout)
    predictor = arguments.model_path or default_predictor(arguments.target)
    print(f"Compiling {workload.name} with {predictor or 'the shipped predictor'}", file=sys.stderr)
    flags = [
        f"--trials={arguments.n_trial}",
        f"--optimizer={arguments.optimizer}",
        f"--target={arguments.target}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.sshot"
        seconds = compile_seconds(
            workload, artifact, [*flags, f"--predictor={predictor}"] if predictor else flags, "tune"
        )
        model = sureshot.load(artifact, threads=arguments.threads)

    inputs, reference, info = workload.inputs(), Reference(workload.path, arguments.threads), model.info
    error = worst_error(model.run(inputs), reference.run(inputs))
    if error > TOLERANCE:
        raise WorkloadError(f"{workload.name} is wrong: its relative L2 error is {error:.1e}")
    ours, theirs = latencies([lambda: model.run(inputs), lambda: reference.run(inputs)], ROUNDS)

    folder = arguments.save / workload.name / arguments.layout / str(arguments.batch) / arguments.optimizer
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").unlink(missing_ok=True)  # it is written last, and vouches for the others
    np.save(folder / "second.npy", 1000 * np.array(ours))
    np.save(folder / "flops.npy", sum(kernel["flops"] for kernel in info["kernels"]) / np.array(ours))
    np.save(folder / "end2end.npy", np.array([seconds]))
    config = {
        "version": 1,
        "network": workload.name,
        **{name: getattr(arguments, name) for name in ("layout", "batch", "optimizer", "n_trial", "threads")},
        **{name: info[name] for name in ("target", "predictor", "measurements")},
        "cpu": cpu_name(),
        "error": error,
        "onnxruntime_ms": 1000 * statistics.median(theirs),
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    ours_ms, theirs_ms = (milliseconds(statistics.median(times)) for times in (ours, theirs))
    print(f"{workload.name}: {ours_ms} ms (ONNX Runtime: {theirs_ms} ms), compiled in {seconds:.1f} s")
    print(f"Wrote {folder}")


def main() -> int:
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
    parser.add_argument("--layout", choices=LAYOUTS, default="NCHW", help="of an input image")
    parser.add_argument("--save", type=Path, default=RESULTS, metavar="DIR", help="default: results/")
    parser.add_argument(
        "--n_trial", type=int, default=0, metavar="N", help="picks to measure for each kernel"
    )
    parser.add_argument("--threads", type=options.positive, default=1, metavar="N")
    try:
        tune(parser.parse_args())
    except (WorkloadError, sureshot.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
