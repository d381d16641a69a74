"""Apache TVM, untuned and tuned, beside Sureshot and ONNX Runtime."""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import cpu_name, milliseconds
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies, seconds_of
from scripting.child import in_child
from scripting.extras import require
from scripting.tables import markdown_table

ROUNDS = 5


def tuning_seconds(workload: Workload, folder: Path, minutes: int) -> float:
    """Tunes into `folder`, unless an earlier run has."""
    from eval_tuner.rivals import tvm_model

    receipt = folder / "seconds"  # it is written last, and vouches for the database
    if receipt.exists():
        print(f"Reusing the tuning in {folder}", file=sys.stderr)
    else:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        receipt.write_text(str(seconds_of(lambda: in_child(tvm_model.tune, workload, folder, 60 * minutes))))
    return float(receipt.read_text())


def compare(workload: Workload, minutes: int, work_dir: Path) -> None:
    require("tvm", "tvm", "cloudpickle", "psutil", "xgboost")
    os.environ["TVM_NUM_THREADS"] = "1"  # here, and in the processes that time the trials
    from eval_tuner.rivals import tvm_model

    folder = work_dir / f"{workload.name}-{minutes}min"
    with tempfile.TemporaryDirectory() as scratch:
        artifact, untuned, tuned = (Path(scratch) / name for name in ("ours.sshot", "untuned.so", "tuned.so"))
        our_seconds = compile_seconds(workload, artifact)
        untuned_seconds = seconds_of(lambda: tvm_model.compile_untuned(workload, untuned))
        tuned_seconds = tuning_seconds(workload, folder, minutes)
        tuned_seconds += seconds_of(lambda: tvm_model.compile_tuned(workload, tuned, folder))
        reference = Reference(workload.path)
        rivals = [
            ("Sureshot", our_seconds, 0, sureshot.load(artifact, threads=1).run),
            ("TVM, untuned", untuned_seconds, 0, tvm_model.Model(workload, untuned).run),
            (
                f"TVM, {minutes} min of MetaSchedule",
                tuned_seconds,
                tvm_model.count_trials(folder),
                tvm_model.Model(workload, tuned).run,
            ),
            ("ONNX Runtime", seconds_of(lambda: Reference(workload.path)), 0, reference.run),
        ]

    inputs = workload.inputs()
    latencies = median_latencies([partial(infer, inputs) for *_, infer in rivals], ROUNDS)
    rows = []
    for (name, seconds, trials, infer), latency in zip(rivals, latencies, strict=True):
        error = worst_error(infer(inputs), reference.run(inputs))
        if error > TOLERANCE:
            raise sureshot.Error(f"{workload.name} is wrong ({name}): its relative L2 error is {error:.1e}")
        rows.append([name, f"{seconds:.2f}", str(trials), milliseconds(latency), f"{error:.1e}"])
    print(f"{workload.name} on 1 thread of {cpu_name()}, with {tvm_model.DESCRIPTION}\n")
    print(markdown_table(["", "compile (s)", "trials", "latency (ms)", "error"], rows))
