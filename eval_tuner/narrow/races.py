"""A narrow artifact beside other runtimes, and beside our own fp32."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.narrow.direct import compile_direct
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import describe_cpu
from eval_tuner.rivals.openvino import OpenVino, default_precision
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies
from scripting.child import in_child

OURS, FP32, DIRECT = "Sureshot", "our fp32", "our fp32, direct"
ONNX_RUNTIME, OPENVINO = "ONNX Runtime", "OpenVINO"
QUANTIZED_SEEDS = (0, 1, 2)  # one input would leave the ratio of two errors to luck


class Runner(Protocol):
    def run(self, inputs: Tensors, /) -> Tensors: ...


#: By name, what loads each contestant, given `threads=`.
Field = Mapping[str, Callable[..., Runner]]


@dataclass(frozen=True)
class Pace:
    threads: Sequence[int]
    rounds: int
    turn_seconds: float


@dataclass(frozen=True)
class Race:
    """What was measured of one network."""

    network: str
    machine: str
    threads: Sequence[int]
    seconds: Mapping[str, Sequence[float]]  # by who ran, for each count of threads
    errors: Mapping[str, float]  # by who ran, against the float model
    weights_over_file: float
    openvino_precision: str  # of its floats; empty if it did not run

    def speeds(self, *rivals: str) -> list[float]:
        """For each count of threads, the fastest rival's latency over ours."""
        theirs = zip(*(self.seconds[rival] for rival in rivals if rival in self.seconds), strict=True)
        return [min(times) / ours for times, ours in zip(theirs, self.seconds[OURS], strict=False)]


def _heat(
    field: Field, threads: int, pace: Pace, inputs: Tensors, cases: Sequence[tuple[Tensors, Tensors]]
) -> tuple[dict[str, float], dict[str, float]]:
    """Each one's median seconds; and, if there are cases of inputs and right results, its mean error."""
    runners = {name: load(threads=threads) for name, load in field.items()}
    errors = {
        name: statistics.mean(worst_error(runner.run(given), right) for given, right in cases)
        for name, runner in runners.items()
        if cases and name not in (FP32, DIRECT)
    }
    runs = [partial(runner.run, inputs) for runner in runners.values()]
    seconds = median_latencies(runs, pace.rounds, pace.turn_seconds, may_spin=threads > 1)
    return dict(zip(runners, seconds, strict=True)), errors


def _try_loading(load: Callable[..., Runner]) -> None:
    load(threads=1)


def _openvino_fails(field: Field) -> bool:
    """It refuses some quantised files, and crashes on others."""
    try:
        in_child(_try_loading, field[OPENVINO])
    except RuntimeError as error:  # a crashed child's is one too
        print(f"OpenVINO cannot load the file: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
        return True
    return False


def _heats(
    field: Field, pace: Pace, cases: Sequence[tuple[Tensors, Tensors]]
) -> list[tuple[dict[str, float], dict[str, float]]]:
    """One for each count of threads, in a process of its own. The first has the errors."""
    try:
        return [
            in_child(_heat, field, threads, pace, cases[0][0], () if later else cases)
            for later, threads in enumerate(pace.threads)
        ]
    except RuntimeError as error:
        if OPENVINO in field and _openvino_fails(field):
            return _heats({name: load for name, load in field.items() if name != OPENVINO}, pace, cases)
        raise sureshot.Error(f"a run has failed: {error}") from error


def _race(workload: Workload, artifact: Path, rivals: Field, pace: Pace, samples: Sequence[Tensors]) -> Race:
    reference = Reference((workload.original or workload).path)
    cases = [(inputs, reference.run(inputs)) for inputs in samples]
    heats = _heats({OURS: partial(sureshot.load, artifact), **rivals}, pace, cases)
    first_seconds, errors = heats[0]
    return Race(
        workload.name,
        describe_cpu(),
        pace.threads,
        {name: [seconds[name] for seconds, _ in heats] for name in first_seconds},
        errors,
        sureshot.load(artifact, threads=1, verify=False).info["weights_bytes"] / workload.path.stat().st_size,
        default_precision() if OPENVINO in first_seconds else "",
    )


def race_quantized(workload: Workload, pace: Pace, with_peers: bool) -> Race:
    """Beside the peers at their defaults on the same file, and beside our compiles of the float model."""
    samples = [workload.inputs(seed) for seed in QUANTIZED_SEEDS]
    rivals: dict[str, Callable[..., Runner]] = {}
    if with_peers:
        rivals[ONNX_RUNTIME] = partial(Reference, workload.path)
        rivals[OPENVINO] = partial(OpenVino, workload.path, samples[0], precision=None)
    with tempfile.TemporaryDirectory() as folder:
        ours, fp32, direct = (Path(folder) / f"{name}.sshot" for name in ("ours", "fp32", "direct"))
        compile_seconds(workload, ours)
        if workload.original:
            compile_seconds(workload.original, fp32)
            rivals[FP32] = partial(sureshot.load, fp32)
            if compile_direct(workload.original, direct):
                rivals[DIRECT] = partial(sureshot.load, direct)
        return _race(workload, ours, rivals, pace, samples)


def race_precision(workload: Workload, precision: str, pace: Pace, with_peers: bool) -> Race:
    """A float file with `--precision`, beside our fp32, and beside OpenVINO at its defaults."""
    inputs = workload.inputs()
    with tempfile.TemporaryDirectory() as folder:
        ours, fp32 = Path(folder) / "ours.sshot", Path(folder) / "fp32.sshot"
        compile_seconds(workload, ours, [f"--precision={precision}"])
        compile_seconds(workload, fp32)
        rivals: dict[str, Callable[..., Runner]] = {FP32: partial(sureshot.load, fp32)}
        if with_peers:
            rivals[OPENVINO] = partial(OpenVino, workload.path, inputs, precision=None)
        return _race(workload, ours, rivals, pace, [inputs])
