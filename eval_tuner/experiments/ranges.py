"""Artifacts that take many shapes, beside exact compiles and ONNX Runtime."""

import importlib
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

import sureshot
from eval_tuner.checking.accuracy import require_right, worst_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.experiments.borders import sizes_to_check
from eval_tuner.experiments.new_shapes import new_shape_seconds, random_sizes
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import milliseconds
from eval_tuner.rivals.contest import arena_over_bound
from eval_tuner.timing.compiling import compile_seconds
from eval_tuner.timing.latency import median_latencies
from scripting.child import in_child
from scripting.extras import require
from scripting.tables import markdown_table
from sureshot import _native

THREADS = (1, 2)
ROUNDS = 3
ALTERNATIONS = 50


@dataclass(frozen=True)
class Ranged:
    ranges: Mapping[str, tuple[int, int]]  # of the sizes that are checked
    timed: Sequence[tuple[int, ...]]  # a size for each range
    alternated: tuple[tuple[int, ...], tuple[int, ...]]  # small, so that a new shape's cost shows


def _texts(batch: str, length: str) -> Ranged:
    timed = [(1, 1), (1, 7), (1, 31), (1, 128), (1, 509), (3, 53), (16, 128)]
    return Ranged({batch: (1, 16), length: (1, 512)}, timed, ((1, 15), (1, 16)))


IMAGES = Ranged(
    {"height": (64, 640), "width": (64, 640)},
    [(64, 64), (127, 211), (224, 224), (480, 640)],
    ((128, 160), (160, 128)),
)
NETWORKS = {
    "electra-small": _texts("batch", "seq"),
    "minilm": _texts("batch_size", "sequence_length"),
    "bert": _texts("batch", "seq"),
    "resnet-50": Ranged({"batch": (1, 16)}, [(1,), (2,), (5,), (16,)], ((1,), (2,))),
    "fcn_resnet50": IMAGES,
    "lraspp_mobilenet_v3_large": IMAGES,
}


def _export(name: str, path: Path) -> None:
    require("torch", "torch", "torchvision", "transformers")
    if name == "gpt-2":
        require("exporters", "onnxscript")
        generator().export(path)
    else:
        importlib.import_module("eval_tuner.zoo.open_shapes").write(name, path)


def generator() -> ModuleType:
    return importlib.import_module("examples.generate_text")


def file_of(name: str) -> Path:
    if name == "minilm":
        return find_workload(name).path
    return cached_model(f"{name}-open", lambda path: in_child(_export, name, path))


def ratio_to_exact(ranged: Path, workload: Workload) -> list[float]:
    sureshot.compile(workload.path, dims=workload.dims).save(exact := ranged.with_name("exact.sshot"))
    inputs, ratios = workload.inputs(), []
    for threads in THREADS:
        runs = [partial(sureshot.load(path, threads=threads).run, inputs) for path in (ranged, exact)]
        ours, theirs = median_latencies(runs, ROUNDS, may_spin=threads > 1)
        ratios.append(ours / theirs)
    print(f"  {dict(workload.dims)}: {ratios[0]:.2f}, {ratios[1]:.2f}", file=sys.stderr)
    return ratios


def _workload(name: str, sizes: Sequence[int]) -> Workload:
    return Workload(name, file_of(name), dict(zip(NETWORKS[name].ranges, sizes, strict=True)))


def check(name: str, artifact: Path) -> list[str]:
    """The number of shapes checked, the worst error, and the worst arena over its bound."""
    path = file_of(name)
    model, reference = sureshot.load(artifact), Reference(path, threads=2)
    errors, arenas = [], []
    for dims in sizes_to_check(model.info, NETWORKS[name].ranges):
        inputs = Workload(name, path, dims).inputs()
        errors.append(worst_error(model.run(inputs), reference.run(inputs)))
        arenas.append(arena_over_bound(*_native.last_arena()))
    return [str(len(errors)), require_right(name, max(errors)), _mean_and_worst(arenas)]


def time_runs(name: str, artifact: Path) -> list[str]:
    """The latency over that of exact compiles on each number of threads, and what a new shape adds."""
    network = NETWORKS[name]
    ratios = zip(*(ratio_to_exact(artifact, _workload(name, sizes)) for sizes in network.timed), strict=True)
    first, second = (_workload(name, sizes).inputs() for sizes in network.alternated)
    new, same = new_shape_seconds(sureshot.load(artifact, threads=1).run, first, second, ALTERNATIONS)
    return [*map(_mean_and_worst, ratios), f"{1e6 * (new - same):.0f} µs, {100 * (new / same - 1):.1f} %"]


def _mean_and_worst(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f} ({max(ratios):.2f})"


def network_row(name: str, gives_ranges: bool, is_timed: bool) -> list[str]:
    print(f"Measuring {name}", file=sys.stderr)
    ranges, unsized = NETWORKS[name].ranges, Workload(name, file_of(name))
    flags = [f"--dim={symbol}={low}..{high}" for symbol, (low, high) in ranges.items() if gives_ranges]
    with tempfile.TemporaryDirectory() as folder:
        artifact, fixed = Path(folder, "ranged.sshot"), Path(folder, "largest.sshot")
        seconds = compile_seconds(unsized, artifact, flags)
        row = [name, *check(name, artifact)]
        if not is_timed:
            return row
        largest = _workload(name, [high for _, high in ranges.values()])
        seconds = min(seconds, compile_seconds(unsized, artifact, flags))
        fixed_seconds = min(compile_seconds(largest, fixed) for _ in range(2))
        size = artifact.stat().st_size / fixed.stat().st_size
        return [*row, *time_runs(name, artifact), f"{seconds / fixed_seconds:.2f}", f"{size:.2f}"]


def networks(names: Sequence[str], gives_ranges: bool, is_timed: bool) -> str:
    header = ["network", "shapes checked", "error", "arena"]
    if is_timed:
        header += ["latency, 1 thread", "2 threads", "a new shape adds", "compile", "file"]
    return markdown_table(header, [network_row(name, gives_ranges, is_timed) for name in names])


def race(
    path: Path, dims: Mapping[str, tuple[int, int]], job: Callable[[Callable[[Tensors], Tensors]], object]
) -> Iterator[tuple[int, float, float]]:
    """For each count of threads, the seconds that the job takes with us and with ONNX Runtime."""
    with tempfile.TemporaryDirectory() as folder:
        sureshot.compile(path, dims=dims).save(artifact := Path(folder) / "model.sshot")
        for threads in THREADS:
            rivals = sureshot.load(artifact, threads=threads).run, Reference(path, threads).run
            ours, theirs = median_latencies([partial(job, each) for each in rivals], ROUNDS)
            yield threads, ours, theirs


def rates_table(unit: str, count: int, times: Iterator[tuple[int, float, float]]) -> str:
    rows = [
        [str(n), f"{count / ours:.1f}", f"{count / theirs:.1f}", f"{theirs / ours:.2f}"]
        for n, ours, theirs in times
    ]
    return markdown_table(["threads", f"Sureshot, {unit}/s", f"ONNX Runtime, {unit}/s", "speed"], rows)


def stream() -> str:
    """Single texts, whose lengths are spread evenly over the logarithms from 4 to 512."""
    lengths = np.random.default_rng(0).permutation(np.geomspace(4, 512, 100).round().astype(int))
    path = file_of("minilm")
    requests = [Workload("", path, {"batch_size": 1, "sequence_length": n}).inputs() for n in lengths]
    times = race(path, {}, lambda run: [run(request) for request in requests])
    return rates_table("requests", len(requests), times)


def gpt2() -> str:
    count, path, example = 64, file_of("gpt-2"), generator()
    prompt = example.transformers.AutoTokenizer.from_pretrained(example.MODEL).encode(
        "When the compiler had finished, the engineer looked at the numbers and said"
    )
    theirs = example.WithCache().model.generate(
        example.torch.tensor([prompt]), do_sample=False, max_new_tokens=count, pad_token_id=0
    )
    ours = list(example.generate(sureshot.compile(path).run, prompt, count))
    if ours != theirs[0, len(prompt) :].tolist():
        raise sureshot.Error("GPT-2's greedy tokens are not those of transformers")
    return rates_table(
        "tokens", count, race(path, {}, lambda run: list(example.generate(run, prompt, count)))
    )


def detector() -> str:
    path, rows = file_of("detector"), []
    with tempfile.TemporaryDirectory() as folder:
        sureshot.compile(path).save(artifact := Path(folder) / "model.sshot")
        model, reference = sureshot.load(artifact, threads=1), Reference(path)
    image = np.random.default_rng(1).integers(256, size=model.info["inputs"][0]["shape"], dtype=np.uint8)
    for least_score in (2, 0.55, 0.5, 0.4):
        inputs: Tensors = {"image": image, "least_score": np.array(least_score, np.float32)}
        expected = reference.run(inputs)
        error = require_right("the detector", worst_error(model.run(inputs), expected))
        times = median_latencies([partial(model.run, inputs), partial(reference.run, inputs)], ROUNDS)
        rows.append([str(least_score), str(len(expected["boxes"])), error, *map(milliseconds, times)])
    return markdown_table(["least score", "boxes", "error", "Sureshot, ms", "ONNX Runtime, ms"], rows)


APPLICATIONS: dict[str, Callable[[], str]] = {
    "random-sizes": lambda: random_sizes(file_of("electra-small"), {"batch": 3, "seq": 64}),
    "stream": stream,
    "gpt-2": gpt2,
    "detector": detector,
}
PARTS = (*NETWORKS, *APPLICATIONS)
QUICK_PARTS = ("electra-small", "minilm", "resnet-50", "lraspp_mobilenet_v3_large", "random-sizes")


def measure(parts: Sequence[str], gives_ranges: bool, is_timed: bool) -> None:
    if names := [name for name in parts if name in NETWORKS]:
        print(networks(names, gives_ranges, is_timed), end="\n\n", flush=True)
    for name in parts:
        if name in APPLICATIONS:
            print(APPLICATIONS[name](), end="\n\n", flush=True)
