"""The results that a model should have."""

import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message

from sureshot import _child
from sureshot._compile import source_of
from sureshot._error import Error
from sureshot._source import external_file
from sureshot._verify.names import Tensors, quoted


class Reference:
    """ONNX Runtime, with the graph as it is written."""

    def __init__(self, path: str) -> None:
        self._path = path
        _child.outline(source_of(path))  # refuses what is not ONNX
        try:
            self._model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise Error(f"{path}: {error}") from None
        self.graph = self._model.graph
        self._folder = _follow_links(self._model, os.path.abspath(path))

    def inputs_from(self, literals: Mapping[str, str]) -> Tensors:
        """Those that `--value` has built in. An open axis takes all the numbers, and any others are 1."""
        feed = {}
        for each in (each for each in self.graph.input if each.name in literals):
            declared = each.type.tensor_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
            words = literals[each.name].replace("true", "1").replace("false", "0").split(",")
            numbers = np.array([(int if dtype.kind in "biu" else float)(x) for x in words if x], dtype)
            shape = [axis.dim_value if axis.dim_value > 0 else -1 for axis in declared.shape.dim]
            shape = [1 if size < 0 and -1 in shape[i + 1 :] else size for i, size in enumerate(shape)]
            feed[each.name] = numbers.reshape(shape) if shape or numbers.size == 1 else numbers
        return feed

    def zeros_of(self, shapes: Mapping[str, Sequence[int]]) -> Tensors:
        """In the file's types, as a state may keep narrower ones."""
        types = {each.name: each.type.tensor_type.elem_type for each in self.graph.input}
        return {
            name: np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(types[name]))
            for name, shape in shapes.items()
        }

    def run(self, outputs: list[str], feed: Tensors) -> Tensors:
        del self.graph.output[:]
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_mem_reuse = False  # it takes sizes of one name for equal
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", self._folder)
        try:
            session = onnxruntime.InferenceSession(
                self._model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            return dict(zip(outputs, session.run(outputs, feed), strict=True))
        except Exception as error:  # its exceptions have no base of their own
            raise Error(f"{self._path}: ONNX Runtime cannot run this: {quoted(str(error))}") from None


def _follow_links(model: onnx.ModelProto, path: str) -> str:
    """Names the external data from a folder that holds it all, and returns that.

    ONNX Runtime is given the model as bytes, so it would not follow the links of a cache.
    """
    entries = [
        each for tensor in _tensors_in(model) for each in tensor.external_data if each.key == "location"
    ]
    files = {}
    for location in {entry.value for entry in entries}:
        if not (file := external_file(path, location)):
            return os.path.dirname(path)  # for ONNX Runtime to refuse, if it is read
        files[location] = os.path.realpath(file)
    folder: str = os.path.commonpath([os.path.dirname(file) for file in files.values() or [path]])
    for entry in entries:
        entry.value = os.path.relpath(files[entry.value], folder)
    return folder


def _tensors_in(message: Message) -> Iterable[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors_in(part)
