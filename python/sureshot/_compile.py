"""Compiling."""

import json
import operator
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from sureshot import _native
from sureshot._model import Model, StrPath, encode_path
from sureshot._native import Error

Picker = Callable[[dict[str, Any], list[dict[str, Any]]], Iterable[float]]


@runtime_checkable
class ModelProto(Protocol):
    """What is needed of an `onnx.ModelProto`, so that onnx need not be installed."""

    def SerializeToString(self) -> bytes: ...


def compile(
    model: StrPath | ModelProto,
    *,
    target: StrPath = "host",
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    outputs: Sequence[str] | None = None,
    optimize: str = "speed",
    precision: str = "fp32",
    predictor: StrPath | None = None,
    picker: Picker | None = None,
) -> Model:
    """Compiles a model, given as a path or an `onnx.ModelProto`.

    Args:
        target: "host", "cuda", a name such as "x86-64-v3" or "cuda:sm_90", or a file from `sureshot target`.
            A model for another machine can be saved and inspected, but not run.
        shapes: The shapes of inputs, by name.
        dims: The sizes of named dimensions: each a number, or a range `(low, high)`.
        outputs: Tensors to return in place of the model's own.
        optimize: "speed" or "memory".
        precision: The least that is allowed: "fp32", "tf32" or "fp16".
        predictor: A predictor's file, to use in place of the shipped one.
        picker: Takes the predictor's place. Given a kernel and its schedules, it returns a score for each
            schedule; the lowest is picked.
    """
    request = _native.CompileRequest()
    request.model_path, serialized = _source_of(model)
    request.target = encode_path(target)
    request.shapes = {name: _shape_of(name, shape) for name, shape in (shapes or {}).items()}
    for name, size in (dims or {}).items():
        request.set_dim(name, *_range_of(name, size))
    request.outputs = [outputs] if isinstance(outputs, str) else list(outputs or ())
    request.optimize = optimize
    request.precision = precision
    request.predictor_path = encode_path(predictor or "")
    request.picker = _speaking_json(picker) if picker is not None else None

    # The mapping keeps the file's pages after its name has gone.
    with tempfile.TemporaryDirectory(prefix="sureshot-", dir=_folder_on_disk()) as folder:
        path = encode_path(os.path.join(folder, "model.sshot"))
        messages = _native.compile(request, serialized, path)
        native = _native.Model(path, threads=0, verify=False, allow_foreign_target=True)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return Model(native)


def _source_of(model: object) -> tuple[bytes, bytes | None]:
    """The model's path, or a name for messages together with its bytes."""
    if isinstance(model, str | os.PathLike):
        return encode_path(model), None
    if isinstance(model, ModelProto):
        return b"<ModelProto>", model.SerializeToString()
    raise Error(f"compile takes a path or an onnx.ModelProto, not {type(model).__name__}")


def _sizes_of(values: Any) -> list[int] | None:
    """None unless the values are all integers that a dimension can be."""
    try:
        sizes = [operator.index(value) for value in values]
    except TypeError:
        return None
    return sizes if all(0 <= size < 2**63 for size in sizes) else None


def _shape_of(name: str, shape: Sequence[int]) -> list[int]:
    sizes = _sizes_of(shape)
    if sizes is None:
        raise Error(f'shapes: "{name}" must be a sequence of sizes such as (1, 3, 224, 224), not {shape!r}')
    return sizes


def _range_of(name: str, size: int | tuple[int, int]) -> tuple[int, int]:
    match _sizes_of(size if isinstance(size, Sequence) else (size, size)):
        case [low, high] if low <= high:
            return low, high
    raise Error(f'dims: "{name}" must be a size such as 128 or a range such as (1, 512), not {size!r}')


def _speaking_json(picker: Picker) -> Callable[[str, list[str]], list[float]]:
    def score(kernel: str, schedules: list[str]) -> list[float]:
        result = picker(json.loads(kernel), [json.loads(schedule) for schedule in schedules])
        try:
            scores = [float(value) for value in result]
        except (TypeError, ValueError) as error:
            raise Error(f"the picker must return a number for each schedule: {error}") from error
        if len(scores) != len(schedules):
            raise Error(f"the picker returned {len(scores)} scores for {len(schedules)} schedules")
        return scores

    return score


def _folder_on_disk() -> str | None:
    """/tmp is often kept in memory, where weights could not be paged out. TMPDIR still has the last word."""
    return "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK | os.X_OK) else None
