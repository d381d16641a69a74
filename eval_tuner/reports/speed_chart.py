"""Each network's speed over its rivals', as bars, with a panel for each precision.

The figures are kept beside the picture, in a JSON file of the same name. So each panel can be measured on its
own, and on another machine.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from eval_tuner.reports.figures import count_threads
from scripting.extras import require

#: In the order of the panels.
TITLES = {
    "fp32": "fp32, over the faster of ONNX Runtime and OpenVINO in fp32",
    "bf16": "bf16, over OpenVINO in bf16",
    "int8": "int8 files, over the faster of ONNX Runtime and OpenVINO on the same file",
}
NOTE = "OpenVINO's default is bf16 on CPUs that have it. For the fp32 panel it is held to fp32."
COLOURS = ("#1f5fa8", "#8fb8e3")
INCHES_OF_A_NETWORK = 0.3
INCHES_OF_A_FRAME = 0.9  # a panel's title and ticks


@dataclass(frozen=True)
class Panel:
    machine: str
    threads: Sequence[int]
    speeds: Mapping[str, Sequence[float]]  # by network, for each count of threads


def store_panel(path: Path, precision: str, panel: Panel) -> dict[str, Panel]:
    """Replaces the precision's panel in the file of figures, and returns all that it then holds."""
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    speeds = {name: [round(speed, 2) for speed in row] for name, row in panel.speeds.items()}
    stored[precision] = asdict(panel) | {"speeds": speeds}
    path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
    return {name: Panel(**stored[name]) for name in TITLES if name in stored}


def update_chart(path: Path, precision: str, panel: Panel) -> None:
    """Draws the chart again, with this panel for the precision and the others as they were."""
    panels = store_panel(path.with_suffix(".json"), precision, panel)
    require("plots", "matplotlib")
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    heights = [INCHES_OF_A_FRAME + INCHES_OF_A_NETWORK * len(each.speeds) for each in panels.values()]
    figure = Figure(figsize=(7, sum(heights) + INCHES_OF_A_FRAME / 2), layout="constrained")
    column = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (name, each) in zip(column, panels.items(), strict=True):
        _draw(axes, TITLES[name], each)
    column[-1].set_xlabel("times as fast")
    figure.supxlabel(NOTE, fontsize=8)
    with rc_context({"svg.hashsalt": "sureshot"}):  # the same figures then give the same file
        figure.savefig(path, dpi=120, metadata={"Date": None} if path.suffix == ".svg" else None)


def _draw(axes: Any, title: str, panel: Panel) -> None:
    names, rows = zip(*sorted(panel.speeds.items(), key=lambda each: each[1][0]), strict=True)
    thickness = 0.8 / len(panel.threads)
    for i, (threads, speeds) in enumerate(zip(panel.threads, zip(*rows, strict=True), strict=True)):
        places = [place + 0.4 - (i + 0.5) * thickness for place in range(len(names))]
        colour = COLOURS[i % len(COLOURS)]
        bars = axes.barh(places, speeds, thickness, color=colour, label=count_threads(threads))
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(f"{title}\n{panel.machine}", loc="left", fontsize=9, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
