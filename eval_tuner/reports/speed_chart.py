"""Each network's speed over its rivals', as bars."""

from collections.abc import Sequence
from pathlib import Path

from eval_tuner.reports.figures import count_threads
from scripting.extras import require


def write_chart(
    speeds: Sequence[tuple[str, Sequence[float]]], thread_counts: Sequence[int], path: Path
) -> None:
    """Each network has a speed for each of two counts of threads."""
    require("plots", "matplotlib")
    from matplotlib.figure import Figure

    names, rows = zip(*sorted(speeds, key=lambda each: each[1][0]), strict=True)
    columns = zip(*rows, strict=True)
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot()
    for threads, column, shift, colour in zip(
        thread_counts, columns, (0.2, -0.2), ("#1f5fa8", "#8fb8e3"), strict=True
    ):
        places = [place + shift for place in range(len(names))]
        bars = axes.barh(places, column, 0.4, color=colour, label=count_threads(threads))
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast as the faster of ONNX Runtime and OpenVINO")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=120)
