"""One compile of a graph's model, for some weights and the sizes that its export holds for."""

import json
import operator
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from sureshot._error import Error
from sureshot._model import Model
from sureshot._source import Settings, Source
from sureshot._tensors import Input, prepare_input
from sureshot._torch.export import export
from sureshot._torch.graph import Graph, takes_as_element
from sureshot._torch.keys import description_of
from sureshot._torch.layouts import Layout, base_of
from sureshot._torch.rewrites import REWRITES
from sureshot._torch.symbols import Assumptions, Values, evaluate, symbol_of, symbols_in
from sureshot._torch.weights import BuiltIn
from sureshot._variants import Variants

aten = torch.ops.aten

exporting = threading.RLock()  # PyTorch's export sets flags for the whole process

_MOST_EXPORTS = 16  # that the cache remembers of one graph, for different sizes
_SCALAR_TYPES = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


@dataclass(frozen=True)
class _Feed:
    """How a call's arguments become the model's inputs, which are in this order."""

    tensors: list[int]  # by their position
    signs: dict[Any, int]  # of the ints whose magnitude is the length of an empty tensor
    scalars: list[Any]  # the nodes of numbers
    fixed: dict[Any, int]  # the ints that are built in

    def description(self) -> str:
        return str((self.tensors, self.signs, self.scalars, sorted(self.fixed.items(), key=str)))

    def lengths(self, values: Values) -> list[tuple[int, int]]:
        return [(0, sign * values[symbol]) for symbol, sign in self.signs.items()]

    def inputs(self, arguments: Sequence[Any], values: Values) -> list[Any]:
        scalars = [node.meta["val"] for node in self.scalars]
        return [
            *(arguments[i] for i in self.tensors),
            *(torch.empty(shape, device="cpu") for shape in self.lengths(values)),
            *(torch.tensor(evaluate(x, values), dtype=_SCALAR_TYPES[type(x)], device="cpu") for x in scalars),
        ]


class Build:
    """`steady` are the positions of the weights to build in. With `fixes_ints`, Python's ints go in too."""

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Any],
        steady: Sequence[int],
        fixes_ints: bool,
        settings: Settings,
    ) -> None:
        values = graph.values_in(arguments)
        weights = {i: arguments[i] for i in steady}
        self._graph, self._settings, self.weights = graph, settings, BuiltIn(weights)
        self._feed = feed = _Feed(
            tensors=[i for i in graph.tensors if i not in weights],
            signs={} if fixes_ints else {each: -1 if values[each] < 0 else 1 for each in graph.lengths},
            scalars=[] if fixes_ints else graph.scalars,
            fixed={each: values[each] for each in graph.ints} if fixes_ints else {},
        )
        self._names = [f"input_{i}" for i in range(len(feed.tensors) + len(feed.signs) + len(feed.scalars))]

        description = description_of(graph.module)
        outputs = [(node.name, order) for node, order in graph.outputs.items()]
        digests = [(i, digest.hex()) for i, digest in self.weights.digests.items()]
        self._key = description and [description, outputs, digests, feed.description(), settings.options]
        self._exported: Variants | None = None
        self._cached = self._find_cached(arguments, values)
        if self._cached is None:
            self._export(arguments, values)

    def _known_exports(self) -> list[Any]:
        """Of each earlier export with this key, what it assumed and the digests of its files."""
        return list(self._settings.cache.json(self._key, lambda: "[]")) if self._key else []

    def _find_cached(self, arguments: Sequence[Any], values: Values) -> Model | None:
        for assumed, digests in self._known_exports():
            self._assumptions = Assumptions(**assumed)
            if self.takes(arguments, values):
                return self._settings.cached(digests, self._settings.options)
        return None

    def _export(self, arguments: Sequence[Any], values: Values) -> Variants:
        graph, feed, auto = self._graph, self._feed, torch.export.Dim.AUTO
        shapes = [graph.arguments[i].meta["val"].shape for i in feed.tensors]
        dynamic = [{axis: auto for axis, size in enumerate(shape) if symbols_in(size)} for shape in shapes]
        dynamic += [{1: auto} for _ in feed.signs] + [{} for _ in feed.scalars]
        self._folder = tempfile.TemporaryDirectory(prefix="sureshot-")
        path = Path(self._folder.name, "graph.onnx")
        with _outside_the_call():
            inputs = feed.inputs(arguments, values)
            examples = [torch.empty(each.shape, dtype=each.dtype, device=each.device) for each in inputs]
            traced = export(
                _Model(graph, {i: arguments[i] for i in self.weights.digests}, feed),
                dict(zip(self._names, examples, strict=True)),
                dynamic,
                [f"output_{i}" for i in range(len(graph.outputs))],
                path,
            )
        source = Source(path, self._settings)
        self._exported = Variants(source, {})
        self._assumptions = Assumptions.of(traced)
        if self._key:
            exports = [[asdict(self._assumptions), source.digests], *self._known_exports()]
            self._settings.cache.keep_json(self._key, json.dumps(exports[:_MOST_EXPORTS]))
        return self._exported

    def takes(self, arguments: Sequence[Any], values: Values) -> bool:
        shapes = [*(arguments[i].shape for i in self._feed.tensors), *self._feed.lengths(values)]
        return self._feed.fixed.items() <= values.items() and self._assumptions.hold_for(shapes)

    def run(self, arguments: Sequence[Any], values: Values) -> list[Any]:
        inputs = list(map(prepare_input, self._names, self._feed.inputs(arguments, values)))
        return [*map(_to_torch, self._results(inputs, arguments, values).values())]

    def _results(self, inputs: list[Input], arguments: Sequence[Any], values: Values) -> dict[str, Any]:
        """A call that the cached model refuses may need a compile of its own, and so the export after all."""
        if self._exported is not None:
            return self._exported.run(inputs)
        if self._cached is not None:
            with suppress(Error):
                return self._cached._run(inputs)
        with exporting:
            exported = self._exported or self._export(arguments, values)
        return exported.run(inputs)


@contextmanager
def _outside_the_call() -> Iterator[None]:
    """The export is no part of the call or trace that asks for it, and the graph has its casts already."""
    with (
        _disable_current_modes(),
        torch._guards.tracing(None),
        torch.inference_mode(False),
        torch._C._DisableAutocast(),
    ):
        yield


class _Model(torch.nn.Module):
    """The graph's steps, as a function of the model's inputs."""

    def __init__(self, graph: Graph, weights: Mapping[int, Any], feed: _Feed) -> None:
        super().__init__()
        self.graph, self.weights, self.feed = graph, list(weights), feed
        for i, weight in weights.items():
            # The exporter lends a storage to NumPy, after which writes to it could not be noticed.
            self.register_buffer(f"weight_{i}", torch.from_dlpack(weight.detach().resolve_neg()))

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        graph, feed, given = self.graph, self.feed, iter(inputs)
        made = {graph.arguments[i]: next(given) for i in feed.tensors}
        values = {
            symbol_of(traced): size
            for node, tensor in made.items()
            for traced, size in zip(node.meta["val"].shape, tensor.shape, strict=True)
        }
        values |= feed.fixed | {symbol: sign * next(given).shape[1] for symbol, sign in feed.signs.items()}
        scalars = {node: next(given).item() for node in feed.scalars}
        made |= {graph.arguments[i]: getattr(self, f"weight_{i}") for i in self.weights}

        for step in graph.steps:

            def fetch(node: Any, step: Any = step) -> Any:
                if node in scalars and takes_as_element(step, node):
                    return scalars[node]
                return made[node] if node in made else evaluate(node.meta["val"], values)

            args, kwargs = torch.fx.map_arg((step.args, step.kwargs), fetch)
            if step.op == "get_attr":
                made[step] = operator.attrgetter(step.target)(graph.module)
            elif step.target is aten.as_strided.default:
                layout = Layout.of(step.meta["val"]).at(values)
                storage = _storage_of(base_of(step), made)
                made[step] = storage.as_strided(layout.shape, layout.strides, layout.offset)
            elif step.target is aten.as_strided_scatter.default:
                made[step] = _scatter_strided(step, made, *args[1:], **kwargs)
            else:
                made[step] = REWRITES.get(step.target, step.target)(*args, **kwargs)
        return tuple(_as_output(node, made[node], order) for node, order in graph.outputs.items())


def _as_output(node: Any, value: Any, order: list[int] | None) -> Any:
    if not torch.is_tensor(node.meta["val"]):
        return torch.scalar_tensor(value, dtype=_SCALAR_TYPES[type(node.meta["val"])])
    return value.permute(order) if order else value


def _storage_of(node: Any, made: Mapping[Any, Any]) -> Any:
    """Its elements in a row, as they would lie in eager's memory."""
    layout = Layout.of(node.meta["val"])
    if not layout.is_dense(layout.order()):
        raise Error("as_strided needs a tensor that has no gaps, and begins where its storage does")
    return made[node].permute(layout.order()).contiguous().view(-1)


def _scatter_strided(
    step: Any, made: Mapping[Any, Any], source: Any, size: Any, stride: Any, storage_offset: Any = None
) -> Any:
    """How AOTAutograd writes to one of several inputs that share a storage."""
    target = step.args[0]
    storage = _storage_of(target, made)
    places = torch.arange(storage.shape[0], device=storage.device).as_strided(size, stride, storage_offset)
    written = storage.scatter(0, places.reshape(-1), source.reshape(-1))
    order = Layout.of(target.meta["val"]).order()
    return written.view(made[target].permute(order).shape).permute([*map(order.index, range(len(order)))])


def _to_torch(result: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return torch.from_dlpack(result)
    if result.dtype.name == "bfloat16":
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)
