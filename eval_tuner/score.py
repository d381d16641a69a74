#!/usr/bin/env python3
"""Scores a predictor on the kernels of real networks, beside the analytical estimate and a random pick.

It picks among the reference timings, and measures nothing. With --measure it picks from the whole space, as a
compile does, and the pick and the best known are timed afresh; that takes the references' kind of machine.
"""

import argparse
import runpy
import statistics
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.picks.references import Reference, read_references
from eval_tuner.picks.top import ESTIMATE, Times, look_up, scorer_of, time_afresh, top_1
from scripting.measuring import crew
from scripting.places import latest_predictor
from scripting.progress import progress_bar
from scripting.script import run
from scripting.tables import markdown_table
from sureshot import tuner

HEADER = ["network", "split", "kernels", "median space", "largest space", "predictor", "estimate", "random"]


def score(
    networks: Mapping[str, list[Reference]], predictor: Path | None, arguments: argparse.Namespace
) -> str:
    references = [reference for kernels in networks.values() for reference in kernels]
    results: dict[int, tuple[Times, int]] = {}
    with progress_bar() as show:

        def work(reference: Reference) -> None:
            if arguments.measure:
                picks = [
                    tuner.rank(reference.kernel, each, optimizer=arguments.optimizer)[0]
                    for each in (predictor, tuner.ESTIMATE)
                ]
                times = time_afresh(reference, picks, predictor)
            else:
                times = look_up(reference, [scorer_of(predictor), ESTIMATE])
            results[id(reference)] = times, reference.kernel.space.size
            show(len(results) / len(references), "Scoring")

        crew.work_through(references, work, crew.size_for(references[0].kernel))

    def row(name: str, kernels: Sequence[Reference]) -> list[str]:
        times, sizes = zip(*(results[id(reference)] for reference in kernels), strict=True)
        split = "unseen" if all(each.is_unseen for each in kernels) else "seen"
        counts = (len(kernels), statistics.median_low(sizes), max(sizes))
        return [name, split, *(f"{count:,}" for count in counts), *(f"{top:.3f}" for top in top_1(times))]

    rows = [row(name, kernels) for name, kernels in networks.items()]
    if unseen := [
        reference
        for kernels in networks.values()
        if all(each.is_unseen for each in kernels)
        for reference in kernels
    ]:
        rows.append(row("all unseen", unseen))
    return markdown_table(HEADER, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model_path", type=Path, metavar="FILE", help="default: what train.py wrote, or the shipped one")
    add("--target", default="host", metavar="T", help="cuda takes the GPU's references, not the CPU's")
    add("--references", type=Path, metavar="FILE", help="from search.py, in place of the committed ones")
    add("--measure", action="store_true", help="times the picks; keep the machine otherwise idle")
    add("--optimizer", choices=["sa", "ga"], help="with --measure: searches so, not by climbing")
    arguments = parser.parse_args()
    networks = read_references(arguments.references, arguments.target)
    first = next(iter(networks.values()))[0].records[0]
    predictor = arguments.model_path or latest_predictor(first.kernel)
    print(f"Scoring {predictor or 'the shipped predictor'}", file=sys.stderr)
    table = score(networks, predictor, arguments)
    method = "timed afresh" if arguments.measure else "among the reference timings"
    print(f"Top-1 for {first.kernel.target['name']} on {first.machine}, {method}; 1 is the most.\n\n{table}")


if __name__ == "__main__":
    run(main)
