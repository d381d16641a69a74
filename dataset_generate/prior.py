#!/usr/bin/env python3
"""Tabulates the layers of real networks, for `sampling.py -p` to draw from.

With models, adds them to a table of your own, in place of any earlier rows of the same name. Without, exports
the architectures of the shipped table and builds that afresh, in the file that -o names.
"""

import argparse
import itertools
import math
import random
import runpy
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from dataset_generate.architectures import ARCHITECTURES, Language, Vision
from dataset_generate.layer import ATTENTION, WEIGHTED, WINDOWS, Kind, Layer
from dataset_generate.layer_model import layer_model
from dataset_generate.table import Row, read_table, write_table
from scripting.places import SAMPLED
from scripting.script import run
from scripting.splits import held_out_shapes, shape_of
from sureshot import tuner

SHIPPED_PRIOR = Path(__file__).resolve().with_name("prior.csv")
OWN_PRIOR = SAMPLED / "prior.csv"

#: The share of draws for each family of kinds: contractions, windows, rows and maps.
FAMILIES = {
    (*WEIGHTED, *ATTENTION): 0.65,
    WINDOWS: 0.20,
    (Kind.GLOBAL_POOL, Kind.SOFTMAX, Kind.LAYER_NORM, Kind.RMS_NORM, Kind.MEAN): 0.09,
    (Kind.MAP, Kind.COPY, Kind.TRANSPOSE, Kind.EMBEDDING): 0.06,
}
MULTIPLY_ADDS_PER_ELEMENT = 10  # what a core does in the time that it takes to fetch one


class Prior:
    """A distribution over the rows of tables.

    Networks count alike. Within one, a row counts as the square root of its time, which leans towards where
    the time goes and still leaves the small layers a chance. Then each family is scaled to its share.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = tuple(rows)
        weights = self._shares([math.sqrt(_time(row)) for row in rows], lambda row: row.network)
        weights = self._shares(weights, _family)
        scaled = (weight * FAMILIES[_family(row)] for row, weight in zip(rows, weights, strict=True))
        self._cumulative = list(itertools.accumulate(scaled))

    def _shares(self, weights: Sequence[float], group: Callable[[Row], Hashable]) -> list[float]:
        totals: defaultdict[Hashable, float] = defaultdict(float)
        for row, weight in zip(self.rows, weights, strict=True):
            totals[group(row)] += weight
        return [weight / totals[group(row)] for row, weight in zip(self.rows, weights, strict=True)]

    def draw(self, rng: random.Random) -> Row:
        return rng.choices(self.rows, cum_weights=self._cumulative)[0]


def _family(row: Row) -> tuple[Kind, ...]:
    return next(family for family in FAMILIES if row.layer.kind in family)


def _time(row: Row) -> int:
    """Roughly, in multiply-adds."""
    layer = row.layer
    return row.count * (layer.multiply_adds + MULTIPLY_ADDS_PER_ELEMENT * (layer.activations + layer.weights))


def read_prior(paths: Sequence[Path]) -> Prior:
    """The rows of all the tables together."""
    rows = [row for path in paths for row in read_table(path)]
    if not rows:
        raise sureshot.Error(
            f"there are no layers in {', '.join(map(str, paths)) or 'an empty list of tables'}"
        )
    return Prior(rows)


def _as_rows(network: str, layers: Counter[Layer]) -> list[Row]:
    print(f"{network}: {len(layers)} distinct layers, {layers.total()} launches", file=sys.stderr)
    return [Row(network, count, layer) for layer, count in layers.items()]


def _layers_of(architecture: Vision | Language) -> Counter[Layer]:
    from dataset_generate.extraction import extract_layers  # drawing must not need ONNX Runtime

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        if isinstance(architecture, Vision):
            architecture.write(path)
            return extract_layers(path)

        # Blocks are all alike, so each further one adds what the second does.
        architecture.write(path, blocks=1)
        one = extract_layers(path)
        architecture.write(path, blocks=2)
        layers = extract_layers(path)
        for layer, count in (layers - one).items():
            layers[layer] += count * (architecture.blocks - 2)
        return layers


def is_held_out(layer: Layer) -> bool:
    """Whether a scored network has a kernel of its shape."""
    model, anchor = layer_model(layer)
    kernels = tuner.kernels(model, target="x86-64-v4", as_written=True)
    return any(shape_of(kernel) in held_out_shapes() for kernel in kernels if anchor in kernel.nodes)


def rebuild(table: Path) -> None:
    from scripting.extras import require

    require("torch", "torch", "torchvision", "transformers")
    rows = [row for name, each in ARCHITECTURES.items() for row in _as_rows(name, _layers_of(each))]
    write_table(table, [row for row in rows if not is_held_out(row.layer)])


def add_models(
    table: Path, models: Sequence[Path], shapes: Mapping[str, tuple[int, ...]], dims: Mapping[str, int]
) -> None:
    """Each goes by its file's name, without the suffix."""
    from dataset_generate.extraction import extract_layers

    named: dict[str, Path] = {}
    for model in models:
        if (other := named.setdefault(model.stem, model)) != model:
            raise sureshot.Error(f'{other} and {model} would both be called "{model.stem}"; rename one')
    rows = [row for row in read_table(table) if row.network not in named] if table.exists() else []
    for name, model in named.items():
        if not (layers := extract_layers(model, shapes, dims)):
            raise sureshot.Error(f"{model} has no layer of a kind that the prior knows")
        rows += _as_rows(name, layers)
    write_table(table, rows)


def main() -> None:
    from scripting import options

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--dim", type=options.dim, action="append", default=[], metavar="NAME=N")
    parser.add_argument(
        "--shape", type=options.shape, action="append", default=[], metavar="NAME=1x3x224x224"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: dataset/prior.csv")
    arguments = parser.parse_args()
    if not arguments.models and (not arguments.output or arguments.dim or arguments.shape):
        parser.error("name the models to add, or give only -o FILE to rebuild the shipped table there")

    table = arguments.output or OWN_PRIOR
    if arguments.models:
        add_models(table, arguments.models, dict(arguments.shape), dict(arguments.dim))
    else:
        rebuild(table)
    print(f"Wrote {table}")


if __name__ == "__main__":
    run(main)
