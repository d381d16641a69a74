"""The back end of `torch.compile(module, backend="sureshot")`."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sureshot._cache import Cache
from sureshot._elastic import Elastic
from sureshot._error import Error
from sureshot._source import Settings, Source
from sureshot._tensors import prepare_input
from sureshot._torch import export

_MOST_BUILDS = 128  # equal layers may share one graph, each with weights of its own


def backend(
    graph: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` may have `cache_dir`, `threads`, `optimize` and `precision`."""
    settings = dict(options or {})
    if unknown := sorted(settings.keys() - {"cache_dir", "threads", "optimize", "precision"}):
        raise Error(
            f"options: there is no {unknown[0]!r}; there are cache_dir, threads, optimize and precision"
        )
    cache = Cache(settings.pop("cache_dir", None))
    on_gpu = any(getattr(each, "is_cuda", False) for each in example_inputs)
    return _Graph(graph, example_inputs, Settings("cuda" if on_gpu else "host", **settings), cache)


class _Graph:
    """Dynamo passes the weights as arguments. They are built in, and a change to them is another build."""

    def __init__(self, graph: Any, examples: Sequence[Any], settings: Settings, cache: Cache) -> None:
        self.graph, self.settings, self.cache = graph, settings, cache
        traced = [node.meta["example_value"] for node in graph.graph.find_nodes(op="placeholder")]
        self.weights = [i for i, each in enumerate(examples) if _is_weight(each)]
        self.inputs = [i for i, each in enumerate(traced) if torch.is_tensor(each) and i not in self.weights]
        self.dynamic = [
            {axis: str(size) for axis, size in enumerate(traced[i].shape) if not str(size).isdigit()}
            for i in self.inputs
        ]
        axes = {name: (n, axis) for n, each in enumerate(self.dynamic) for axis, name in each.items()}
        numbers = [i for i, each in enumerate(traced) if not torch.is_tensor(each)]
        self.sizes = {i: axes[str(traced[i])] for i in numbers if str(traced[i]) in axes}
        self.numbers = [i for i in numbers if i not in self.sizes]
        self._builds: dict[object, _Build] = {}

    def __call__(self, *arguments: Any) -> Any:
        key = (*(id(arguments[i]) for i in self.weights), *(arguments[i] for i in self.numbers))
        build = self._builds.pop(key, None)
        if build is None or build.is_stale():
            build = _Build(self, arguments)
        self._builds[key] = build
        if len(self._builds) > _MOST_BUILDS:
            del self._builds[next(iter(self._builds))]
        if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in arguments):
            return _WithoutGradient.apply(build, *arguments)
        return build.run(arguments)


class _Bound(torch.nn.Module):
    """A graph as a function of its inputs alone, which gives only tensors."""

    def __init__(self, graph: _Graph, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.traced, self.roles = graph.graph, graph
        self.numbers = {i: arguments[i] for i in graph.numbers}
        for i in graph.weights:
            self.register_buffer(f"weight_{i}", arguments[i].detach())

    def results(self, *inputs: Any) -> Sequence[Any]:
        arguments = self.numbers | dict(zip(self.roles.inputs, inputs, strict=True))
        arguments |= {i: getattr(self, f"weight_{i}") for i in self.roles.weights}
        arguments |= {i: inputs[n].shape[axis] for i, (n, axis) in self.roles.sizes.items()}
        return list(self.traced(*(arguments[i] for i in range(len(arguments)))))

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return tuple(x if torch.is_tensor(x) else torch.full((), x) for x in self.results(*inputs))


class _Build:
    def __init__(self, graph: _Graph, arguments: Sequence[Any]) -> None:
        self._weights = [arguments[i] for i in graph.weights]
        self._samples = [_sample_of(weight) for weight in self._weights if weight.is_cpu]
        self._state = self._read_state()
        self._inputs = {f"input_{i}": i for i in graph.inputs}
        results = graph.graph.graph.find_nodes(op="output")[0].args[0]
        self._is_number = [not torch.is_tensor(node.meta["example_value"]) for node in results]

        self._folder = tempfile.TemporaryDirectory(prefix="sureshot-")
        path = Path(self._folder.name, "graph.onnx")
        examples = {name: arguments[i].detach().clone() for name, i in self._inputs.items()}
        dynamic = [dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in graph.dynamic]
        export(
            _Bound(graph, arguments), examples, dynamic, [f"output_{i}" for i in range(len(results))], path
        )
        self._model = Elastic(Source(path, graph.settings, graph.cache), {})

    def is_stale(self) -> bool:
        return self._read_state() != self._state

    def run(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        results = self._model.run([prepare_input(name, arguments[i]) for name, i in self._inputs.items()])
        tensors = map(_to_torch, results.values())
        return tuple(
            x.item() if is_number else x for x, is_number in zip(tensors, self._is_number, strict=True)
        )

    def _read_state(self) -> list[object]:
        """PyTorch counts changes, but not those made through `.data`; a sample finds the usual ones."""
        versions = [(each.data_ptr(), 0 if each.is_inference() else each._version) for each in self._weights]
        return [*versions, *(sample.tobytes() for sample in self._samples)]


class _WithoutGradient(torch.autograd.Function):
    """Without this, a backward pass would stop here in silence."""

    @staticmethod
    def forward(context: Any, build: _Build, *arguments: Any) -> tuple[Any, ...]:
        return build.run(arguments)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> None:
        raise Error("Sureshot is for inference, and has no gradients")


def _is_weight(argument: Any) -> bool:
    return isinstance(argument, torch.nn.Parameter) or hasattr(argument, "_dynamo_static_input_type")


def _sample_of(weight: Any) -> Any:
    """A view of a few of its bytes."""
    every = torch.empty(0, dtype=torch.uint8).set_(weight.untyped_storage()).numpy()
    return every[:: len(every) // 32 | 1]


def _to_torch(result: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return torch.from_dlpack(result)
    if result.dtype.name == "bfloat16":
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)
