"""Builds the small ONNX models that hold one layer each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 20


@dataclass(frozen=True)
class Tensor:
    name: str  # also that of the node which computes it
    shape: tuple[int, ...]
    channel_axis: int = -1  # 1 for an image, whose channels are still last in memory

    @property
    def channels(self) -> int:
        return self.shape[self.channel_axis]

    def shape_along(self, *axes: int) -> tuple[int, ...]:
        """The shape of a tensor that varies only along `axes`."""
        kept = {axis % len(self.shape) for axis in axes}
        return tuple(size if axis in kept else 1 for axis, size in enumerate(self.shape))


class Network:
    """An ONNX graph in the making."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, shape: Sequence[int], element: int = TensorProto.FLOAT) -> Tensor:
        name = f"input{len(self._inputs)}"
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return Tensor(name, tuple(shape))

    def constant(self, value: float | Sequence[int]) -> Tensor:
        return self._stored(np.array(value, dtype=np.float32 if isinstance(value, float) else np.int64))

    def vector(self, *shape: int) -> Tensor:
        """A bias or a scale. It is stored in full, or the compiler would load one scalar in its place."""
        return self._stored(np.full(shape, 0.5, dtype=np.float32))

    def _stored(self, array: np.ndarray) -> Tensor:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return Tensor(self._constants[-1].name, array.shape)

    def weights(self, *shape: int) -> Tensor:
        """All one value, which takes no room in the file."""
        value = numpy_helper.from_array(np.array([0.5], dtype=np.float32))
        return self.node("ConstantOfShape", self.constant(shape), shape=shape, value=value)

    def node(
        self, operator: str, *inputs: Tensor, shape: Sequence[int] | None = None, **attributes: Any
    ) -> Tensor:
        """The result is like the input of the highest rank, or the first such, unless a shape is given."""
        name = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, [x.name for x in inputs], [name], name, **attributes))
        like = max(inputs, key=lambda x: len(x.shape))
        return Tensor(name, like.shape if shape is None else tuple(shape), like.channel_axis)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.node("Reshape", x, self.constant(shape), shape=shape)

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self.node("Transpose", x, shape=[x.shape[axis] for axis in order], perm=order)

    def channels_last_input(self, shape: Sequence[int], channel_axis: int) -> Tensor:
        if channel_axis == -1:
            return self.input(shape)
        batch, channels, height, width = shape
        image = self.transpose(self.input([batch, height, width, channels]), 0, 3, 1, 2)
        return replace(image, channel_axis=1)

    def activation(self, shape: Sequence[int], channel_axis: int = -1, gap: int = 0) -> Tensor:
        """A tensor that an earlier kernel has left in memory."""
        x = self.node("Neg", self.channels_last_input(shape, channel_axis))
        self.keep(x, gap)
        return x

    def keep(self, x: Tensor, gap: int = 0) -> None:
        """Makes `x` lie between kernels, with `gap` other channels beside its own.

        As an output of the model it would be dense and row-major, and with one reader it would be fused away.
        """
        if gap:
            shape = list(x.shape)
            shape[x.channel_axis] = gap
            beside = self.node("Neg", self.channels_last_input(shape, x.channel_axis))
            shape[x.channel_axis] += x.channels
            x = self.node("Concat", x, beside, shape=shape, axis=x.channel_axis)
        for reader in ("Abs", "Sign"):
            self.output(self.node(reader, x))

    def output(self, x: Tensor) -> None:
        self._outputs.append(helper.make_tensor_value_info(x.name, TensorProto.FLOAT, x.shape))

    def finish(self) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, "layer", self._inputs, self._outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
