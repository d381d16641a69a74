"""The folders that tune.py writes, as a table, a CSV file and a plot."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import sureshot
from scripting.extras import require
from scripting.places import tag_of
from scripting.tables import markdown_table

HEADER = [
    "network",
    "target",
    "layout",
    "batch",
    "optimizer",
    "compile, s",
    "picking, s",
    "GFLOP/s",
    "ms",
    "ONNX Runtime, ms",
    "ratio",
    "precision",
]


@dataclass(frozen=True)
class Result:
    labels: tuple[str, ...]  # the header's first five
    compile_seconds: float
    picking_seconds: float  # NaN with a picker of the user's
    gflops: float
    milliseconds: float
    their_milliseconds: float  # NaN from the GPU kit
    precision: str

    @property
    def ratio(self) -> float:
        return self.milliseconds / self.their_milliseconds

    def cells(self) -> list[str]:
        figures = (*astuple(self)[1:-1], self.ratio)
        return [
            *self.labels,
            *("" if math.isnan(figure) else f"{figure:.2f}" for figure in figures),
            self.precision,
        ]


def write_result(
    root: Path,
    config: Mapping[str, Any],
    info: Mapping[str, Any],
    milliseconds: Sequence[float],
    compile_seconds: float,
) -> Path:
    """`info` is the artifact's. Returns the folder, which `config` names."""
    last = config["optimizer"] + tag_of([config.get("precision", "fp32")])
    folder = root.joinpath(*(str(config[key]) for key in ("network", "layout", "batch")), last)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").unlink(missing_ok=True)  # it is written last, and vouches for the others
    np.save(folder / "second.npy", np.array(milliseconds))
    np.save(
        folder / "flops.npy",
        1000 * sum(kernel["flops"] for kernel in info["kernels"]) / np.array(milliseconds),
    )
    np.save(folder / "end2end.npy", np.array([compile_seconds]))
    facts = {"version": 1, **config, **{name: info[name] for name in ("target", "predictor", "measurements")}}
    (folder / "config.json").write_text(json.dumps(facts, indent=2) + "\n")
    return folder


def _read(folder: Path) -> Result:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        labels = (
            config["network"],
            config["target"]["name"],
            *(config[key] for key in ("layout", "batch", "optimizer")),
        )
        seconds, flops, latency = (
            float(np.median(np.load(folder / f"{name}.npy"))) for name in ("end2end", "flops", "second")
        )
        picking, theirs = (float(config.get(key, math.nan)) for key in ("picking_seconds", "onnxruntime_ms"))
        precision = str(config.get("precision", "fp32"))
        return Result(tuple(map(str, labels)), seconds, picking, flops / 1e9, latency, theirs, precision)
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise sureshot.Error(f"{folder}: not a result as tune.py writes it: {error!r}") from error


def read_results(root: Path) -> list[Result]:
    results = [_read(path.parent) for path in sorted(root.glob("*/*/*/*/config.json"))]
    if not results:
        raise sureshot.Error(f"there are no results under {root}; run ./main.sh or eval_tuner/tune.py first")
    return results


def table_of(results: Sequence[Result]) -> str:
    return markdown_table(HEADER, [result.cells() for result in results])


def write_csv(results: Sequence[Result], path: Path) -> None:
    def as_text(cell: str) -> str:
        """A spreadsheet would take a file's name such as "=x" for a formula."""
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([HEADER, *(map(as_text, result.cells()) for result in results)])


def write_plot(results: Sequence[Result], path: Path) -> None:
    require("plots", "matplotlib")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.3 * len(results)), layout="constrained")
    axes = figure.add_subplot()
    has_rival = not any(math.isnan(result.ratio) for result in results)
    axes.barh(range(len(results)), [result.ratio if has_rival else result.milliseconds for result in results])
    names = [" ".join([*result.labels, result.precision]) for result in results]
    axes.set_yticks(range(len(results)), names, parse_math=False)
    axes.invert_yaxis()
    if has_rival:
        axes.axvline(1, color="black")
    axes.set_xlabel("latency over ONNX Runtime's on the CPU; lower is better" if has_rival else "latency, ms")
    figure.savefig(path)


def summarise(root: Path) -> None:
    results = read_results(root)
    print(table_of(results))
    write_csv(results, root / "results.csv")
    write_plot(results, root / "results.png")
    print(f"\nWrote results.csv and results.png in {root}")
