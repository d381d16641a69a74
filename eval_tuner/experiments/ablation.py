"""Top-1 of predictors whose records were sampled with and without -p and -e."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sureshot
from eval_tuner.picks.references import Reference, read_references
from eval_tuner.picks.top import ESTIMATE, Times, look_up, scorer_of, time_afresh, top_1
from scripting.extras import require
from scripting.places import ROOT, SHIPPED, kind_of
from scripting.progress import progress_bar
from scripting.tables import markdown_table
from sureshot import tuner

ARMS = {"neither": [], "p": ["-p"], "e": ["-e"], "both": ["-p", "-e"]}
ROWS = [
    "trees, neither flag",
    "trees, `-p`",
    "trees, `-e`",
    "trees, both",
    "analytical estimate",
    "neural, both",
    "random",
]


@dataclass(frozen=True)
class Settings:
    """The command's flags."""

    save: Path | None
    timings: int
    target: str
    references: Path | None
    measure: bool


def records_of(arm: str, settings: Settings) -> list[tuner.Record]:
    folder = (settings.save or SHIPPED / "ablation") / arm
    kind = kind_of(settings.target)
    if settings.save:
        flags = [f"--target={settings.target}", f"--timings={settings.timings}", f"--save={folder}"]
        subprocess.run(
            [sys.executable, ROOT / "dataset_generate/sampling.py", *ARMS[arm], *flags],
            stdout=sys.stderr,
            check=True,
        )
    records = [each for each in tuner.read_records(folder) if kind_of(each.kernel) == kind]
    if len(records) < settings.timings:
        raise sureshot.Error(
            f"{folder} has only {len(records)} records for this target; give --save to sample"
        )
    return records[: settings.timings]


def _study(settings: Settings, scratch: Path) -> str:
    networks = {
        name: kernels
        for name, kernels in read_references(settings.references, settings.target).items()
        if all(reference.is_unseen for reference in kernels)
    }
    records = {arm: records_of(arm, settings) for arm in ARMS}
    for arm in ARMS:
        tuner.train(records[arm], scratch / arm)
    require("torch", "torch")
    from eval_tuner.neural import NeuralPredictor

    neural = NeuralPredictor(records["both"])

    def times_of(reference: Reference) -> Times:
        if not settings.measure:
            return look_up(reference, [*(scorer_of(scratch / arm) for arm in ARMS), ESTIMATE, neural])
        picks = [tuner.rank(reference.kernel, scratch / arm)[0] for arm in ARMS]
        return time_afresh(
            reference,
            [*picks, tuner.rank(reference.kernel, tuner.ESTIMATE)[0], neural.pick(reference.kernel)],
        )

    columns: dict[str, Sequence[Times]] = {}
    with progress_bar() as show:
        for name, kernels in networks.items():
            show(len(columns) / len(networks), name)
            columns[name] = [times_of(reference) for reference in kernels]
    columns["all"] = [times for column in columns.values() for times in column]
    rows = zip(ROWS, *([f"{top:.3f}" for top in top_1(column)] for column in columns.values()), strict=True)
    return markdown_table(["picked by", *columns], list(rows))


def study(settings: Settings) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        return _study(settings, Path(scratch))
