"""A PyTorch module becomes ONNX, through PyTorch's own exporter."""

import dataclasses
import importlib.util
import inspect
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sureshot._error import Error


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

    modes = {each: each.training for each in module.modules()}
    try:
        call = _ByPosition(module, list(tensors), given).eval()
        with torch.no_grad():
            call(*tensors.values())
        with tempfile.TemporaryDirectory(prefix="sureshot-") as folder:
            path = Path(folder, "module.onnx")
            export(call, tensors, dynamic, call.output_names, path)
            yield path
    finally:
        for each, mode in modes.items():
            each.training = mode


def export(
    module: Any,
    examples: Mapping[str, Any],
    dynamic: Sequence[Mapping[int, Any]],
    outputs: Sequence[str],
    path: Path,
) -> None:
    """The module takes `*tensors`, and gives a tuple of them."""
    if importlib.util.find_spec("onnxscript") is None:
        raise Error("PyTorch's exporter needs `pip install onnxscript`")
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            # Left to trace by itself, the exporter would silently narrow a range that does not fit.
            sizes = (tuple(dynamic),) if any(dynamic) else None
            traced = torch.export.export(module, tuple(examples.values()), dynamic_shapes=sizes, strict=False)
            program = torch.onnx.export(
                traced, input_names=list(examples), output_names=list(outputs), verbose=False
            )
    except RuntimeError as error:
        raise Error(f"PyTorch cannot export the module: {error.__cause__ or error}") from error
    if any("MUTATION" in spec.kind.name for spec in program.exported_program.graph_signature.output_specs):
        raise Error(
            "the module changes its inputs or its state; Sureshot is for inference, so call eval() first"
        )
    program.save(path)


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
