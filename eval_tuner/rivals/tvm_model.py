"""Apache TVM: tunes, compiles and runs a workload for one thread of this CPU."""

import contextlib
import logging
import sys
import time
from pathlib import Path

import onnx
import tvm
from tvm import relax
from tvm.ir.utils import derived_object
from tvm.relax.frontend.onnx import from_onnx
from tvm.s_tir import meta_schedule
from tvm.target import codegen

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.workload import Workload

TARGET = tvm.target.Target({"kind": "llvm", "mcpu": codegen.llvm_get_system_cpu(), "num-cores": 1})
DESCRIPTION = f"Apache TVM {tvm.__version__} (LLVM {codegen.llvm_version_major()}, {TARGET.attrs['mcpu']})"

#: A quarter of TVM's defaults, with which the first visit to each kernel would take much of the time.
TRIALS_PER_ROUND, POPULATION = 16, 128
#: Kernels that differ only in their epilogues share their trials.
EQUALITY = "anchor-block"
#: Lets the search vectorise over channels. TVM's unscheduled loops are slower in it, so they keep NCHW.
TUNED_LAYOUTS = {"relax.nn.conv2d": ["NHWC", "HWIO"]}
#: What the database records for a trial that failed.
FAILED_SECONDS = 1e10


def _fused(workload: Workload, layouts: dict[str, list[str]]) -> tvm.IRModule:
    """The network as fused kernels, with its weights as constants whose layout the tuner may choose."""
    shapes = {name: list(value.shape) for name, value in workload.inputs().items()}
    passes = [
        relax.transform.DecomposeOpsForInference(),
        relax.transform.ConvertLayout(layouts),
        relax.transform.CanonicalizeBindings(),
        relax.get_pipeline("zero"),
        relax.transform.AttachAttrLayoutFreeBuffers(),
    ]
    with TARGET:
        return tvm.transform.Sequential(passes)(from_onnx(onnx.load(workload.path), shapes))


@tvm.error.register_error
class _OutOfTimeError(Exception):
    """The only way out of MetaSchedule's loop, which counts trials and not seconds."""


@derived_object
class _Deadline(meta_schedule.measure_callback.PyMeasureCallback):
    """Ends the search after the round in which the time runs out."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def apply(self, scheduler: meta_schedule.TaskScheduler, *_: object) -> None:
        # The first rounds of all kernels are reported together, and none may be lost.
        is_last_report = sum(bool(task.measure_candidates) for task in scheduler.tasks_) == 1
        if is_last_report and time.monotonic() > self._end:
            raise _OutOfTimeError


def _database(folder: Path) -> meta_schedule.Database:
    return meta_schedule.database.JSONDatabase(work_dir=str(folder), module_equality=EQUALITY)


def tune(workload: Workload, folder: Path, seconds: float) -> None:
    """Fills a database in `folder`. Every kernel gets one round, however short the time."""

    # TVM's own does the same, but spends seconds of each round importing tensor intrinsics that go unused.
    def build(kernel: tvm.IRModule, target: tvm.target.Target, _: object) -> tvm.runtime.Module:
        packed = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(kernel)
        return tvm.tirx.build(packed, target)

    deadline = _Deadline(seconds)
    logging.getLogger(meta_schedule.__name__).setLevel(logging.INFO)
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(_OutOfTimeError):
        meta_schedule.relax_integration.tune_relax(
            _fused(workload, TUNED_LAYOUTS),
            params={},
            target=TARGET,
            work_dir=str(folder),
            max_trials_global=10**6,
            num_trials_per_iter=TRIALS_PER_ROUND,
            strategy=meta_schedule.search_strategy.EvolutionarySearch(population_size=POPULATION),
            builder=meta_schedule.builder.LocalBuilder(f_build=build),
            database=_database(folder),
            measure_callbacks=[*meta_schedule.MeasureCallback.create("default"), deadline],
            module_equality=EQUALITY,
        )


def count_trials(folder: Path) -> int:
    """Those that were built and timed."""
    records = _database(folder).get_all_tuning_records()
    return sum(float(record.run_secs[0]) < FAILED_SECONDS for record in records)


def compile_untuned(workload: Workload, library: Path) -> None:
    tvm.compile(_fused(workload, {}), TARGET).export_library(str(library))


def compile_tuned(workload: Workload, library: Path, folder: Path) -> None:
    """With the best schedules that `tune` found, and the weights packed for them ahead of time."""
    module = _fused(workload, TUNED_LAYOUTS)
    with TARGET, _database(folder):
        module = relax.transform.MetaScheduleApplyDatabase(enable_warning=True)(module)
    module = relax.transform.SplitLayoutRewritePreproc()(module)
    module = relax.transform.FoldConstant()(module)
    tvm.compile(module, TARGET).export_library(str(library))


class Model:
    """A compiled library that runs as our models do."""

    def __init__(self, workload: Workload, library: Path) -> None:
        self._main = relax.VirtualMachine(tvm.runtime.load_module(str(library)), tvm.cpu())["main"]
        self._outputs = [value.name for value in onnx.load(workload.path).graph.output]

    def run(self, inputs: Tensors) -> Tensors:
        results = self._main(*map(tvm.runtime.tensor, inputs.values()))
        results = [results] if len(self._outputs) == 1 else results
        return {name: result.numpy() for name, result in zip(self._outputs, results, strict=True)}
