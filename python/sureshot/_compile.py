"""Compiling."""

import mmap
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sureshot import _native
from sureshot._arguments import (
    Dims,
    ModelProto,
    Shapes,
    StrPath,
    TorchModule,
    check_model,
    checked_dims,
    checked_shapes,
)
from sureshot._error import Error
from sureshot._gate import compiling
from sureshot._model import Model, encode_path
from sureshot.tuner._picker import Picker, speaking_json


def compile(
    model: StrPath | ModelProto | TorchModule,
    *,
    target: StrPath = "host",
    shapes: Shapes | None = None,
    dims: Dims | None = None,
    outputs: Sequence[str] | None = None,
    optimize: str = "speed",
    precision: str = "fp32",
    predictor: StrPath | None = None,
    picker: Picker | None = None,
    example_inputs: Any = None,
) -> Model:
    """Compiles a model, given as a path, an `onnx.ModelProto`, a frozen `GraphDef` or a PyTorch module.

    Args:
        target: "host", "cuda", a name such as "x86-64-v3" or "cuda:sm_90", or a file from `sureshot target`.
            Several CPUs may have commas between them.
            A model for another machine can be saved and inspected, but not run.
        shapes: The shapes of inputs, by name. A size may be a range, as in `((1, 8), 3, 224, 224)`.
        dims: The sizes of named dimensions: each a number, or a range `(low, high)`.
        outputs: Tensors to return in place of the model's own.
        optimize: "speed" or "memory".
        precision: The least that is allowed: "fp32", "tf32" or "fp16".
        predictor: A predictor's file, to use in place of the shipped one.
        picker: Takes the predictor's place. It is given a `sureshot.tuner.Kernel` and some of its schedules.
            A scorer returns a number for each, and the search goes on to the lowest. A search of your own
            returns a schedule, or several with the best first.
        example_inputs: For a PyTorch module: a tensor, a tuple of them, or a dict of its arguments.
    """
    request = request_of(target, shapes, dims, outputs, optimize, precision, predictor)
    request.picker = speaking_json(picker) if picker is not None else None
    if not isinstance(model, TorchModule):
        if example_inputs is not None:
            raise Error("example_inputs is for a PyTorch module")
        return build(request, source_of(request, model))[0]

    from sureshot._torch.module import exported

    if dims:
        raise Error("a PyTorch module has no names for its dimensions; give their ranges with shapes=")
    with exported(model, example_inputs, checked_shapes(shapes)) as path:
        return build(request, source_of(request, path))[0]


def request_of(
    target: StrPath,
    shapes: Shapes | None = None,
    dims: Dims | None = None,
    outputs: Sequence[str] | None = None,
    optimize: str = "speed",
    precision: str = "fp32",
    predictor: StrPath | None = None,
) -> _native.CompileRequest:
    request = _native.CompileRequest()
    request.target = encode_path(target)
    for name, ranges in checked_shapes(shapes).items():
        request.set_shape(name, ranges)
    for name, (low, high) in checked_dims(dims).items():
        request.set_dim(name, low, high)
    request.outputs = [outputs] if isinstance(outputs, str) else list(outputs or ())
    request.optimize = optimize
    request.precision = precision
    request.predictor_path = encode_path(predictor or "")
    return request


def source_of(request: _native.CompileRequest, model: StrPath | ModelProto) -> bytes | None:
    """Gives the request the model's path, or else a name for messages, and returns its bytes."""
    check_model(model)
    request.has_file = not isinstance(model, ModelProto)
    request.model_path = b"<ModelProto>" if isinstance(model, ModelProto) else encode_path(model)
    return model.SerializeToString() if isinstance(model, ModelProto) else None


def build(
    request: _native.CompileRequest,
    source: bytes | mmap.mmap | None,
    emulate: bool = False,
    threads: int = 0,
    concurrency: int = 0,
) -> tuple[Model, list[str]]:
    """The compiled model, and the inputs whose values were built into it."""
    with _passing_file() as path:
        specialized = write_artifact(request, source, path)
        native = _native.Model(
            path,
            threads,
            verify=False,
            allow_foreign_target=True,
            emulate=emulate,
            max_concurrency=concurrency,
        )
    return Model(native), specialized


def write_artifact(
    request: _native.CompileRequest, source: bytes | mmap.mmap | None, path: bytes
) -> list[str]:
    with compiling():
        report = _native.compile(request, source, path)
    for message in report.warnings:
        warnings.warn(message, stacklevel=4)
    return report.specialized


@contextmanager
def _passing_file() -> Iterator[bytes]:
    """A file with no name, so that a kill leaves nothing. A mapping keeps its pages.

    It lies where the compiler's own do: not in /tmp, which is often memory and could not page weights out.
    """
    place = os.environ.get("TMPDIR") or "/var/tmp"
    try:
        file = tempfile.TemporaryFile(dir=place)  # noqa: SIM115
    except OSError:  # a compile needs no writable disk
        place, file = "memory", open(os.memfd_create("sureshot"), "r+b")  # noqa: SIM115
    with file:
        path = f"/proc/self/fd/{file.fileno()}"
        try:
            yield path.encode()
        except Error as error:
            error.args = (str(error).replace(path, f"a temporary file in {place}"),)
            raise
