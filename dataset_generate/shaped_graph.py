"""An ONNX graph that knows each tensor's shape, and where it comes from."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, helper

import sureshot

Shape = tuple[int, ...]


class ShapedGraph:
    """Of a model that the compiler has accepted with the same `shapes` and `dims`."""

    def __init__(self, path: Path, shapes: Mapping[str, Shape], dims: Mapping[str, int]) -> None:
        model = onnx.load(path, load_external_data=False)
        stored = {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}
        inputs = {
            value.name: _zeros(value, shapes, dims) for value in model.graph.input if value.name not in stored
        }
        self._producers = {name: node for node in model.graph.node for name in node.output if name}
        self._nodes = self._in_order(model.graph.node)
        self.has_images = any(node.op_type == "Conv" for node in self._nodes)

        self._variable = set(inputs)
        for node in self._nodes:
            if node.op_type not in ("Shape", "Size") and self._variable.intersection(node.input):
                self._variable.update(filter(None, node.output))

        computed = _probe(model, path, list(self._producers), inputs)
        self._floats = {name for name, (_, is_float) in computed.items() if is_float}
        self.shapes: dict[str, Shape] = {"": (), **stored}
        self.shapes |= {name: value.shape for name, value in inputs.items()}
        self.shapes |= {name: shape for name, (shape, _) in computed.items()}

    def _in_order(self, nodes: Sequence[NodeProto]) -> list[NodeProto]:
        """Producers first. The compiler does not insist on that."""
        ordered, done = [], set()
        pending = list(reversed(nodes))
        while pending:
            node = pending[-1]
            if waiting := [name for name in node.input if name in self._producers and name not in done]:
                pending.append(self._producers[waiting[0]])
            elif pending.pop().output[0] not in done:
                done.update(node.output)
                ordered.append(node)
        return ordered

    def is_constant(self, name: str) -> bool:
        return name not in self._variable

    def is_float(self, name: str) -> bool:
        return name in self._floats

    def prominence(self, name: str) -> tuple[bool, int]:
        """Greatest for the operand that a node works on, as opposed to those that it works with."""
        return not self.is_constant(name), math.prod(self.shapes[name])

    def nodes_named(self, names: Iterable[str]) -> list[NodeProto]:
        """Those that run, in order. A node without a name goes by that of its output."""
        wanted = set(names)
        named = (node for node in self._nodes if (node.name or node.output[0]) in wanted)
        return [node for node in named if not self.is_constant(node.output[0])]

    def origin(self, name: str, through: Collection[str]) -> str:
        """The tensor that `name` is made from by nothing but the operators `through`."""
        while (node := self._producers.get(name)) and node.op_type in through:
            name = node.input[0]
        return name

    def source(self, name: str, through: Collection[str]) -> NodeProto | None:
        return self._producers.get(self.origin(name, through))

    def ancestors(self, node: NodeProto, among: Sequence[NodeProto]) -> list[NodeProto]:
        needed = set(node.input)
        for other in reversed(self._nodes):
            if other.output[0] in needed:
                needed.update(other.input)
        return [other for other in among if other.output[0] in needed]

    def descendants(self, node: NodeProto, among: Sequence[NodeProto]) -> list[NodeProto]:
        reached = {node.output[0]}
        for other in self._nodes:
            if reached.intersection(other.input):
                reached.update(filter(None, other.output))
        return [other for other in among if reached.intersection(other.input)]


def _zeros(value: onnx.ValueInfoProto, shapes: Mapping[str, Shape], dims: Mapping[str, int]) -> np.ndarray:
    tensor = value.type.tensor_type
    declared = [dims.get(dim.dim_param, dim.dim_value or 1) for dim in tensor.shape.dim]
    return np.zeros(shapes.get(value.name, declared), helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def _probe(
    model: onnx.ModelProto, path: Path, names: list[str], inputs: Mapping[str, np.ndarray]
) -> dict[str, tuple[Shape, bool]]:
    """The shape of each tensor in `names`, and whether it holds floats. Changes the model's outputs.

    It takes a run, since ONNX's inference gives up on the computed shapes that exporters leave in a graph.
    """
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors come as exceptions too
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        values = session.run(names, inputs)
    except Exception as error:  # its exceptions share no narrower base
        raise sureshot.Error(f"{path}: ONNX Runtime cannot run it to find its shapes: {error}") from error
    return {name: (value.shape, value.dtype.kind == "f") for name, value in zip(names, values, strict=True)}
