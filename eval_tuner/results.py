"""The folders that tune.py writes, as a table, a CSV file and a plot."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval_tuner.extras import require
from eval_tuner.report import markdown_table

HEADER = [
    "network",
    "target",
    "layout",
    "batch",
    "optimizer",
    "compile, s",
    "GFLOP/s",
    "ms",
    "ONNX Runtime, ms",
    "ratio",
]


class ResultError(Exception):
    """There are no results, or one cannot be read."""


@dataclass(frozen=True)
class Result:
    labels: tuple[str, ...]  # the header's first five
    compile_seconds: float
    gflops: float
    milliseconds: float
    their_milliseconds: float

    @property
    def ratio(self) -> float:
        return self.milliseconds / self.their_milliseconds

    def cells(self) -> list[str]:
        figures = (self.compile_seconds, self.gflops, self.milliseconds, self.their_milliseconds, self.ratio)
        return [*self.labels, *(f"{figure:.2f}" for figure in figures)]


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
        return Result(tuple(map(str, labels)), seconds, flops / 1e9, latency, float(config["onnxruntime_ms"]))
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise ResultError(f"{folder}: not a result as tune.py writes it: {error!r}") from error


def read_results(root: Path) -> list[Result]:
    results = [_read(path.parent) for path in sorted(root.glob("*/*/*/*/config.json"))]
    if not results:
        raise ResultError(f"there are no results under {root}; run ./main.sh or eval_tuner/tune.py first")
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
    axes.barh(range(len(results)), [result.ratio for result in results])
    axes.set_yticks(range(len(results)), [" ".join(result.labels) for result in results], parse_math=False)
    axes.invert_yaxis()
    axes.axvline(1, color="black")
    axes.set_xlabel("latency over ONNX Runtime's on the CPU; lower is better")
    figure.savefig(path)
