#!/usr/bin/env python3
"""Shows what sampling's -p and -e are worth: top-1 on the unseen networks, with as many timings for each arm.

It samples what an arm lacks. Keep the machine otherwise idle for that, and for --measure.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from eval_tuner.picks.references import Reference, read_references
from eval_tuner.picks.top import ESTIMATE, Times, look_up, scorer_of, time_afresh, top_1
from scripting import options
from scripting.extras import require
from scripting.places import ROOT, SHIPPED, kind_of
from scripting.progress import progress_bar
from scripting.script import run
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


def records_of(arm: str, arguments: argparse.Namespace) -> list[tuner.Record]:
    folder = (arguments.save or SHIPPED / "ablation") / arm
    kind = kind_of(arguments.target)
    if arguments.save:
        flags = [f"--target={arguments.target}", f"--timings={arguments.timings}", f"--save={folder}"]
        subprocess.run(
            [sys.executable, ROOT / "dataset_generate/sampling.py", *ARMS[arm], *flags],
            stdout=sys.stderr,
            check=True,
        )
    records = [each for each in tuner.read_records(folder) if kind_of(each.kernel) == kind]
    if len(records) < arguments.timings:
        raise sureshot.Error(
            f"{folder} has only {len(records)} records for this target; give --save to sample"
        )
    return records[: arguments.timings]


def study(arguments: argparse.Namespace, scratch: Path) -> str:
    networks = {
        name: kernels
        for name, kernels in read_references(arguments.references, arguments.target).items()
        if all(reference.is_unseen for reference in kernels)
    }
    records = {arm: records_of(arm, arguments) for arm in ARMS}
    for arm in ARMS:
        tuner.train(records[arm], scratch / arm)
    require("torch", "torch")
    from eval_tuner.neural import NeuralPredictor

    neural = NeuralPredictor(records["both"])

    def times_of(reference: Reference) -> Times:
        if not arguments.measure:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--save", type=Path, metavar="DIR", help="samples into this; default: reads the committed records")
    add("--timings", type=options.positive, default=5000, metavar="N", help="for each arm (default: 5000)")
    add("--target", default="host", metavar="T")
    add("--references", type=Path, metavar="FILE", help="from search.py, in place of the committed ones")
    add("--measure", action="store_true", help="picks from the whole space, and times the picks afresh")
    with tempfile.TemporaryDirectory() as scratch:
        print(study(parser.parse_args(), Path(scratch)))


if __name__ == "__main__":
    run(main)
