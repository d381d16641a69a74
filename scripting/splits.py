"""The shapes of the networks that are held out for scoring."""

import functools
import json

from scripting.places import ROOT
from sureshot import tuner

Shape = tuple[int, ...]

SPLITS = ROOT / "dataset_generate/splits.json"  # eval_tuner/splits.py prints it
HELD_OUT = ("resnet-18", "mobilenetv2", "squeezenet_v1.0", "alexnet", "bert", "minilm")


def shape_of(kernel: tuner.Kernel) -> Shape:
    """Blind to strides, order, epilogues and precision, so that near copies of a kernel have its shape."""
    return tuple(sorted(kernel.description["extents"]))


@functools.cache
def held_out_shapes() -> frozenset[Shape]:
    """Sampling skips these."""
    return frozenset(tuple(shape) for shapes in json.loads(SPLITS.read_bytes()).values() for shape in shapes)
