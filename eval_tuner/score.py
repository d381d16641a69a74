#!/usr/bin/env python3
"""Scores a predictor's picks on the kernels of real networks, beside the estimate's and random ones.

Kernels whose shape is in the training records are left out. Run it with nothing else running.
"""

import argparse
import json
import runpy
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from dataset_generate.records import SHIPPED, DatasetError, read_lines
from dataset_generate.worker import Fault, Refusal, Worker
from eval_tuner.networks import DEFAULT_NETWORKS, find_workload
from eval_tuner.report import cpu_name, markdown_table
from eval_tuner.workload import WorkloadError

FAVOURITES = 12  # of the predictor, and as many of the estimate, among which the best is looked for
RANDOM = 16
FINAL_ROUNDS = 9


@dataclass(frozen=True)
class Times:
    """Microseconds for one kernel, or for many together."""

    best: float
    predictor: float
    estimate: float
    random: float  # the mean of the random schedules

    def __add__(self, other: "Times") -> "Times":
        return Times(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


NO_TIME = Times(0, 0, 0, 0)


def shape_of(kernel: dict[str, list[int]]) -> tuple[int, ...]:
    """Blind to strides, order and epilogues, so that near copies of a training kernel count as seen."""
    return tuple(sorted(kernel["extents"]))


def time_picks(worker: Worker, kernel: str, predictor: str) -> Times:
    def times(schedules: Sequence[str], rounds: int) -> list[float]:
        return [json.loads(line)["us"] for line in worker.measure(kernel, schedules, rounds)]

    predicted, estimated = worker.rank(kernel, predictor), worker.rank(kernel, None)
    drawn = worker.sample(kernel, RANDOM, 0)
    pool = [*drawn, *predicted[:FAVOURITES], *estimated[:FAVOURITES]]
    first = times(pool, 3)

    # The fastest of many is partly lucky, so it is timed afresh, in turn with the picks.
    final = times([pool[first.index(min(first))], predicted[0], estimated[0]], FINAL_ROUNDS)
    return Times(min(final), final[1], final[2], statistics.mean(first[: len(drawn)]))


def table_row(name: str, kernels: str, total: Times) -> list[str]:
    return [name, kernels, *(f"{total.best / time:.3f}" for time in astuple(total)[1:])]


def score(networks: Sequence[str], predictor: str, dataset: Path) -> str:
    seen = {shape_of(json.loads(line)["kernel"]) for lines in read_lines(dataset).values() for line in lines}
    rows, overall = [], NO_TIME
    with Worker() as worker:
        for name in networks:
            print(f"Measuring {name}", file=sys.stderr)
            workload = find_workload(name)
            runs = Counter(worker.kernels(workload.path, workload.dims))
            unseen = [kernel for kernel in runs if shape_of(json.loads(kernel)) not in seen]
            total = NO_TIME
            for kernel in unseen:
                total = sum([time_picks(worker, kernel, predictor)] * runs[kernel], total)
            if unseen:
                rows.append(table_row(name, f"{len(unseen)} of {len(runs)}", total))
            overall += total
    if not rows:
        raise DatasetError("every kernel's shape is in the training records, so there is nothing to score")
    header = ["network", "unseen kernels", "predictor", "analytical estimate", "random"]
    return markdown_table(header, [*rows, table_row("all", "", overall)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=DEFAULT_NETWORKS, metavar="NETWORK|FILE")
    parser.add_argument("--model_path", default="", metavar="FILE", help="default: the shipped predictor")
    parser.add_argument(
        "--dataset_dir", type=Path, default=SHIPPED, metavar="DIR", help="what it was trained on"
    )
    arguments = parser.parse_args()
    try:
        table = score(arguments.networks, arguments.model_path, arguments.dataset_dir)
    except (DatasetError, Fault, Refusal, WorkloadError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"{cpu_name()}, one thread. The best known time over the picks' time; 1 is the most.\n\n{table}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
