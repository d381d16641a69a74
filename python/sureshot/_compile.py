"""Compiling."""

import os
import tempfile
import warnings
from collections.abc import Sequence

from sureshot import _native
from sureshot._arguments import Dims, ModelProto, Shapes, StrPath, check_model, checked_dims, checked_shapes
from sureshot._model import Model, encode_path
from sureshot.tuner._picker import Picker, speaking_json


def compile(
    model: StrPath | ModelProto,
    *,
    target: StrPath = "host",
    shapes: Shapes | None = None,
    dims: Dims | None = None,
    outputs: Sequence[str] | None = None,
    optimize: str = "speed",
    precision: str = "fp32",
    predictor: StrPath | None = None,
    picker: Picker | None = None,
) -> Model:
    """Compiles a model, given as a path, an `onnx.ModelProto` or TensorFlow's frozen `GraphDef`.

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
    """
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
    request.picker = speaking_json(picker) if picker is not None else None
    return build(request, model)[0]


def build(
    request: _native.CompileRequest, model: StrPath | ModelProto, emulate: bool = False
) -> tuple[Model, list[str]]:
    """The compiled model, and the inputs whose values were built into it."""
    request.model_path, serialized = _source_of(model)
    # The mapping keeps the file's pages after its name has gone.
    with tempfile.TemporaryDirectory(prefix="sureshot-", dir=_folder_on_disk()) as folder:
        path = encode_path(os.path.join(folder, "model.sshot"))
        report = _native.compile(request, serialized, path)
        native = _native.Model(path, threads=0, verify=False, allow_foreign_target=True, emulate=emulate)
    for message in report.warnings:
        warnings.warn(message, stacklevel=3)
    return Model(native), report.specialized


def _source_of(model: StrPath | ModelProto) -> tuple[bytes, bytes | None]:
    """The model's path, or a name for messages together with its bytes."""
    check_model(model)
    if isinstance(model, ModelProto):
        return b"<ModelProto>", model.SerializeToString()
    return encode_path(model), None


def _folder_on_disk() -> str | None:
    """/tmp is often kept in memory, where weights could not be paged out. TMPDIR still has the last word."""
    return "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK | os.X_OK) else None
