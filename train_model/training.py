"""Chooses the records, trains on them, and reports how well that went."""

import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sureshot
from scripting.duels import print_duels
from scripting.places import SAMPLED, SHIPPED, kind_of, trained_predictor
from scripting.progress import progress_bar
from scripting.splits import has_held_out_shape
from scripting.tables import markdown_table
from sureshot import tuner
from sureshot.tuner._worker import call
from train_model.public_timings import read_problems
from train_model.validation import SPLITS, Outcome, split, splits_by_machine, validate, write_plot


@dataclass(frozen=True)
class Settings:
    """The command's flags."""

    dataset_dir: Path | None
    public_timings: Path | None
    layout: str | None
    batch: int | None
    precision: list[str] | None
    target: str
    output: Path | None
    no_scores: bool


def precision_of(record: tuner.Record) -> str:
    """That which it was sampled in. A record whose origin does not say may have it in its kernel."""
    return str(record.origin.get("precision") or record.kernel.description.get("precision", "fp32"))


def select(folder: Path, settings: Settings) -> list[tuner.Record]:
    """The records that the flags ask for. It refuses to leave none, and says why it would."""
    records = tuner.read_records(folder)
    if not records:
        raise sureshot.Error(
            f"the dataset is empty: there is no record in a .jsonl or .jsonl.xz file under {folder}"
        )
    targets = {record.kernel.target["name"] for record in records}
    kind = kind_of(settings.target)
    records = [record for record in records if kind_of(record.kernel) == kind]
    if not records:
        raise sureshot.Error(
            f"the dataset is of another kind of target, {', '.join(sorted(targets))}; check --target"
        )
    for name in ("layout", "batch"):
        if (wanted := getattr(settings, name)) is not None:
            records = [record for record in records if record.origin.get(name, wanted) == wanted]
            if not records:
                raise sureshot.Error(f"the dataset has no record that was sampled with --{name} {wanted}")
    if settings.precision:
        records = [record for record in records if precision_of(record) in settings.precision]
        if not records:
            raise sureshot.Error(
                f"the dataset has no record that was sampled in {' or '.join(settings.precision)}"
            )
    kept = [record for record in records if not has_held_out_shape(record.kernel)]
    if len(kept) < len(records):
        print(f"Left out {len(records) - len(kept)} records with the shapes of networks that are scored.")
    return kept


def score_row(name: str, outcomes: Sequence[Outcome]) -> list[str]:
    scores = [(each.top(1), each.top(5), each.rank_correlation()) for each in outcomes]
    return [
        name,
        str(len(outcomes)),
        *(f"{statistics.mean(column):.3f}" for column in zip(*scores, strict=True)),
    ]


def train_on_records(folder: Path, settings: Settings, output: Path) -> None:
    outcomes = {}
    with progress_bar() as show:
        show(0, "Reading")
        records = select(folder, settings)
        show(0.1, "Training")
        used = tuner.train(records, output)
        splits = (
            {} if settings.no_scores else {f"by {name}": split(used, key) for name, key in SPLITS.items()}
        )
        splits |= {} if settings.no_scores else splits_by_machine(used)
        for done, (name, sides) in enumerate(splits.items(), 1):
            show(done / (len(splits) + 1), f"Scoring a split: {name}")
            outcomes[name] = validate(*sides)

    failures = sum(bool(record.failure) for record in records)
    stale = len(records) - len(used) - failures
    print(f"Used {len(used)} records; skipped {failures} failures, and {stale} stale or emulated ones.")
    if rows := [score_row(name, each) for name, each in outcomes.items() if each]:
        print(
            f"\n{markdown_table(['split', 'kernels left out', 'top-1', 'top-5', 'rank correlation'], rows)}\n"
        )
    print_duels(used)
    if outcomes.get("by shape"):
        write_plot(outcomes["by shape"], plot := output.with_name(f"{output.name}.png"))
        print(f"Wrote {plot}")


def train_on_public_timings(folder: Path, output: Path) -> None:
    result = call("borrow", problems=read_problems(folder), destination=str(output.absolute()))
    header = [
        "left out",
        "problems",
        "random",
        "estimate",
        *(f"trees × {trust}" for trust in result["trusts"][1:]),
    ]
    rows = [
        [
            score["family"],
            str(score["problems"]),
            *(f"{top:.3f}" for top in [score["random"], *score["by_trust"]]),
        ]
        for score in result["scores"]
    ]
    print("The best time over each of the five favourites', averaged; 1 is the most.")
    print(f"\n{markdown_table(header, rows)}\n")
    print(f"The trees count with a weight of {result['trust']}.")


def train(settings: Settings) -> None:
    output = settings.output or trained_predictor("cuda" if settings.public_timings else settings.target)
    folder = settings.dataset_dir or (SAMPLED if any(SAMPLED.rglob("*.jsonl*")) else SHIPPED)

    print(f"Training on {settings.public_timings or folder}", file=sys.stderr)
    output.parent.mkdir(parents=True, exist_ok=True)
    if settings.public_timings:
        train_on_public_timings(settings.public_timings, output)
    else:
        train_on_records(folder, settings, output)
    print(f"Wrote {output}")
