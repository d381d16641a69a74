"""Compiling."""

import json
import mmap
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from numpy.typing import NDArray

from sureshot import _native
from sureshot._arguments import (
    Dims,
    ModelProto,
    Shapes,
    StrPath,
    TorchModule,
    Values,
    check_model,
    checked_shapes,
    encode_path,
)
from sureshot._error import Error
from sureshot._gate import compiling
from sureshot._model import Model
from sureshot._options import Keywords, Options, keyword_options, options_of, with_values

if TYPE_CHECKING:
    from sureshot.tuner._picker import Picker


class ModelSource(NamedTuple):
    """A model, and the data that comes with it, as in toolchain/api/toolchain.h."""

    path: bytes  # or else a name for messages
    serialized: bytes | mmap.mmap | None
    has_file: bool
    offers: dict[str, NDArray[Any]]


def compile(
    model: StrPath | ModelProto | TorchModule,
    *,
    target: StrPath = "host",
    shapes: Shapes | None = None,
    dims: Dims | None = None,
    values: Values | None = None,
    outputs: Sequence[str] | None = None,
    predictor: StrPath | None = None,
    picker: "Picker | None" = None,
    example_inputs: Any = None,
    **options: Unpack[Keywords],
) -> Model:
    """Compiles a model, given as a path, an `onnx.ModelProto`, a frozen `GraphDef` or a PyTorch module.

    Args:
        target: "host", "cuda", a name such as "x86-64-v3" or "cuda:sm_90", or a file from `sureshot target`.
            Several CPUs may have commas between them.
            A model for another machine can be saved and inspected, but not run.
        shapes: The shapes of inputs, by name. A size may be a range, as in `((1, 8), 3, 224, 224)`.
        dims: The sizes of named dimensions: each a number, or a range `(low, high)`. A dimension that is
            given neither stays open, and takes any size.
        values: Inputs to build in, by name: each a number, or a list or an array of them. A run may leave
            them out, and refuses any other value.
        outputs: Tensors to return in place of the model's own.
        predictor: A predictor's file, to use in place of the shipped one.
        picker: Takes the predictor's place. It is given a `sureshot.tuner.Kernel` and some of its schedules.
            A scorer returns a number for each, and the search goes on to the lowest. A search of your own
            returns a schedule, or several with the best first.
        example_inputs: For a PyTorch module: a tensor, a tuple of them, or a dict of its arguments.
        options: The other flags of `sureshot compile`, which a session takes too. Among them are `optimize`,
            "speed" or "memory", and `precision`, the least that is allowed: "fp32", "tf32", "fp16", "bf16"
            or "int8". Every target takes each, and uses what it has. `state` pairs outputs with the inputs
            that they feed in the next run, as in `{"present.*": "past_key_values.*"}`; see `Model.new_state`.
            `last_row` names an output of which only the last position is computed. `cores` says how many will
            share a run on a CPU.
    """
    given = keyword_options("compile", options) | options_of(
        target=target, shapes=shapes, dims=dims, outputs=outputs, predictor=predictor
    )
    given = with_values(given, values)
    if not isinstance(model, TorchModule):
        if example_inputs is not None:
            raise Error("example_inputs is for a PyTorch module")
        return build(source_of(model), given, picker=picker)[0]

    with compiling():
        from sureshot._torch.module import exported

    if dims:
        raise Error("a PyTorch module has no names for its dimensions; give their ranges with shapes=")
    with exported(model, example_inputs, checked_shapes(shapes)) as path:
        return build(source_of(path), given, picker=picker)[0]


def source_of(model: StrPath | ModelProto) -> ModelSource:
    check_model(model)
    if isinstance(model, ModelProto):
        return ModelSource(b"<ModelProto>", model.SerializeToString(), has_file=False, offers={})
    return ModelSource(encode_path(model), None, has_file=True, offers={})


def build(
    source: ModelSource,
    options: Options,
    *,
    picker: "Picker | None" = None,
    emulate: bool = False,
    threads: int = 0,
    concurrency: int = 0,
) -> tuple[Model, list[str]]:
    """The compiled model, and the inputs whose values were built into it."""
    with compiling(), _passing_file() as path:  # `tempfile` has a lock of its own
        specialized = write_artifact(source, options, path, picker)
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
    source: ModelSource, options: Options, path: bytes, picker: "Picker | None" = None
) -> list[str]:
    with compiling():  # a child would inherit the lock of an unfinished import too
        from sureshot.tuner._picker import speaking_json

        callback = None if picker is None else speaking_json(picker)
        report = _native.compile(source, json.dumps(options), path, callback)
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
