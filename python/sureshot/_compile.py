"""Compiling."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

from sureshot import _child, _native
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
from sureshot._child import ModelSource
from sureshot._error import Error
from sureshot._forks import no_fork
from sureshot._model import Model
from sureshot._options import Keywords, Options, keyword_options, options_of, with_values

if TYPE_CHECKING:
    from sureshot.tuner._picker import Picker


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
    with _passing_file() as descriptor:
        specialized = write_artifact(source, options, descriptor, picker)
        native = _native.Model(
            b"/proc/self/fd/%d" % descriptor,
            threads,
            verify=False,
            allow_foreign_target=True,
            emulate=emulate,
            max_concurrency=concurrency,
        )
    return Model(native), specialized


def write_artifact(
    source: ModelSource, options: Options, destination: bytes | int, picker: "Picker | None" = None
) -> list[str]:
    if picker is None:
        return _child.compile(source, json.dumps(options), destination, None)

    from sureshot.tuner._picker import speaking_json

    return _child.compile(source, json.dumps(options), destination, speaking_json(picker))


@contextmanager
def _passing_file() -> Iterator[int]:
    """A file with no name, so that a kill leaves nothing. A mapping keeps its pages.

    It lies where the compiler's own do: not in /tmp, which is often memory and could not page weights out.
    """
    place = os.environ.get("TMPDIR") or "/var/tmp"
    try:
        with no_fork:  # `tempfile` has a lock
            file = tempfile.TemporaryFile(dir=place)  # noqa: SIM115
    except OSError:  # a compile needs no writable disk
        place, file = "memory", open(os.memfd_create("sureshot"), "r+b")  # noqa: SIM115
    # The file's own number is 0 if standard input is closed, and in the compiler that one is taken.
    with file, open(os.dup(file.fileno()), "rb") as copy:
        try:
            yield copy.fileno()
        except Error as error:
            path = f"/proc/self/fd/{copy.fileno()}"
            error.args = (str(error).replace(path, f"a temporary file in {place}"),)
            raise
