"""Scores training on records that it has not seen. A kernel's rows are alike, so they stay together."""

import hashlib
import tempfile
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scripting.extras import require
from scripting.splits import shape_of
from sureshot import tuner
from sureshot.tuner._records import by_space

LEFT_OUT = 0.2

#: What the records on either side of a split must not share. A record without one is always trained on.
SPLITS: dict[str, Callable[[tuner.Record], Hashable]] = {
    "shape": lambda record: shape_of(record.kernel),
    "network": lambda record: record.origin.get("network", ""),
}


@dataclass(frozen=True)
class Outcome:
    """One kernel's timings of one sketch, and what was predicted of them."""

    sketch: str
    measured: NDArray[np.float64]
    predicted: NDArray[np.float64]

    def top(self, count: int) -> float:
        """The best time over the best of that many favourites."""
        return float(
            self.measured.min() / self.measured[np.argsort(self.predicted, kind="stable")[:count]].min()
        )

    def rank_correlation(self) -> float:
        """Spearman's; 0 if either side is all one value."""
        first, second = (_ranks(values) - (len(values) - 1) / 2 for values in (self.measured, self.predicted))
        return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    ordered = np.sort(values)
    return np.asarray((ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - 1) / 2)


def split(
    records: Sequence[tuner.Record], key: Callable[[tuner.Record], Hashable]
) -> tuple[list[tuner.Record], list[tuner.Record]]:
    """Those to train on and those to test on. A shape that is tested is never trained on."""
    keys = sorted(
        {key(record) for record in records} - {""},
        key=lambda each: hashlib.sha256(repr(each).encode()).digest(),
    )
    left_out = set(keys[: round(LEFT_OUT * len(keys))])
    test = [record for record in records if key(record) in left_out]
    shapes = {shape_of(record.kernel) for record in test}
    return [record for record in records if shape_of(record.kernel) not in shapes], test


def splits_by_machine(
    records: Sequence[tuner.Record],
) -> dict[str, tuple[list[tuner.Record], list[tuner.Record]]]:
    """Each machine's records to test on, with all the others' to train on. None if there is only one."""
    machines = sorted({machine_of(record) for record in records})
    return {
        name: ([r for r in records if machine_of(r) != name], [r for r in records if machine_of(r) == name])
        for name in machines
        if len(machines) > 1
    }


def machine_of(record: tuner.Record) -> str:
    """Virtual machines often give their CPUs one name, but their caches differ."""
    l2_bytes = record.kernel.target.get("l2_bytes")
    return f"{record.machine}, {l2_bytes >> 10} KiB of L2" if l2_bytes else record.machine


def validate(training: Sequence[tuner.Record], test: Sequence[tuner.Record]) -> list[Outcome]:
    sketches = {record.schedule.sketch for record in training}
    groups = by_space(record for record in test if record.schedule.sketch in sketches)
    if not groups:
        return []
    with tempfile.TemporaryDirectory() as folder:
        tuner.train(training, predictor := Path(folder) / "predictor")
        return [
            Outcome(
                group[0].schedule.sketch,
                np.array([record.us for record in group]),
                tuner.predict(group[0].kernel, (record.schedule for record in group), predictor),
            )
            for group in groups
            if len(group) > 1
        ]


def write_plot(outcomes: Sequence[Outcome], path: Path) -> None:
    require("plots", "matplotlib")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="measured, µs", ylabel="predicted, µs")
    for sketch in sorted({outcome.sketch for outcome in outcomes}):
        own = [outcome for outcome in outcomes if outcome.sketch == sketch]
        measured, predicted = np.concatenate([[each.measured, each.predicted] for each in own], axis=1)
        axes.scatter(measured, predicted, s=3, alpha=0.4, linewidths=0, label=sketch)
    axes.axline((1, 1), (10, 10), color="black", linewidth=0.5)
    axes.set_title("Shapes that were left out of training")
    axes.legend(markerscale=4)
    figure.savefig(path, dpi=150)
