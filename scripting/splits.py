"""The shapes of the networks that are held out for scoring."""

import functools
import json

from scripting.places import ROOT, kind_of
from sureshot import tuner

Shape = tuple[int, ...]

SPLITS = ROOT / "dataset_generate/splits.json"  # eval_tuner/splits.py prints it
HELD_OUT = ("resnet-18", "mobilenetv2", "squeezenet_v1.0", "alexnet", "bert", "minilm")
#: Two each for audio, upsampling, volumes, detection and graphs, from `families.py`.
HELD_OUT_FAMILIES = (
    *("melgan", "matchboxnet", "unet", "style-transfer", "r2plus1d-18", "unet-3d"),
    *("fcos", "superpoint", "gat", "dgcnn"),
)


def shape_of(kernel: tuner.Kernel) -> Shape:
    """Blind to strides, order, epilogues and precision, so that near copies of a kernel have its shape."""
    return tuple(sorted(kernel.description["extents"]))


def is_narrow(kernel: tuner.Kernel) -> bool:
    """Whether it has numbers of 8 or 16 bits."""
    return any(
        node[1].endswith(("8", "16")) for stage in kernel.description["stages"] for node in stage["body"]
    )


@functools.cache
def held_out_shapes(narrow: bool = False, families: bool = False) -> frozenset[Shape]:
    """Those of the float networks in fp32; also those of their `narrow` forms, or of the `families`."""
    lists = json.loads(SPLITS.read_bytes())
    names = [*HELD_OUT, *["narrow"] * narrow, *["families"] * families]
    return frozenset(tuple(shape) for name in names for shape in lists[name])


def has_held_out_shape(kernel: tuner.Kernel) -> bool:
    """Sampling and training skip such a kernel. Only a CPU is scored on the families, and on narrow forms."""
    on_cpu = kind_of(kernel) == "cpu"
    return shape_of(kernel) in held_out_shapes(narrow=on_cpu and is_narrow(kernel), families=on_cpu)
