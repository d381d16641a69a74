"""How likely each layer is to be drawn."""

import itertools
import json
import math
import random
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import sureshot
from dataset_generate.layers.files import read_networks
from sureshot.tuner._kernel import describe_target
from sureshot.tuner._layer import Layer

#: The weight in a draw of all the layers that a sketch takes. A CPU's follow where networks spend their time.
SHARES = {"contraction": 0.60, "window": 0.20, "row": 0.09, "map": 0.06, "transpose": 0.03}
#: A GPU's lean towards what is rare among layers and has sketches of its own: few rows, attention, and
#: weights in blocks, which become sums of two levels.
SHARES |= {"cuda_contraction": 0.40, "cuda_mma": 0.40, "cuda_window": 0.10}
SHARES |= {"cuda_matvec": 0.20, "cuda_attention": 0.20, "cuda_decode_attention": 0.15, "cuda_blocks": 0.50}
OTHER_SHARE = 0.05  # of each sketch that is not listed
#: By the kind of target, the one whose sketches sort the layers, so that all machines draw alike.
SORTED_FOR = {"cpu": "x86-64-v3", "cuda": "cuda:sm_90"}


@dataclass(frozen=True)
class Entry:
    network: str
    layer: Layer
    sketch: str  # the newest that takes it in fp32, or `cuda_blocks`
    work: float  # of all its launches in the network


class Prior:
    """Networks count alike. Within one, a layer counts as the square root of its time, which leans towards
    where the time goes and still leaves the small layers a chance. Then each sketch is scaled to its share.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = tuple(entries)
        weights = _shares([math.sqrt(each.work) for each in entries], [each.network for each in entries])
        weights = _shares(weights, [each.sketch for each in entries])
        scaled = (w * SHARES.get(each.sketch, OTHER_SHARE) for each, w in zip(entries, weights, strict=True))
        self._cumulative = list(itertools.accumulate(scaled))

    def draw(self, rng: random.Random) -> Entry:
        return rng.choices(self.entries, cum_weights=self._cumulative)[0]


def _shares(weights: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
    """Each weight over the total of its group."""
    totals: defaultdict[Hashable, float] = defaultdict(float)
    for weight, group in zip(weights, groups, strict=True):
        totals[group] += weight
    return [weight / totals[group] for weight, group in zip(weights, groups, strict=True)]


def _has_block_weights(layer: Layer) -> bool:
    """Whether the terms of a sum hold both weights' codes and their scales."""
    kernel = json.loads(layer.text)
    terms = [node for stage in kernel["stages"] if stage["reduced"] for node in stage["body"]]
    loaded = [kernel["inputs"][node[2]] for node in terms if node[0] == "load"]
    return {"uint8", "float32"} <= {operand["type"] for operand in loaded if operand["constant"]}


def read_prior(paths: Sequence[Path], kind: str = "cpu") -> Prior:
    """The layers of all the files together, weighted for that kind of target."""
    target = describe_target(SORTED_FOR[kind])
    entries = []
    for path in paths:
        for network, layers in read_networks(path).items():
            for layer, count in layers.items():
                try:
                    sketch, work = layer.survey(target)
                except sureshot.Error as error:
                    raise sureshot.Error(f"{path}: network {network!r}: {error}") from error
                if kind == "cuda" and _has_block_weights(layer):
                    sketch = "cuda_blocks"
                entries.append(Entry(network, layer, sketch, count * work))
    if not entries:
        raise sureshot.Error(f"there are no layers in {', '.join(map(str, paths))}")
    return Prior(entries)
