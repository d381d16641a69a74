"""How likely each layer is to be drawn."""

import itertools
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

#: The weight in a draw of all the layers that a sketch takes, by where networks spend their time.
SHARES = {"contraction": 0.60, "window": 0.20, "row": 0.09, "map": 0.06}
OTHER_SHARE = 0.05  # of each sketch that is not listed
SORTED_FOR = "x86-64-v3"  # the target whose sketches sort the layers, so that all machines draw alike


@dataclass(frozen=True)
class Entry:
    network: str
    layer: Layer
    sketch: str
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


def read_prior(paths: Sequence[Path]) -> Prior:
    """The layers of all the files together."""
    target = describe_target(SORTED_FOR)
    entries = []
    for path in paths:
        for network, layers in read_networks(path).items():
            for layer, count in layers.items():
                try:
                    sketch, work = layer.survey(target)
                except sureshot.Error as error:
                    raise sureshot.Error(f"{path}: network {network!r}: {error}") from error
                entries.append(Entry(network, layer, sketch, count * work))
    if not entries:
        raise sureshot.Error(f"there are no layers in {', '.join(map(str, paths))}")
    return Prior(entries)
