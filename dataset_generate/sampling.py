#!/usr/bin/env python3
"""Times schedules of sampled kernels, and appends the records to a file. Run it again to go on.

Keep the machine otherwise idle.
"""

import argparse
import itertools
import math
import runpy
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.layers.distribution import Prior, read_prior
from dataset_generate.layers.drawing import draw_kernels
from dataset_generate.layers.files import SHIPPED_PRIOR, own_priors
from scripting import options
from scripting.extras import require
from scripting.measuring import cluster, crew
from scripting.measuring.explore import Job, Strategy, explore, is_finished
from scripting.measuring.journal import Journal
from scripting.places import SAMPLED, kind_of
from scripting.progress import progress_bar
from scripting.script import run
from sureshot import tuner

BATCH = 8
DIVERSE = 0.25
REACH = 24


def draw_jobs(arguments: argparse.Namespace, prior: Prior, done: Sequence[tuner.Record]) -> Iterator[Job]:
    """Each with the records that it has so far."""
    # With Ray this machine may have no GPU. A kernel is the same for all targets of a kind.
    target = "cuda:sm_90" if arguments.ray and arguments.target == "cuda" else arguments.target
    earlier = defaultdict(list)
    for record in done:
        earlier[repr(record.kernel.description)].append(record)
    for job in draw_kernels(
        prior, arguments.seed, target, arguments.precision, arguments.layout, arguments.batch, not arguments.p
    ):
        yield replace(job, done=earlier[repr(job.kernel.description)])


def sample(arguments: argparse.Namespace, journal: Journal) -> None:
    files = [SHIPPED_PRIOR]
    if arguments.p:
        files += arguments.prior or own_priors()
        print(f"Drawing kernels from {' and '.join(map(str, files))}", file=sys.stderr)
    prior = read_prior(files)
    strategy = Strategy(
        arguments.n_trial,
        BATCH,
        DIVERSE if arguments.e else 1,
        REACH,
        predictor=arguments.model_path and arguments.model_path.absolute(),
        emulate=arguments.emulate,
    )
    start = time.monotonic()
    seconds = 60 * (arguments.minutes or (math.inf if arguments.timings else 10))

    def share_done() -> float:
        return max(
            (time.monotonic() - start) / seconds, len(journal.records) / (arguments.timings or math.inf)
        )

    unfinished = (
        job for job in draw_jobs(arguments, prior, journal.records) if not is_finished(job, strategy)
    )
    jobs = itertools.takewhile(lambda _: share_done() < 1, unfinished)
    with progress_bar() as show:

        def keep(record: tuner.Record) -> None:
            journal.append(record)
            if record.failure:
                print(f"A candidate has failed: {record.failure}", file=sys.stderr)
            show(share_done(), f"{len(journal.records)} records")

        if arguments.ray:
            require("ray", "ray")
            cluster.work_through(jobs, strategy, arguments.target, keep, arguments.ray)
        else:
            crew.work_through(
                jobs,
                lambda job: explore(job, strategy, keep, start + seconds - time.monotonic()),
                crew.size_for(arguments.target),
            )


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-p", action="store_true", help="draws sizes near those of real networks, not uniformly")
    add("-e", action="store_true", help="steers towards fast schedules, not uniformly")
    add("--target", default="host", metavar="T", help="host (default), or cuda for its GPU")
    add("--save", type=Path, default=SAMPLED, metavar="DIR", help="default: dataset/")
    add("--batch", type=options.positive, default=1, metavar="N")
    add("--layout", choices=options.LAYOUTS, default="NCHW", help="of an input image")
    add(
        "--n_trial",
        type=options.positive,
        default=32,
        metavar="N",
        help="schedules for each kernel (default: 32)",
    )
    add("--minutes", type=options.duration, metavar="M", help="default: 10")
    add("--timings", type=options.positive, metavar="N", help="starts no kernel once the file has as many")
    add("--seed", type=int, default=0, metavar="S", help="other seeds draw other kernels, into other files")
    add("--ray", metavar="ADDRESS", help="times on the machines of this Ray cluster")
    add("--prior", type=Path, action="append", metavar="FILE", help="for -p; default: what prior.py wrote")
    add("--model_path", type=Path, metavar="FILE", help="a predictor for -e to start from, not the estimate")
    add("--precision", nargs="+", choices=["fp32", "tf32", "fp16"], default=["fp32"], help="one is drawn")
    add("--emulate", action="store_true", help="rehearses a GPU target; training skips its records")
    return parser


def main() -> None:
    arguments = make_parser().parse_args()
    name = [
        kind_of(arguments.target),
        arguments.layout,
        arguments.batch,
        "p" * arguments.p + "e" * arguments.e,
        arguments.seed,
    ]
    path = arguments.save / f"{'-'.join(str(part) for part in name if part != '')}.jsonl"
    with Journal(path, None if arguments.ray else arguments.target, arguments.emulate) as journal:
        if journal.resumed:
            print(f"Going on from the {journal.resumed} records of {path}", file=sys.stderr)
        sample(arguments, journal)
    new = journal.records[journal.resumed :]
    failures = sum(bool(record.failure) for record in new)
    print(f"Wrote {len(new)} records to {path}" + (f"; {failures} of them are failures" if failures else ""))


if __name__ == "__main__":
    run(main)
