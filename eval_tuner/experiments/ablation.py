"""Top-1 of predictors whose records were sampled with and without -p and -e."""

import functools
import itertools
import statistics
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
from scripting.places import ROOT, kind_of
from scripting.progress import progress_bar
from scripting.tables import markdown_table
from sureshot import tuner
from sureshot.tuner._kernel import narrowed
from sureshot.tuner._records import by_space

COMMITTED = ROOT / "eval_tuner/ablation_timings"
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
    seeds: int
    target: str
    references: Path | None
    measure: bool


@functools.cache
def records_of(arm: str, seed: int, settings: Settings) -> list[tuner.Record]:
    folder = (settings.save or COMMITTED) / arm
    kind = kind_of(settings.target)
    if settings.save:
        flags = [
            f"--target={settings.target}",
            f"--timings={settings.timings}",
            f"--save={folder}",
            f"--seed={seed}",
        ]
        subprocess.run(
            [sys.executable, ROOT / "dataset_generate/sampling.py", *ARMS[arm], *flags],
            stdout=sys.stderr,
            check=True,
        )
    files = folder.glob(f"{kind}-*-{seed}.jsonl*")
    records = [record for file in files for record in tuner.read_records(file)]
    if len(records) < settings.timings:
        raise sureshot.Error(
            f"{folder} has only {len(records)} records for this target and seed {seed}; give --save to sample"
        )
    return records[: settings.timings]


def _study(settings: Settings, seed: int, scratch: Path) -> dict[str, list[float]]:
    """For each network, and for all, the top-1 of each row."""
    networks = {
        name: kernels
        for name, kernels in read_references(settings.references, settings.target).items()
        if all(reference.is_unseen for reference in kernels)
    }
    records = {arm: records_of(arm, seed, settings) for arm in ARMS}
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
    return {name: top_1(column) for name, column in columns.items()}


def _gain_of_exploring(settings: Settings) -> str:
    """A seed draws the same kernels with `-e` and without."""
    ratios = []
    for seed, arms in itertools.product(range(settings.seeds), (("neither", "e"), ("p", "both"))):
        plain, explored = (
            {
                (group[0].kernel, group[0].schedule.sketch): [each.us for each in group]
                for group in by_space(timed)
            }
            for timed in (
                (each for each in records_of(arm, seed, settings) if not each.failure) for arm in arms
            )
        )
        for key in plain.keys() & explored.keys():
            if narrowed(*key).space.size > len(plain[key]):
                ratios.append([of(explored[key]) / of(plain[key]) for of in (min, statistics.median)])
    best, median = map(statistics.geometric_mean, zip(*ratios, strict=True))
    return f"On {len(ratios)} kernels, -e scales the best time by {best:.3f}, and the median by {median:.3f}."


def study(settings: Settings) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        runs = [_study(settings, seed, Path(scratch)) for seed in range(settings.seeds)]
    rows = [
        [
            name,
            *(f"{statistics.mean(run[column][row] for run in runs):.3f}" for column in runs[0]),
            ", ".join(f"{run['all'][row]:.3f}" for run in runs),
        ]
        for row, name in enumerate(ROWS)
    ]
    table = markdown_table(["picked by", *runs[0], "all, by seed"], rows)
    return f"{table}\n\n{_gain_of_exploring(settings)}"
