"""A real network that takes neither PyTorch nor a download: DenseNet-121, as Huang et al. describe it in
"Densely Connected Convolutional Networks".

It has seeded weights, and batch-norm statistics that suit them.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from eval_tuner.checking.accuracy import check_depends_on_input
from eval_tuner.checking.inputs import Tensors, seeded_input
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.workload import Workload

INPUT = "image"
IMAGE = (3, 224, 224)
CLASSES = 1000
LAYERS_OF_BLOCKS = (6, 12, 24, 16)
GROWTH = 32  # the channels that each layer adds


def demo_workload() -> Workload:
    return Workload("densenet-121", cached_model("demo-densenet121", write_densenet))


def write_densenet(path: Path) -> None:
    network = _Network()
    logits = _densenet(network)
    weights = network.weights | _batch_statistics(network)
    inputs, outputs = {INPUT: (1, *IMAGE)}, {logits: (1, CLASSES)}
    onnx.save(_model(network.nodes, inputs, outputs, weights), path)

    reference = Reference(path)
    check_depends_on_input(reference.run(_images(1, seed=0)), reference.run(_images(1, seed=1)))


class _Network:
    """Nodes and their weights. A batch norm's mean and variance are only named."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: Tensors = {}
        self._random = np.random.default_rng(0)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(self, x: str, channels: int, filters: int, taps: int, stride: int = 1) -> str:
        weights = self._factors(filters, channels, taps, taps)
        return self.node("Conv", x, weights, pads=[taps // 2] * 4, strides=[stride] * 2)

    def dense(self, x: str, features: int, classes: int) -> str:
        bias = self._weight(self._random.normal(0.0, 0.01, classes))
        return self.node("Gemm", x, self._factors(classes, features), bias, transB=1)

    def norm_and_relu(self, x: str, channels: int) -> str:
        scale = self._weight(self._random.uniform(0.7, 1.3, channels))
        # A positive shift before each ReLU keeps rounding errors from growing with depth.
        shift = self._weight(self._random.normal(0.3, 0.2, channels))
        mean, variance = (f"{name}{len(self.nodes)}" for name in ("mean", "variance"))
        return self.node("Relu", self.node("BatchNormalization", x, scale, shift, mean, variance))

    def _factors(self, *shape: int) -> str:
        """Scaled so that a sum over all axes but the first keeps its size."""
        return self._weight(self._random.normal(0.0, np.prod(shape[1:]) ** -0.5, shape))

    def _weight(self, values: NDArray[Any]) -> str:
        name = f"weight{len(self.weights)}"
        self.weights[name] = values.astype(np.float32)
        return name


def _densenet(network: _Network) -> str:
    channels = 2 * GROWTH
    x = network.norm_and_relu(network.conv(INPUT, IMAGE[0], channels, taps=7, stride=2), channels)
    x = network.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block, layers in enumerate(LAYERS_OF_BLOCKS):
        if block > 0:
            x = network.conv(network.norm_and_relu(x, channels), channels, channels // 2, taps=1)
            x = network.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
            channels //= 2
        for _ in range(layers):
            y = network.conv(network.norm_and_relu(x, channels), channels, 4 * GROWTH, taps=1)
            y = network.conv(network.norm_and_relu(y, 4 * GROWTH), 4 * GROWTH, GROWTH, taps=3)
            x = network.node("Concat", x, y, axis=1)
            channels += GROWTH
    x = network.node("GlobalAveragePool", network.norm_and_relu(x, channels))
    return network.dense(network.node("Flatten", x), channels, CLASSES)


def _images(batch: int, seed: int) -> Tensors:
    return {INPUT: seeded_input(INPUT, (batch, *IMAGE), np.float32, seed)}


_Shapes = Mapping[str, tuple[int, ...] | None]


def _model(
    nodes: list[onnx.NodeProto], inputs: _Shapes, outputs: _Shapes, weights: Tensors
) -> onnx.ModelProto:
    def declare(shapes: _Shapes) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()
        ]

    initializers = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "densenet-121", declare(inputs), declare(outputs), initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def _batch_statistics(network: _Network) -> Tensors:
    """Each batch norm's mean and variance on a few images.

    Each depends on all before it. One run finds them all, of a graph that computes them where they are read.
    """
    nodes = []
    names: list[str] = []
    for layer in network.nodes:
        if layer.op_type == "BatchNormalization":
            x, _, _, mean, variance = layer.input
            axes = [0, 2, 3]
            nodes += [
                helper.make_node("ReduceMean", [x], [f"{mean}/kept"], axes=axes),
                helper.make_node("Squeeze", [f"{mean}/kept"], [mean]),
                helper.make_node("Sub", [x, f"{mean}/kept"], [f"{mean}/centred"]),
                helper.make_node("Mul", [f"{mean}/centred"] * 2, [f"{mean}/squared"]),
                helper.make_node("ReduceMean", [f"{mean}/squared"], [variance], axes=axes, keepdims=0),
            ]
            names += [mean, variance]
        nodes.append(layer)

    model = _model(nodes, {INPUT: None}, dict.fromkeys(names), network.weights)
    return Reference(model.SerializeToString()).run(_images(4, seed=100))
