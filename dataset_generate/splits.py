#!/usr/bin/env python3
"""Prints the shapes of the networks that are held out for scoring, which is what splits.json holds."""

import functools
import json
import runpy
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

from sureshot import tuner

Shape = tuple[int, ...]

SPLITS = Path(__file__).with_name("splits.json")
HELD_OUT = ("resnet-18", "mobilenetv2", "squeezenet_v1.0", "alexnet", "bert", "minilm")


def shape_of(kernel: tuner.Kernel) -> Shape:
    """Blind to strides, order, epilogues and precision, so that near copies of a kernel have its shape."""
    return tuple(sorted(kernel.description["extents"]))


@functools.cache
def held_out_shapes() -> frozenset[Shape]:
    """Sampling skips these."""
    return frozenset(tuple(shape) for shapes in json.loads(SPLITS.read_bytes()).values() for shape in shapes)


def main() -> None:
    from eval_tuner.networks import find_workload
    from eval_tuner.references import read_references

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
