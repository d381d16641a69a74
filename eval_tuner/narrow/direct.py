"""A float network with direct convolutions, and with all else as a compile has it."""

import warnings
from pathlib import Path

import sureshot
from eval_tuner.networks.workload import Workload
from sureshot import tuner

SKETCH = "transform"  # that of the first and the last stage of Winograd's algorithm
AN_AGE_US = 1e12


def _transforms(workload: Workload) -> list[tuner.Kernel]:
    kernels = tuner.kernels(workload.path, dims=workload.dims)
    return [kernel for kernel in kernels if kernel.space.sketch == SKETCH]


def compile_direct(workload: Workload, artifact: Path) -> bool:
    """Writes nothing, and returns false, if a plain compile has only direct convolutions too.

    `as_written` would also give up chains, attention in one kernel and more. So this compiles with a
    predictor that knows only that transforms take an age. The shipped one picks for the other sketches.
    """
    records = [
        tuner.Record(kernel, schedule, AN_AGE_US)
        for kernel in _transforms(workload)
        for schedule in kernel.space.sample(8)
    ]
    if not records:
        return False
    tuner.train(records, predictor := artifact.with_suffix(".predictor"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the predictor was not trained on")
        model = sureshot.compile(workload.path, dims=workload.dims, predictor=predictor)
    schedules = [kernel["schedule"] for kernel in model.info["kernels"]]
    if any(part["sketch"] == SKETCH for each in schedules for part in each.get("parts", [each])):
        raise sureshot.Error(f"{workload.name} has kept Winograd's algorithm")
    model.save(artifact)
    return True
