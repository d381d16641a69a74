"""A real network that takes neither PyTorch nor a download: the DenseNet-121 inside the onnx package.

That file stays small by filling each weight with one number. Here it gets seeded weights, and batch-norm
statistics that suit them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from eval_tuner.accuracy import check_depends_on_input
from eval_tuner.cache import cached_model
from eval_tuner.inputs import Tensors, seeded_input
from eval_tuner.reference import Reference
from eval_tuner.workload import Workload

SKELETON = Path(onnx.__file__).parent / "backend/test/data/light/light_densenet121.onnx"
INPUT = "data_0"


def demo_workload() -> Workload:
    return Workload("densenet-121", cached_model("demo-densenet-121", write_densenet))


def write_densenet(path: Path) -> None:
    skeleton = onnx.load(SKELETON)
    layers = [node for node in skeleton.graph.node if node.op_type != "ConstantOfShape"]
    rng = np.random.default_rng(0)
    weights = {name: _seeded_weight(rng, name, shape) for name, shape in _weight_shapes(skeleton).items()}
    weights |= _batch_statistics(skeleton, layers, weights)

    graph = helper.make_graph(
        layers,
        "densenet-121",
        [value for value in skeleton.graph.input if value.name == INPUT],
        skeleton.graph.output,
        _initializers(weights),
    )
    onnx.save(_model(graph, skeleton), path)

    reference = Reference(path)
    check_depends_on_input(reference.run(_images(1, seed=0)), reference.run(_images(1, seed=1)))


def _images(batch: int, seed: int) -> Tensors:
    return {INPUT: seeded_input(INPUT, (batch, 3, 224, 224), np.float32, seed)}


def _initializers(weights: Tensors) -> list[onnx.TensorProto]:
    return [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()]


def _model(graph: onnx.GraphProto, skeleton: onnx.ModelProto) -> onnx.ModelProto:
    # Version 4 is the first in which weights need not be listed as inputs.
    return helper.make_model(graph, opset_imports=skeleton.opset_import, ir_version=4)


def _weight_shapes(skeleton: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    """The smallest weights are stored; the others are made from a stored shape."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in skeleton.graph.initializer}
    shapes = {name: value.shape for name, value in stored.items() if value.dtype == np.float32}
    for node in skeleton.graph.node:
        if node.op_type == "ConstantOfShape":
            shapes[node.output[0]] = tuple(stored[node.input[0]])
    return shapes


def _seeded_weight(rng: np.random.Generator, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    if len(shape) == 4:
        return rng.normal(0.0, np.prod(shape[1:]) ** -0.5, shape)
    if name.endswith(("_scale_0", "_w_0")):
        return rng.uniform(0.7, 1.3, shape)
    # A positive shift before each ReLU keeps rounding errors from growing with depth.
    return rng.normal(0.3, 0.2, shape)


def _batch_statistics(skeleton: onnx.ModelProto, layers: list[onnx.NodeProto], weights: Tensors) -> Tensors:
    """Each batch norm's mean and variance on a few images.

    Each depends on all before it. One run finds them all, of a graph that computes them where they are read.
    """
    nodes = []
    names: list[str] = []
    for layer in layers:
        if layer.op_type == "BatchNormalization":
            x, _, _, mean, variance = layer.input
            axes = [0, 2, 3]
            nodes += [
                helper.make_node("ReduceMean", [x], [f"{mean}/kept"], axes=axes),
                helper.make_node("Squeeze", [f"{mean}/kept"], [mean], axes=axes),
                helper.make_node("Sub", [x, f"{mean}/kept"], [f"{mean}/centred"]),
                helper.make_node("Mul", [f"{mean}/centred"] * 2, [f"{mean}/squared"]),
                helper.make_node("ReduceMean", [f"{mean}/squared"], [variance], axes=axes, keepdims=0),
            ]
            names += [mean, variance]
        nodes.append(layer)

    graph = helper.make_graph(
        nodes,
        "calibration",
        [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, None)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names],
        _initializers({name: value for name, value in weights.items() if name not in names}),
    )
    return Reference(_model(graph, skeleton).SerializeToString()).run(_images(4, seed=100))
