"""A module that is given to `sureshot.compile` becomes ONNX, with names for its inputs and outputs."""

import dataclasses
import inspect
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sureshot._error import Error
from sureshot._torch.export import export
from sureshot._torch.state import Snapshot, settle


@contextmanager
def exported(module: Any, examples: Any, shapes: Mapping[str, Sequence[tuple[int, int]]]) -> Iterator[Path]:
    """The module as it is after `eval()`. Its inputs are named after its parameters."""
    given = _by_name(module, examples)
    # One tensor that is given twice would be traced as one input.
    tensors = {
        name: value.detach().clone() for name, value in given.items() if isinstance(value, torch.Tensor)
    }
    if unknown := sorted(shapes.keys() - tensors.keys()):
        raise Error(f"shapes: the module has no input {unknown[0]!r}; it has {list(tensors)}")
    dims: dict[tuple[int, int, int], Any] = {}
    dynamic: list[dict[int, Any]] = []
    for name, example in tensors.items():
        ranges = shapes.get(name, [(size, size) for size in example.shape])
        if len(ranges) != example.dim():
            raise Error(f'shapes: "{name}" has {len(ranges)} axes, and its example has {example.dim()}')
        dynamic.append({})
        for axis, (low, high) in enumerate(ranges):
            size = example.shape[axis]
            if low < high:  # axes with the same range and the same size in the examples are one dimension
                dim = torch.export.Dim(f"{name}_{axis}", min=low, max=high)
                dynamic[-1][axis] = dims.setdefault((low, high, size), dim)
            # The exporter takes a size of 1 for a fixed one.
            tensors[name] = _resized(tensors[name], axis, min(max(size, low, 2), high))

    call = _ByPosition(module, list(tensors), given)
    if any(map(torch.nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        _initialize(call, tensors.values())
    with tempfile.TemporaryDirectory(prefix="sureshot-") as folder:
        path = Path(folder, "module.onnx")
        with Snapshot(call):
            settle(call.eval(), list(tensors.values()))
            export(call, tensors, dynamic, call.output_names, path)
        yield path


def _initialize(module: Any, inputs: Iterable[Any]) -> None:
    """Lazy layers get their weights from a first call, and the caller's module must have the same."""
    modes = {each: each.training for each in module.modules()}
    try:
        with torch.no_grad():
            module.eval()(*inputs)
    finally:
        for each, mode in modes.items():
            each.training = mode


class _ByPosition(torch.nn.Module):
    """Takes the tensors among a module's arguments, and gives those among its results."""

    def __init__(self, module: Any, names: list[str], arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self.module, self.names = module, names
        self.constants = {name: value for name, value in arguments.items() if name not in names}
        self.output_names: list[str] = []

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        result = self.module(**dict(zip(self.names, tensors, strict=True)), **self.constants)
        leaves = {name + "_out" * (name in self.names): tensor for name, tensor in _tensors_in(result, [])}
        self.output_names = self.output_names or list(leaves)
        return tuple(leaves.values())


def _tensors_in(value: Any, path: list[str]) -> Iterator[tuple[str, Any]]:
    """Named such as "logits" for a key, "output_1" for a position, and "output" for a lone tensor."""
    if isinstance(value, torch.Tensor):
        yield "_".join(path if path and not path[0].isdigit() else ["output", *path]), value
        return
    parts: Iterable[tuple[object, Any]] = ()
    if isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, tuple | list):
        parts = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    elif dataclasses.is_dataclass(value):
        parts = vars(value).items()
    for key, part in parts:
        yield from _tensors_in(part, [*path, str(key)])


def _by_name(module: Any, examples: Any) -> dict[str, Any]:
    if examples is None:
        raise Error("a PyTorch module needs example_inputs=, such as (torch.zeros(1, 3, 224, 224),)")
    if not isinstance(examples, Mapping):
        values = examples if isinstance(examples, tuple | list) else [examples]
        parameters = inspect.signature(module.forward).parameters.values()
        names = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
        if len(values) > len(names):
            raise Error(f"example_inputs has {len(values)} values, and forward has names for {len(names)}")
        examples = dict(zip(names, values, strict=False))
    for name, value in examples.items():
        has_arrays = hasattr(value, "__dlpack__") or any(_tensors_in(value, []))
        if has_arrays and not isinstance(value, torch.Tensor):
            raise Error(
                f'example_inputs: "{name}" must be one torch.Tensor, or a constant that holds no array'
            )
    return dict(examples)


def _resized(tensor: Any, axis: int, size: int) -> Any:
    if tensor.shape[axis] in (0, size):
        return tensor
    return tensor.index_select(axis, torch.arange(size, device=tensor.device) % tensor.shape[axis])
