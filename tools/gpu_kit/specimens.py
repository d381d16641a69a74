"""Small models, each for a part of the compiler or the runtime that the networks barely touch."""

import argparse
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from eval_tuner.synthetic import decoder
from scripting.quantizers import Blocks, Dynamic, Quantizer, Static

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Specimen:
    module: Literal["branches", "attention", "causal attention", "decoding", "encoder", "feed-forward"]
    shape: Shape  # of its input, in the samples that are timed
    other_shapes: tuple[Shape, ...] = ()  # one artifact takes all sizes from the least to the greatest
    goal: Literal["speed", "memory"] = "speed"
    quantizer: Quantizer | None = None

    @property
    def ranges(self) -> Mapping[int, tuple[int, int]]:
        """The least and the greatest size of each axis that varies."""
        axes = enumerate(zip(self.shape, *self.other_shapes, strict=True))
        return {axis: (min(sizes), max(sizes)) for axis, sizes in axes if len(set(sizes)) > 1}

    @property
    def flags(self) -> list[str]:
        dims = [f"--dim=axis{axis}={least}..{most}" for axis, (least, most) in self.ranges.items()]
        return [f"--optimize={self.goal}", *dims]


@dataclass(frozen=True)
class Decoder:
    """It keeps its cache in a state. A run is the tokens that follow a prompt, one by one."""

    shape: decoder.Shape
    prompt: int
    tokens: int

    flags = ("--state=present.*=past_key_values.*", "--last-row=logits")


_SEQUENCES = ((1, 1, 128), (3, 17, 128), (4, 160, 128), (2, 65, 128))

#: The most used first. Many sizes are odd, so that tiles have edges.
SPECIMENS = {
    "shared-launches": Specimen("branches", (1, 16, 28, 28)),
    "attention": Specimen("attention", (3, 1, 12, 128, 64)),
    "causal-attention": Specimen("causal attention", (3, 2, 6, 150, 64)),
    "long-attention": Specimen("causal attention", (3, 1, 4, 1000, 64)),
    "one-query": Specimen("decoding", (2, 1, 3, 1500, 64), ((2, 1, 3, 1, 64), (2, 3, 3, 2100, 64))),
    "ranged-sequences": Specimen("encoder", (1, 100, 128), _SEQUENCES),
    "ranged-images": Specimen("branches", (1, 16, 28, 28), ((2, 16, 9, 40), (1, 16, 41, 8))),
    "streamed-weights": Specimen("encoder", (1, 50, 256), goal="memory"),
    "one-token": Specimen("feed-forward", (1, 1, 768)),
    "qdq": Specimen("branches", (1, 16, 28, 28), quantizer=Static()),
    "dynamic-int8": Specimen("feed-forward", (1, 70, 256), quantizer=Dynamic()),
    "4bit": Specimen("feed-forward", (1, 70, 256), quantizer=Blocks()),
    "4bit-one-token": Specimen("feed-forward", (1, 1, 768), quantizer=Blocks()),
    "4bit-int8-one-token": Specimen("feed-forward", (1, 1, 768), quantizer=Blocks(accuracy_level=4)),
}

_SMALL = decoder.Shape(2, 4, 2, 32, feed_forward=160, vocabulary=300, context=64)

DECODERS = {
    "small-decoder": Decoder(_SMALL, prompt=7, tokens=3),
    "4bit-decoder": Decoder(replace(_SMALL, accuracy_level=0), prompt=7, tokens=3),
    "decoder": Decoder(decoder.SMOLLM2, prompt=128, tokens=32),
}
ALL_SPECIMENS: dict[str, Specimen | Decoder] = {**SPECIMENS, **DECODERS}


def add_specimens(parser: argparse.ArgumentParser) -> None:
    can_quantize = importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("onnx_ir")
    usable = [name for name, specimen in SPECIMENS.items() if can_quantize or not specimen.quantizer]
    parser.add_argument(
        "--specimens",
        nargs="*",
        choices=ALL_SPECIMENS,
        default=[*usable, *DECODERS],
        metavar="NAME",
        help="of %(choices)s; the quantised ones need onnxruntime and onnx-ir (default: %(default)s)",
    )
