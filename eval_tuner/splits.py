#!/usr/bin/env python3
"""Prints the shapes of the networks that are held out for scoring, as dataset_generate/splits.json holds."""

import json
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from eval_tuner.networks.catalog import find_workload
from eval_tuner.picks.references import read_references
from scripting.splits import HELD_OUT, shape_of
from sureshot import tuner


def main() -> None:

    timed = [read_references(None, target) for target in ("host", "cuda")]
    lines = []
    for workload in map(find_workload, HELD_OUT):
        shapes = {
            shape_of(kernel)
            for target in ("x86-64-v4", "cuda:sm_90")
            for as_written in (False, True)
            for kernel in tuner.kernels(
                workload.path, target=target, dims=workload.dims, as_written=as_written
            )
        }
        shapes |= {shape_of(each.kernel) for networks in timed for each in networks.get(workload.name, [])}
        lines.append(f'  "{workload.name}": {json.dumps(sorted(shapes), separators=(",", ":"))}')
    print("{", ",\n".join(lines), "}", sep="\n")


if __name__ == "__main__":
    main()
