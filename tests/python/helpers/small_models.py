"""Tiny ONNX models for the tests of the command and the package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Shape = Sequence[int | str]


def tensor(name: str, shape: Shape, element_type: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, shape)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    weights: Mapping[str, NDArray[Any]] | None = None,
) -> onnx.ModelProto:
    initializers = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def seeded(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def dense(weights: NDArray[np.float32], rows: int | str) -> onnx.ModelProto:
    """y = relu(x @ weights)"""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"], name="/fc/MatMul"),
        helper.make_node("Relu", ["product"], ["y"], name="/fc/Relu"),
    ]
    x, y = tensor("x", [rows, weights.shape[0]]), tensor("y", [rows, weights.shape[1]])
    return make_model(nodes, [x], [y], {"w": weights})


def dense_result(x: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(x @ weights, 0)


def convolutions() -> onnx.ModelProto:
    """From "x" [1, 8, 30, 30] to "y": several steps, of many tasks, that pass through the arena."""
    nodes = [
        helper.make_node("Conv", ["x", "w1"], ["a"], pads=[1, 1, 1, 1]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "w2"], ["c"], pads=[1, 1, 1, 1]),
        helper.make_node("Softmax", ["c"], ["y"]),
    ]
    weights = {"w1": seeded(32, 8, 3, 3, seed=1) / 8, "w2": seeded(24, 32, 3, 3, seed=2) / 16}
    return make_model(nodes, [tensor("x", [1, 8, 30, 30])], [tensor("y", [1, 24, 30, 30])], weights)


def embedding(table: NDArray[np.float32], count: int) -> onnx.ModelProto:
    """y = table[ids]"""
    node = helper.make_node("Gather", ["table", "ids"], ["y"], name="/embed/Gather")
    ids = tensor("ids", [count], TensorProto.INT64)
    return make_model([node], [ids], [tensor("y", [count, table.shape[1]])], {"table": table})


def unary(operator: str, shape: Shape, x: str = "x", y: str = "y") -> onnx.ModelProto:
    return make_model([helper.make_node(operator, [x], [y], name=y)], [tensor(x, shape)], [tensor(y, shape)])
