"""One network's figures, each printed as soon as it is known."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import count_threads, cpu_name, mebibytes, milliseconds
from eval_tuner.rivals.contest import Contest, arena_over_bound
from eval_tuner.synthetic.densenet import demo_workload
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies

ROUNDS = 4


def show(label: str, text: str) -> None:
    print(f"  {label:<12} {text}", flush=True)


def demonstrate(workload: Workload, artifact: Path, compile_options: Sequence[str], threads: int) -> None:
    print(f"{workload.name} on {cpu_name()}, {count_threads(threads)}", flush=True)
    seconds = compile_seconds(workload, artifact, compile_options)
    info = sureshot.load(artifact, threads=1).info
    show("compile", f"{seconds:.2f} s, {len(info['kernels'])} kernels, {info['measurements']} timings taken")

    contest = Contest(workload, artifact)
    error = contest.error(threads)
    show("error", f"{error:.1e} against ONNX Runtime (relative L2)")
    if error > TOLERANCE:
        raise sureshot.Error(f"the results differ from ONNX Runtime's by more than {TOLERANCE:.0e}")

    latency = contest.latency_seconds(threads, ROUNDS)
    show("latency", f"{milliseconds(latency.ours)} ms (ONNX Runtime: {milliseconds(latency.theirs)} ms)")

    arena, bound = info["arena_bytes"], info["arena_lower_bound_bytes"]
    ratio = arena_over_bound(arena, bound)
    show("arena", f"{mebibytes(arena)} MiB, {ratio:.2f} × its lower bound of {mebibytes(bound)} MiB")
    show("weights", f"{mebibytes(info['weights_bytes'])} MiB")
    peak = contest.peak_growth_bytes(threads)
    show("peak memory", f"{mebibytes(peak.ours)} MiB (ONNX Runtime: {mebibytes(peak.theirs)} MiB)")


def add_int8(workload: Workload, artifact: Path, compile_options: Sequence[str], threads: int) -> None:
    """`artifact` is the one in fp32."""
    print("with --precision int8", flush=True)
    narrow = artifact.with_stem("int8")
    seconds = compile_seconds(workload, narrow, [*compile_options, "--precision=int8"])
    show("compile", f"{seconds:.2f} s, with no calibration")
    show("error", f"{Contest(workload, narrow).error(threads):.1e} against ONNX Runtime on the same file")

    inputs, models = workload.inputs(), [sureshot.load(each, threads=threads) for each in (narrow, artifact)]
    ours, before = median_latencies([partial(model.run, inputs) for model in models], ROUNDS)
    show("latency", f"{milliseconds(ours)} ms, {before / ours:.2f} times as fast as without it")
    show("weights", f"{mebibytes(models[0].info['weights_bytes'])} MiB")


def demo(
    model: str | None,
    dims: Mapping[str, int],
    shapes: Mapping[str, tuple[int, ...]],
    compile_options: Sequence[str],
    threads: int,
) -> None:
    workload = find_workload(model) if model else demo_workload()
    workload = replace(workload, dims={**workload.dims, **dims}, shapes=shapes)
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.sshot"
        demonstrate(workload, artifact, compile_options, threads)
        if not any(option.startswith(("--precision", "--dump")) for option in compile_options):
            add_int8(workload, artifact, compile_options, threads)
