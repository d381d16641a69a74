"""A small model, written as its nodes in ONNX's text."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from eval_tuner.checking.inputs import Tensors

OPSET = 23


@dataclass(frozen=True)
class Drawn:
    """A tensor that is made only when it is needed."""

    draw: Callable[[np.random.Generator], NDArray[Any]]
    is_input: bool = True


def given(*shape: int, dtype: str = "float32") -> Drawn:
    return Drawn(lambda rng: rng.standard_normal(shape).astype(dtype))


def between(low: float, high: float, *shape: int, dtype: str = "float32") -> Drawn:
    return Drawn(lambda rng: rng.uniform(low, high, shape).astype(dtype))


def indices(end: int, *shape: int, dtype: str = "int64") -> Drawn:
    return Drawn(lambda rng: rng.integers(0, end, shape).astype(dtype))


def mask(share: float, *shape: int) -> Drawn:
    return Drawn(lambda rng: rng.random(shape) < share)


def weights(*shape: int, dtype: str = "float32") -> Drawn:
    scale = math.prod(shape[1:]) ** -0.5
    return Drawn(lambda rng: (scale * rng.standard_normal(shape)).astype(dtype), is_input=False)


def constant(tensor: Drawn) -> Drawn:
    return Drawn(tensor.draw, is_input=False)


def side(pixels: int, times: int, axes: int = 2) -> int:
    """Of an image that is so many times as large. It stays a multiple of 4."""
    return pixels if times == 1 else 4 * round(pixels * math.pow(times, 1 / axes) / 4)


Literal = int | float | Sequence[int] | Sequence[float] | NDArray[Any] | np.generic


class Case:
    """The nodes have semicolons between them, and the results are `y`, `y2` and so on."""

    def __init__(self, name: str, nodes: str, /, *, opset: int = OPSET, **tensors: Drawn | Literal) -> None:
        self.name, self.nodes, self.opset, self.tensors = name, nodes, opset, tensors

    @property
    def operators(self) -> set[str]:
        return set(re.findall(r"= ([A-Z]\w+)", self.nodes))

    def build(self) -> tuple[onnx.ModelProto, Tensors]:
        """The model, and its inputs."""
        results = ", ".join(sorted(set(re.findall(r"\by\d?\b", self.nodes))))
        header = f'<ir_version: 11, opset_import: ["": {self.opset}]>'
        model = onnx.parser.parse_model(f"{header} g () => ({results}) {{ {self.nodes.replace(';', ' ')} }}")
        rng, inputs = np.random.default_rng(0), {}
        for name, tensor in self.tensors.items():
            array = tensor.draw(rng) if isinstance(tensor, Drawn) else _array_of(tensor)
            if isinstance(tensor, Drawn) and tensor.is_input:
                inputs[name] = array
                kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
            else:
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model, inputs


def _array_of(literal: Literal) -> NDArray[Any]:
    """Python's floats become float32."""
    array = np.asarray(literal)
    is_plain = not isinstance(literal, np.ndarray | np.generic)
    return array.astype(np.float32) if is_plain and array.dtype == np.float64 else array
