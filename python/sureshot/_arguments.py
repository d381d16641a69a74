"""Checks what the caller has given. Nothing here needs the native module."""

import importlib
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from sureshot._error import Error

StrPath = str | os.PathLike[str]
Shapes = Mapping[str, Sequence[int | tuple[int, int]]]
Dims = Mapping[str, int | tuple[int, int]]
Values = Mapping[str, ArrayLike]


@runtime_checkable
class ModelProto(Protocol):
    """What is needed of an `onnx.ModelProto`, so that onnx need not be installed."""

    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class TorchModule(Protocol):
    """Likewise of a `torch.nn.Module`."""

    def named_parameters(self) -> Any: ...


def bfloat16() -> np.dtype[Any]:
    """NumPy has no such type of its own."""
    try:
        scalar: type[np.generic] = importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        raise Error("the model gives bfloat16, for which NumPy needs `pip install ml_dtypes`") from None
    return np.dtype(scalar)


def check_model(model: object) -> None:
    if not isinstance(model, str | os.PathLike | ModelProto):
        raise Error(f"a model is a path or an onnx.ModelProto, not {type(model).__name__}")


def checked_shapes(shapes: Shapes | None) -> dict[str, list[tuple[int, int]]]:
    return {name: _shape_of(name, shape) for name, shape in (shapes or {}).items()}


def checked_dims(dims: Dims | None) -> dict[str, tuple[int, int]]:
    return {name: _range_of(name, size) for name, size in (dims or {}).items()}


def checked_values(values: Values) -> dict[str, str]:
    """Each as it would follow `--value NAME=`."""
    if not isinstance(values, Mapping):
        raise Error(f"values: a dict from input names to numbers is needed, not {type(values).__name__}")
    return {name: _literal_of(name, value) for name, value in values.items()}


def checked_state(state: Mapping[str, str]) -> Mapping[str, str]:
    if isinstance(state, Mapping) and all(isinstance(name, str) for pair in state.items() for name in pair):
        return state
    raise Error(
        f'state: a dict from outputs to inputs is needed, such as {{"present.*": "past.*"}}, not {state!r}'
    )


def _literal_of(name: str, value: ArrayLike) -> str:
    numbers = [np.asarray(each).tolist() for each in np.asarray(value, object).flat]
    if not all(isinstance(each, int | float) for each in numbers):
        raise Error(f'values: "{name}" must be a number, or a list or an array of them, not {value!r}')
    return ",".join(repr(+each).removesuffix(".0") for each in numbers)  # True is 1, and so is 1.0


def _sizes_of(values: Any) -> list[int] | None:
    """None unless the values are all integers that a dimension can be."""
    try:
        sizes = [operator.index(value) for value in values]
    except TypeError:
        return None
    return sizes if all(0 <= size < 2**63 for size in sizes) else None


def _bounds_of(size: Any) -> tuple[int, int] | None:
    match _sizes_of(size if isinstance(size, Sequence) else (size, size)):
        case [low, high] if low <= high:
            return low, high
    return None


def _shape_of(name: str, shape: Sequence[int | tuple[int, int]]) -> list[tuple[int, int]]:
    ranges = [_bounds_of(size) for size in shape] if isinstance(shape, Iterable) else [None]
    if None in ranges:
        raise Error(
            f'shapes: "{name}" must be a sequence of sizes such as (1, 3, 224, 224), or with ranges such as '
            f"((1, 8), 3, 224, 224), not {shape!r}"
        )
    return [bounds for bounds in ranges if bounds]


def _range_of(name: str, size: int | tuple[int, int]) -> tuple[int, int]:
    if bounds := _bounds_of(size):
        return bounds
    raise Error(f'dims: "{name}" must be a size such as 128 or a range such as (1, 512), not {size!r}')


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:  # C would stop there, at another file
        raise Error(f"the path {path!r} holds a null character")
    return encoded


def require_file(path: StrPath) -> None:
    """Opening a pipe would wait for a writer."""
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise Error(f"{path}: cannot read: this is a pipe or a device")
