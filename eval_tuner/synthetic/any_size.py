"""Models of any size, made on the fly with seeded weights in external data."""

import itertools
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOKENS = 128
HEAD = 64


class _Writer:
    """Weights go to their file as they are made, so that a model may be larger than memory."""

    def __init__(self, data: BinaryIO) -> None:
        self._data = data
        self._random = np.random.default_rng(0)
        self._names = (f"t{number}" for number in itertools.count())
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self._nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def integers(self, *values: int) -> str:
        self._weights.append(numpy_helper.from_array(np.array(values, np.int64), next(self._names)))
        return self._weights[-1].name

    def weights(self, *shape: int, terms: int = 1) -> str:
        """Scaled so that a sum of `terms` products keeps its size."""
        values = (self._random.random(shape, np.float32) - 0.5) * np.float32((12 / terms) ** 0.5)
        tensor = TensorProto(name=next(self._names), data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": Path(self._data.name).name, "offset": self._data.tell(), "length": values.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._data.write(values.data)
        self._weights.append(tensor)
        return tensor.name

    def save(self, path: Path, given: onnx.ValueInfoProto, result: str) -> None:
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, path.stem, [given], [output], self._weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), path)


def write_transformer(path: Path, layers: int, width: int) -> None:
    """An encoder over 128 tokens. Each layer has 48 × width² bytes of weights."""
    with path.with_suffix(".data").open("wb") as data:
        model = _Writer(data)

        def dense(x: str, rows: int = width, columns: int = width) -> str:
            product = model.node("MatMul", x, model.weights(rows, columns, terms=rows))
            return model.node("Add", product, model.weights(columns, terms=16))

        def heads(x: str, *order: int) -> str:
            return model.node(
                "Transpose", model.node("Reshape", x, model.integers(1, TOKENS, -1, HEAD)), perm=order
            )

        x = model.node("Gather", model.weights(32_000, width), "input_ids")
        for _ in range(layers):
            y = model.node("LayerNormalization", x, model.weights(width, terms=8))
            scores = model.node("MatMul", heads(dense(y), 0, 2, 1, 3), heads(dense(y), 0, 2, 3, 1))
            y = model.node("MatMul", model.node("Softmax", scores), heads(dense(y), 0, 2, 1, 3))
            y = model.node(
                "Reshape", model.node("Transpose", y, perm=[0, 2, 1, 3]), model.integers(1, TOKENS, width)
            )
            x = model.node("Add", x, dense(y))
            y = model.node("LayerNormalization", x, model.weights(width))
            x = model.node("Add", x, dense(model.node("Gelu", dense(y, width, 4 * width)), 4 * width, width))
        model.save(path, helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, TOKENS]), x)


def write_dense_network(path: Path, blocks: int) -> None:
    """Blocks as DenseNet's, of four layers each, with a shortcut round each block."""
    with path.with_suffix(".data").open("wb") as data:
        model = _Writer(data)

        def conv(x: str, channels: int, filters: int, taps: int) -> str:
            weights = model.weights(filters, channels, taps, taps, terms=channels * taps**2)
            return model.node("Conv", model.node("Relu", x), weights, pads=[taps // 2] * 4)

        x = conv("input", 3, 32, 3)
        for _ in range(blocks):
            y = x
            for channels in range(32, 96, 16):
                y = model.node("Concat", y, conv(conv(y, channels, 64, 1), 64, 16, 3), axis=1)
            x = model.node("Tanh", model.node("Add", x, conv(y, 96, 32, 1)))
        model.save(path, helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, 56, 56]), x)
