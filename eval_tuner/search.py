#!/usr/bin/env python3
"""Tunes networks by measuring, as AutoTVM does but in our own spaces, and sets that beside a plain compile.

Its records are the reference timings that score.py reads. Run it again to go on, with the machine idle.
"""

import argparse
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from dataset_generate import crew
from dataset_generate.explore import Job, Strategy, explore, is_finished
from dataset_generate.journal import Journal
from dataset_generate.places import RESULTS, kind_of
from dataset_generate.progress import progress_bar
from dataset_generate.splits import HELD_OUT
from eval_tuner import options
from eval_tuner.command import compile_seconds
from eval_tuner.networks import find_workload
from eval_tuner.references import OPENING, TRIALS, Reference, by_network
from eval_tuner.report import markdown_table
from eval_tuner.timing import median_latencies
from eval_tuner.workload import Workload, WorkloadError
from sureshot import tuner

DIVERSE = 0.05
FINALISTS = 5
ROUNDS = 9


def search(
    workloads: Sequence[Workload], arguments: argparse.Namespace, journal: Journal
) -> dict[str, float]:
    """Returns the seconds that each network took, for those that no earlier run had begun."""
    strategy = Strategy(arguments.n_trial, OPENING, DIVERSE, opening=OPENING, emulate=arguments.emulate)
    earlier = {
        (name, each.kernel): each.records for name, all in by_network(journal.records).items() for each in all
    }
    jobs = [
        Job(kernel, {"network": workload.name}, 0, earlier.get((workload.name, kernel), ()))
        for workload in workloads
        for kernel in tuner.kernels(workload.path, target=arguments.target, dims=workload.dims)
    ]
    total = sum(len(job.kernel.space.sample(strategy.trials)) for job in jobs)
    hands = crew.size_for(arguments.target)
    spent: list[tuple[str, float]] = []
    with progress_bar() as show:

        def keep(record: tuner.Record) -> None:
            journal.append(record)
            show(len(journal.records) / total, record.origin["network"])

        def work(job: Job) -> None:
            start = time.monotonic()
            explore(job, strategy, keep)
            spent.append((job.origin["network"], (time.monotonic() - start) / hands))

        pending = [job for job in jobs if not is_finished(job, strategy)]
        if hands > 1:  # the longest first, so that all hands end together
            pending.sort(key=lambda job: "contraction" not in job.kernel.space.sketch)
        crew.work_through(pending, work, hands)
    fresh = {workload.name for workload in workloads} - {name for name, _ in earlier}
    return {network: sum(seconds for name, seconds in spent if name == network) for network in fresh}


def winner(reference: Reference) -> tuner.Schedule:
    """The fastest of many is partly lucky, so the first few are timed afresh."""
    finalists = [record.schedule for record in reference.fastest_first[:FINALISTS]]
    return min(tuner.race(reference.kernel, finalists), key=lambda record: record.us).schedule


def latency_ratio(workload: Workload, artifact: Path, references: Sequence[Reference], target: str) -> float:
    """That of the plain compile over that of the search's winners, on one thread or on the GPU."""
    winners = {reference.kernel: winner(reference) for reference in references}
    tuned = artifact.with_name("tuned.sshot")
    sureshot.compile(
        workload.path, target=target, dims=workload.dims, picker=lambda kernel, _: winners[kernel]
    ).save(tuned)
    ours, theirs = (sureshot.load(path, threads=1) for path in (artifact, tuned))
    inputs = workload.inputs()
    ours_seconds, their_seconds = median_latencies(
        [lambda: ours.run(inputs), lambda: theirs.run(inputs)], ROUNDS
    )
    return ours_seconds / their_seconds


def compare(
    workloads: Sequence[Workload], arguments: argparse.Namespace, journal: Journal, seconds: dict[str, float]
) -> str:
    references = by_network(journal.records)
    flags = [
        f"--target={arguments.target}",
        *[f"--predictor={path}" for path in [arguments.model_path] if path],
    ]
    rows: dict[str, list[float | None]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.sshot"
        for workload in workloads:
            ours, theirs = compile_seconds(workload, artifact, flags), seconds.get(workload.name)
            ratio = (
                None
                if arguments.no_latency
                else latency_ratio(workload, artifact, references[workload.name], arguments.target)
            )
            rows[workload.name] = [theirs, ours, theirs and theirs / ours, ratio]
    columns = ([figure for figure in column if figure] for column in zip(*rows.values(), strict=True))
    rows["geometric mean"] = [statistics.geometric_mean(column) if column else None for column in columns]
    return markdown_table(
        ["network", "search, s", "compile, s", "times as fast", "latency over the search's"],
        [
            [
                name,
                *(
                    f"{figure:.{digits}f}" if figure else ""
                    for figure, digits in zip(row, (0, 2, 0, 3), strict=True)
                ),
            ]
            for name, row in rows.items()
        ],
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", default=HELD_OUT, metavar="NETWORK|FILE")
    add("--target", default="host", metavar="T", help="host (default), or cuda for its GPU")
    add(
        "--n_trial",
        type=options.positive,
        default=TRIALS,
        metavar="N",
        help=f"for each kernel (default: {TRIALS})",
    )
    add(
        "--model_path",
        type=Path,
        metavar="FILE",
        help="for the plain compile; default: the shipped predictor",
    )
    add(
        "--save",
        type=Path,
        default=RESULTS / "references",
        metavar="DIR",
        help="default: results/references/",
    )
    add("--no_latency", action="store_true", help="does not run the networks")
    add("--emulate", action="store_true", help="rehearses a GPU target")
    arguments = parser.parse_args()
    path = arguments.save / f"{kind_of(arguments.target)}.jsonl"
    try:
        workloads = [find_workload(name) for name in arguments.networks]
        with Journal(path) as journal:
            seconds = search(workloads, arguments, journal)
        print(compare(workloads, arguments, journal, seconds))
    except (sureshot.Error, WorkloadError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"\nThe timings are in {path}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
