"""The memory that networks and compiles take. Each part gives its tables."""

import importlib
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import require_right, worst_error
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.catalog import NETWORKS, Architecture
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import mebibytes
from eval_tuner.rivals import footprint
from eval_tuner.rivals.contest import Contest, arena_over_bound
from eval_tuner.synthetic import any_size
from scripting.child import in_child
from scripting.tables import markdown_table
from sureshot._command import command

GOALS = ("speed", "memory")
THREADS = 2
Tables = Iterator[str]


def compile_to(artifact: Path, workload: Workload, goal: str, target: str = "host") -> tuple[float, int]:
    """The seconds and the private bytes that it takes."""
    options = [*workload.compile_options(), "--optimize", goal, "--target", target]
    return footprint.watch(list(map(str, [command(), "compile", workload.path, "-o", artifact, *options])))


def over_bound(model: sureshot.Model) -> str:
    return f"{arena_over_bound(model.info['arena_bytes'], model.info['arena_lower_bound_bytes']):.3f}"


def whole_mebibytes(size: float) -> str:
    return f"{size / 2**20:.{0 if size >= 100 << 20 else 1}f}"


def plans(workloads: Sequence[Workload], folder: Path) -> Tables:
    for goal in GOALS:
        rows = []
        for workload in workloads:
            seconds, private = compile_to(artifact := folder / "model.sshot", workload, goal)
            model, contest = sureshot.load(artifact), Contest(workload, artifact)
            sizes = model.info["arena_bytes"], THREADS * model.info["scratch_bytes_per_thread"]
            ratios = [contest.latency_seconds(threads, rounds=4).ratio for threads in (1, THREADS)]
            rows.append(
                [
                    workload.name,
                    *map(mebibytes, sizes),
                    over_bound(model),
                    *(f"{ratio:.2f}" for ratio in ratios),
                ]
            )
            rows[-1] += [
                f"{seconds:.1f}",
                whole_mebibytes(private),
                require_right(workload.name, contest.error(THREADS)),
            ]
        header = [f"for {goal}", "arena, MiB", "scratch, MiB", "over bound", "latency, 1", "latency, 2"]
        yield markdown_table([*header, "compile, s", "compile, MiB", "error"], rows)


def save_module(network: Architecture, path: Path) -> None:
    module = network.build().module
    importlib.import_module("torch").save(module, path)


def measure_pytorch(network: Architecture, path: Path, inputs: Tensors) -> int:
    """Its libraries are imported first, as the others' are."""
    from eval_tuner.rivals.pytorch import Eager

    importlib.import_module(
        "transformers.models.bert.modeling_bert" if network.library == "transformers" else network.library
    )
    return footprint.measure(partial(Eager, path, THREADS), inputs).peak


def peaks(workloads: Sequence[Workload], folder: Path) -> Tables:
    rows, ratios, own_rows = [], [], []
    for workload in workloads:
        inputs, artifact = workload.inputs(), folder / "model.sshot"
        load = partial(sureshot.load, artifact, threads=THREADS)
        ours, beyond = [], []
        for goal in GOALS:
            compile_to(artifact, workload, goal)
            info = load().info
            ours.append(footprint.growth(load, inputs))
            beyond.append(ours[-1].private - info["arena_bytes"] - THREADS * info["scratch_bytes_per_thread"])
        theirs = footprint.growth(partial(Reference, workload.path, THREADS), inputs).peak
        eager = ""
        if isinstance(network := NETWORKS.get(workload.name), Architecture):
            in_child(save_module, network, folder / "model.pt")
            eager = whole_mebibytes(in_child(measure_pytorch, network, folder / "model.pt", inputs))
        ratios.append([growth.peak / theirs for growth in ours])
        sizes = info["weights_bytes"], *(growth.peak for growth in ours), theirs
        rows.append(
            [workload.name, *map(whole_mebibytes, sizes), eager, *(f"{ratio:.2f}" for ratio in ratios[-1])]
        )
        own_rows.append(
            [
                workload.name,
                *map(mebibytes, beyond),
                whole_mebibytes(footprint.shared_growth_bytes(load, inputs, 4)),
            ]
        )

    rows.append(
        [
            "geometric mean",
            *[""] * 5,
            *(f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios, strict=True)),
        ]
    )
    yield markdown_table(
        ["peak, MiB", "weights", *GOALS, "ONNX Runtime", "PyTorch", *(f"ratio, {goal}" for goal in GOALS)],
        rows,
    )
    yield markdown_table(
        ["MiB", *(f"private beyond the plan, {goal}" for goal in GOALS), "four processes"], own_rows
    )


def cuda(workloads: Sequence[Workload], folder: Path) -> Tables:
    rows = []
    for workload in workloads:
        inputs, models = workload.inputs(), []
        for goal in GOALS:
            compile_to(folder / goal, workload, goal, "cuda:sm_90")
            models.append(sureshot.load(folder / goal, emulate=True))
        resident, streamed = (model.info for model in models)
        error = worst_error(models[1].run(inputs), Reference(workload.path).run(inputs))
        sizes = resident["device_bytes"], streamed["device_bytes"], streamed["pinned_bytes"]
        share = streamed["device_bytes"] / streamed["weights_bytes"]
        rows.append(
            [
                workload.name,
                *map(whole_mebibytes, sizes),
                f"{share:.2f}",
                *map(over_bound, models),
                require_right(workload.name, error),
            ]
        )
    header = ["MiB", *(f"device, {goal}" for goal in GOALS), "pinned", "over weights"]
    yield markdown_table([*header, *(f"over bound, {goal}" for goal in GOALS), "error"], rows)


def large(_: Sequence[Workload], folder: Path) -> Tables:
    rows = []
    for layers, width in ((12, 2048), (1, 8192)):
        workload = Workload(f"{layers} × {width}", folder / "large.onnx")
        any_size.write_transformer(workload.path, layers, width)
        seconds, private = compile_to(artifact := folder / "large.sshot", workload, "speed")
        contest, weights = Contest(workload, artifact), workload.path.with_suffix(".data").stat().st_size
        peak = contest.peak_growth_bytes(THREADS)
        rows.append(
            [
                workload.name,
                whole_mebibytes(weights),
                f"{seconds:.1f}",
                *map(whole_mebibytes, (private, peak.ours)),
            ]
        )
        rows[-1] += [
            f"{peak.ours / weights:.3f}",
            whole_mebibytes(peak.theirs),
            require_right(workload.name, contest.error(THREADS)),
        ]
    header = ["layers × width", "weights, MiB", "compile, s", "compile, MiB", "peak, MiB", "over weights"]
    yield markdown_table([*header, "ONNX Runtime's peak, MiB", "error"], rows)


def depth(_: Sequence[Workload], folder: Path) -> Tables:
    writers: dict[str, Callable[[Path, int], None]] = {
        "dense blocks": any_size.write_dense_network,
        "transformer layers": partial(any_size.write_transformer, width=128),
    }
    rows = []
    for (name, write), goal in itertools.product(writers.items(), GOALS):
        rows.append([f"{name}, for {goal}"])
        for count in (10, 100, 1000):
            write(path := folder / "deep.onnx", count)
            seconds, private = compile_to(folder / "deep.sshot", Workload(name, path), goal)
            rows[-1] += [f"{seconds:.2f}", whole_mebibytes(private)]
    yield markdown_table(
        ["compile", *(f"{count}: {unit}" for count in (10, 100, 1000) for unit in ("s", "MiB"))], rows
    )


PARTS = {part.__name__: part for part in (plans, peaks, cuda, large, depth)}


def measure(workloads: Sequence[Workload], parts: Sequence[str]) -> None:
    for name in parts:
        with tempfile.TemporaryDirectory() as folder:
            for table in PARTS[name](workloads, Path(folder)):
                print(table, end="\n\n", flush=True)
