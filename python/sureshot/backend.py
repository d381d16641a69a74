"""The standard `onnx.backend` interface. It needs the onnx package.

    results = sureshot.backend.prepare(model).run([x])

A model is compiled on its first run, and again for other shapes. Where an input's value decides a shape, as
a Reshape's does, the value is built in, and another value is another compile. All else runs in compiled code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend import base

from sureshot._compile import build, compile, source_of
from sureshot._error import Error
from sureshot._forks import ProcessLock
from sureshot._model import Model
from sureshot._options import Keywords, keyword_options, options_of
from sureshot._tensors import prepare_input

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_MOST_VARIANTS = 16
_Feed = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Variant:
    """A compile, and what it took for granted."""

    model: Model
    shapes: dict[str, tuple[int, ...]]
    values: dict[str, bytes]

    def fits(self, feed: _Feed) -> bool:
        return self.shapes == _shapes_of(feed) and all(
            feed[name].tobytes() == value for name, value in self.values.items()
        )


def _shapes_of(feed: _Feed) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in feed.items()}


class BackendRep(base.BackendRep):
    """A model from `prepare`. It keeps its most recently used compiles."""

    def __init__(
        self, model: onnx.ModelProto, target: str, emulate: bool, **options: Unpack[Keywords]
    ) -> None:
        self._model, self._emulate = model, emulate
        self._options = options_of(target=target) | keyword_options("BackendRep", options)
        weights = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [info.name for info in model.graph.input if info.name not in weights]
        self._outputs = [info.name for info in model.graph.output]
        self._results = base.namedtupledict("Outputs", self._outputs)
        self._variants: list[_Variant] = []
        self._lock = ProcessLock()
        for info in model.graph.input:
            kind = info.type.WhichOneof("value")
            if kind != "tensor_type" or info.type.tensor_type.elem_type == onnx.TensorProto.STRING:
                raise Error(f'input "{info.name}": strings, sequences and optionals are not supported')

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or one array. The results have indices and names."""
        feed = {
            name: np.asarray(prepare_input(name, value)[2]) for name, value in self._by_name(inputs).items()
        }
        results = self._compiled_for(feed).run(feed)
        outputs: tuple[Any, ...] = self._results(*(results[name] for name in self._outputs))
        return outputs

    def _built_in(self) -> list[str]:
        """The inputs whose values the latest run's compile took for granted."""
        return list(self._variants[0].values)

    def _by_name(self, inputs: Any) -> Mapping[str, Any]:
        if isinstance(inputs, Mapping):
            return inputs
        values = inputs if isinstance(inputs, Sequence) else [inputs]
        if len(values) != len(self._inputs):
            raise Error(f"the model has {len(self._inputs)} inputs, but is given {len(values)}")
        return dict(zip(self._inputs, values, strict=True))

    def _compiled_for(self, feed: _Feed) -> Model:
        with self._lock():
            variant = next((each for each in self._variants if each.fits(feed)), None) or self._compile(feed)
            others = [each for each in self._variants if each is not variant]
            self._variants = [variant, *others][:_MOST_VARIANTS]
            return variant.model

    def _compile(self, feed: _Feed) -> _Variant:
        options = self._options | options_of(shapes=_shapes_of(feed))
        for info in self._model.graph.input:
            expected = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            if info.name in feed and feed[info.name].dtype != expected:
                raise Error(
                    f'the input "{info.name}" is {feed[info.name].dtype}, and the model\'s is {expected}'
                )
        source = source_of(self._model)._replace(offers=feed)
        model, specialized = build(source, options, emulate=self._emulate)
        return _Variant(model, _shapes_of(feed), {name: feed[name].tobytes() for name in specialized})


class Backend(base.Backend):
    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto,
        device: str = "CPU",
        *,
        target: str | None = None,
        emulate: bool = False,
        **kwargs: Any,
    ) -> BackendRep:
        """The device is "CPU" or "CUDA". `emulate` is as for `load`.

        `target`, `optimize`, `precision` and `untimed` are as for `compile`. Other keywords are ignored.
        """
        if device not in _TARGETS:
            raise Error(f'the device is "CPU" or "CUDA", not {device!r}')
        options = {name: value for name, value in kwargs.items() if name in Keywords.__annotations__}
        return BackendRep(model, target or _TARGETS[device], emulate, **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the opset `opset_version` or else the newest."""
        feed = (
            inputs
            if isinstance(inputs, Mapping)
            else dict(zip(filter(None, node.input), inputs, strict=True))
        )
        model = _model_of(node, feed, kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(model, device, **kwargs).run(feed)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether this machine can compile for it, and run the result."""
        feed = {"x": np.zeros(1, np.float32)}
        probe = _model_of(onnx.helper.make_node("Relu", ["x"], ["y"]), feed, 13)
        try:
            compile(probe, target=_TARGETS[device]).run(feed)
        except (KeyError, Error):
            return False
        return True


_TARGETS = {"CPU": "host", "CPU:0": "host", "CUDA": "cuda", "CUDA:0": "cuda"}


def _model_of(node: onnx.NodeProto, feed: Mapping[str, Any], opset: int) -> onnx.ModelProto:
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.asarray(x).dtype), np.shape(x))
        for name, x in feed.items()
    ]
    graph = helper.make_graph(
        [node], "node", inputs, [onnx.ValueInfoProto(name=name) for name in node.output if name]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
