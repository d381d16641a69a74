"""Draws a graph from a seed, with its inputs and its right results."""

import contextlib
from dataclasses import dataclass

import numpy as np
import onnx

from eval_tuner.checking.inputs import Tensors
from eval_tuner.fuzz.layers import LAYERS
from eval_tuner.fuzz.sketchpad import Sketchpad, Unfit, model_of


@dataclass(frozen=True)
class Example:
    model: onnx.ModelProto
    #: The same with its inputs as constants, which a compile leaves to the interpreter.
    constant: onnx.ModelProto
    feed: Tensors
    expected: Tensors


def draw(seed: int) -> Example:
    pad = Sketchpad(seed)
    shape = [pad.between(1, 2), *(pad.size() for _ in range(4))][: pad.among([0, 1, 2, 2, 3, 3, 4, 4, 4, 5])]
    while np.prod(shape) > 10_000:
        shape.pop()
    values = [pad.input(shape[::-1] if pad.one_in(4) else shape)]
    read: set[str] = set()
    for _ in range(pad.between(2, 16)):
        x = pad.among(values if pad.one_in(3) else values[-2:])
        with contextlib.suppress(Unfit):
            result = pad.among(LAYERS)(pad, x, values)
            values += result if isinstance(result, list) else [result]
            read.add(x.name)

    expected = {x.name: x.array for x in values if x.name not in read or pad.one_in(8)}
    nodes = [pad.nodes[i] for i in pad.random.permutation(len(pad.nodes))] if pad.one_in(3) else pad.nodes
    constant = model_of(nodes, {}, pad.feed | pad.weights, list(expected))
    return Example(model_of(nodes, pad.feed, pad.weights, list(expected)), constant, pad.feed, expected)
