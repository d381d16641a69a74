"""Draws the layers whose kernels are timed: near those of real networks, or uniformly over the ranges."""

import random
from dataclasses import dataclass, replace

import onnx

from dataset_generate.layer import ATTENTION, WEIGHTED, WINDOWS, Kind, Layer, Padding
from dataset_generate.layer_model import layer_model
from dataset_generate.prior import FAMILIES, Prior

# Larger layers behave alike, and only take longer to time.
MOST_MULTIPLY_ADDS = 600e6
MOST_ELEMENTS = 5e6  # of one tensor

UNPERTURBED = 0.2  # the share of draws that keep their row's sizes
ODD = 0.1  # the share of perturbed widths that are left unrounded
WHOLE_ATTENTION = 0.5  # the share of scores that their softmax and values follow, some on longer texts
SPREAD = 0.3  # the standard deviation of a size's logarithm


@dataclass(frozen=True)
class Task:
    model: onnx.ModelProto
    anchor: str  # the node whose kernel is the one to time; the others only surround it
    network: str  # whose layer it was drawn from; empty for a uniform draw


def draw_task(rng: random.Random, prior: Prior | None, batch: int, layout: str) -> Task:
    """`batch` multiplies the layer's own, and `layout` is that of a network's input image."""
    if prior is None:
        network, layer = "", _uniform(rng)
    else:
        row = prior.draw(rng)
        network, layer = row.network, row.layer if rng.random() < UNPERTURBED else _perturb(rng, row.layer)
    attends = layer.kind is Kind.SCORES and rng.random() < WHOLE_ATTENTION
    if attends:
        layer = _scale_sides(layer, rng.choice([1, 1, 2, 4]))
    return Task(*layer_model(_shrink(replace(layer, batch=layer.batch * batch)), layout, attends), network)


def _perturb(rng: random.Random, layer: Layer) -> Layer:
    def factor() -> float:
        return rng.lognormvariate(0, SPREAD)

    def nearby(channels: int) -> int:
        """Mostly as round as it was, up to a multiple of 32."""
        multiple = 1 if rng.random() < ODD else min(channels & -channels, rng.choice([8, 16, 32]))
        return max(round(channels * factor() / multiple), 1) * multiple

    layer = _scale_sides(layer, factor())
    if layer.groups > 1:
        layer = _regroup(layer, max(round(layer.groups * factor()), 2))
    elif not layer.reads_image:
        layer = replace(layer, channels=nearby(layer.channels))
    if layer.kind in WEIGHTED and not _has_grouped_filters(layer):
        layer = replace(layer, filters=nearby(layer.filters))
    return layer


def _has_grouped_filters(layer: Layer) -> bool:
    return layer.kind is Kind.CONV and layer.groups > 1


def _regroup(layer: Layer, groups: int) -> Layer:
    """With another number of groups, each as wide as before."""
    filters = layer.filters // layer.groups * groups if _has_grouped_filters(layer) else layer.filters
    return replace(layer, groups=groups, channels=layer.channels // layer.groups * groups, filters=filters)


def _scale_sides(layer: Layer, factor: float) -> Layer:
    """A side of 1 is no side, and stays. The others still hold a window."""
    least = layer.reach if layer.padding is Padding.NONE else (1, 1)
    height, width = (
        side if side == 1 else max(round(side * factor), fewest)
        for side, fewest in zip((layer.height, layer.width), least, strict=True)
    )
    return replace(layer, height=height, width=width)


def _is_affordable(layer: Layer) -> bool:
    return (
        layer.multiply_adds <= MOST_MULTIPLY_ADDS and max(layer.activations, layer.weights) <= MOST_ELEMENTS
    )


def _shrink(layer: Layer) -> Layer:
    while not _is_affordable(layer) and (smaller := _smaller(layer)) != layer:
        layer = smaller
    return layer


def _smaller(layer: Layer) -> Layer:
    """Gives up pixels while they are plenty, then channels, and last the batch that was asked for."""
    plenty = 128
    fewer_pixels = _scale_sides(layer, 0.85)
    if layer.weights <= MOST_ELEMENTS and layer.height * layer.width > plenty and fewer_pixels != layer:
        return fewer_pixels
    if layer.filters > max(layer.channels, plenty) and not _has_grouped_filters(layer):
        return replace(layer, filters=layer.filters // 2)
    if layer.channels > plenty:
        if layer.groups > 1:
            return _regroup(layer, layer.groups // 2)
        return replace(layer, channels=layer.channels // 2)
    if layer.input_gap or layer.output_gap:
        return replace(layer, input_gap=layer.input_gap // 2, output_gap=layer.output_gap // 2)
    return replace(layer, batch=max(layer.batch // 2, 1))


def _uniform(rng: random.Random) -> Layer:
    """Families keep their shares, so that only the layers within them differ from the prior's."""
    (family,) = rng.choices(list(FAMILIES), weights=list(FAMILIES.values()))
    kind = rng.choice(family)
    layer = _uniform_sizes(rng, kind)
    while min(layer.output_sides) < 1 or not _is_affordable(layer):
        layer = _uniform_sizes(rng, kind)

    activations = ["relu", "relu6", "silu", "hard_swish", "gelu", "sigmoid"]
    choices = [["bias", ""], ["residual", ""], activations if kind is Kind.MAP else [*activations, ""]]
    if kind in (*WEIGHTED, *ATTENTION, Kind.DEPTHWISE, Kind.MAP):
        return replace(layer, epilogue=tuple(filter(None, map(rng.choice, choices))))
    return layer


def _uniform_sizes(rng: random.Random, kind: Kind) -> Layer:
    """Over the ranges that the shipped prior spans, but for its outliers."""
    side, tokens, channels = rng.randint(1, 224), rng.randint(1, 512), rng.randint(1, 2048)
    if kind in ATTENTION:
        heads, size = rng.randint(1, 16), rng.randint(16, 128)
        return Layer(kind, height=tokens, width=rng.randint(1, 512), channels=heads * size, groups=heads)
    if kind in (Kind.LINEAR, Kind.GEMM):
        return Layer(kind, height=tokens, channels=rng.randint(1, 4096), filters=rng.randint(1, 4096))
    if kind in (Kind.SOFTMAX, Kind.LAYER_NORM, Kind.RMS_NORM, Kind.MEAN, Kind.EMBEDDING):
        return Layer(kind, height=rng.randint(1, 4096 if kind is Kind.SOFTMAX else 512), channels=channels)

    image = Layer(kind, height=side, width=side, channels=channels)
    if kind not in (Kind.CONV, *WINDOWS):
        return image
    window = rng.choice([1, 3, 5, 7] if kind is Kind.CONV else [2, 3, 5, 7])
    return replace(
        image,
        filters=rng.randint(1, 2048) if kind is Kind.CONV else 1,
        window_height=window,
        window_width=window,
        stride=rng.randint(1, 2),
        padding=rng.choice([Padding.NONE, Padding.SAME]),
    )
