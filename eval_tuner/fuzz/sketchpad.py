"""A graph that grows node by node. ONNX Runtime computes each new node, so every value is at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from eval_tuner.checking.inputs import Tensors

OPSET = 22
MOST_ELEMENTS = 20_000
LARGEST_VALUE = 30
SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 12, 16, 17, 33)

T = TypeVar("T")


class Unfit(Exception):
    """A layer that does not suit its operand. Another is drawn."""


@dataclass(frozen=True)
class Value:
    name: str
    array: NDArray[Any]
    #: Every runtime gives the same bits, so it may be compared, rounded or sorted.
    is_exact: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def rank(self) -> int:
        return self.array.ndim


Operand = Value | NDArray[Any] | Sequence[int] | int | None


def require(condition: object) -> None:
    if not condition:
        raise Unfit


def model_of(
    nodes: Sequence[onnx.NodeProto], feed: Tensors, weights: Tensors, outputs: Sequence[str]
) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    initializers = [numpy_helper.from_array(x, name) for name, x in weights.items()]
    graph = helper.make_graph(
        nodes, "random", inputs, [onnx.ValueInfoProto(name=n) for n in outputs], initializers
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


class Sketchpad:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.feed: Tensors = {}
        self.weights: Tensors = {}
        self._names = 0
        self._parameters: list[Value] = []

    def between(self, least: int, most: int) -> int:
        return int(self.random.integers(least, max(least, most), endpoint=True))

    def among(self, options: Sequence[T]) -> T:
        require(options)
        return options[self.between(0, len(options) - 1)]

    def one_in(self, count: int) -> bool:
        return self.between(1, count) == 1

    def size(self) -> int:
        return self.among(SIZES)

    def axis(self, x: Value) -> int:
        """Half of the time it counts from the end."""
        require(x.rank)
        return self.between(-x.rank, x.rank - 1)

    def given(self, array: NDArray[Any], is_input: bool) -> Value:
        value = Value(self._name(), array, is_exact=True)
        (self.feed if is_input else self.weights)[value.name] = array
        return value

    def input(self, shape: Sequence[int]) -> Value:
        require(np.prod(shape) <= MOST_ELEMENTS)
        noise = self.random.standard_normal(shape)
        flat = np.full(shape, self.random.uniform(0.5, 1.5))
        # Noise alone would hide ties, and sums that round the same way at each step.
        array = self.among([noise, noise, noise, flat, flat + noise / 16, flat * (noise > 1)])
        return self.given(np.asarray(array, np.float32), is_input=True)

    def parameter(self, shape: Sequence[int], terms: int = 1) -> Value:
        """Weights for a sum of so many terms: usually new constants, else earlier ones, or an input."""
        require(np.prod(shape) <= 5 * MOST_ELEMENTS)
        earlier = [value for value in self._parameters if value.shape == tuple(shape)]
        if earlier and self.one_in(3):
            return self.among(earlier)
        array = np.asarray(self.random.standard_normal(shape) / np.sqrt(max(terms, 1)), np.float32)
        self._parameters.append(self.given(array, is_input=self.one_in(6)))
        return self._parameters[-1]

    def indices(self, shape: Sequence[int], extent: int) -> Value:
        require(extent)
        return self.given(np.asarray(self.random.integers(-extent, extent, shape)), is_input=self.one_in(2))

    def apply(self, op: str, *operands: Operand, exact: bool = False, **attributes: Any) -> Value:
        return self.apply_all(op, operands, 1, exact, **attributes)[0]

    def apply_all(
        self, op: str, operands: Sequence[Operand], count: int, exact: bool, **attributes: Any
    ) -> list[Value]:
        """`exact` says that the operator rounds nothing."""
        values = [x if x is None or isinstance(x, Value) else self._constant(x) for x in operands]
        outputs = [self._name() for _ in range(count)]
        node = helper.make_node(op, [x.name if x else "" for x in values], outputs, **attributes)
        arrays = _evaluate(node, {x.name: x.array for x in values if x})
        require(all(x.size <= MOST_ELEMENTS for x in arrays))
        require(all(np.all(abs(x) <= LARGEST_VALUE) for x in arrays if x.dtype.kind == "f"))
        self.nodes.append(node)
        is_exact = exact and all(x.is_exact for x in values if x)
        return [Value(name, array, is_exact) for name, array in zip(outputs, arrays, strict=True)]

    def _constant(self, given: NDArray[Any] | Sequence[int] | int) -> Value:
        return self.given(
            given if isinstance(given, np.ndarray) else np.array(given, np.int64), is_input=False
        )

    def _name(self) -> str:
        self._names += 1
        return f"t{self._names}"


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _evaluate(node: onnx.NodeProto, feed: Tensors) -> list[NDArray[Any]]:
    try:
        return list(session_of(model_of([node], feed, {}, node.output)).run(None, feed))
    except Exception as error:  # its errors have no common class
        raise Unfit from error
