"""The options of a compile, as src/options/options.h reads them. Nothing here needs the native module."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import numpy as np

from sureshot._arguments import (
    Shapes,
    Values,
    checked_dims,
    checked_shapes,
    checked_state,
    checked_values,
    encode_path,
)
from sureshot._error import Error


class Keywords(TypedDict, total=False):
    """The options that `compile`, `InferenceSession`, `torch.compile`, `te` and `tuner.kernels` all take."""

    optimize: str
    precision: str
    untimed: bool
    state: Mapping[str, str]
    last_row: str
    cores: int


# Some fields of `CompileOptions`, ready for `json.dumps`. C++ gives the others their defaults.
Options = dict[str, Any]

# For the fields that a caller may give in another form than the compiler's.
_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "target": encode_path,
    "shapes": checked_shapes,
    "dims": checked_dims,
    "values": checked_values,
    "outputs": lambda names: [names] if isinstance(names, str) else list(names),
    "predictor": encode_path,
    "state": checked_state,
}


def options_of(**fields: object) -> Options:
    """None stands for the default."""
    return {
        name: _plain(name, _CONVERSIONS[name](value) if name in _CONVERSIONS else value)
        for name, value in fields.items()
        if value is not None
    }


def with_shapes(options: Options, shapes: Shapes) -> Options:
    """For the inputs that have none yet."""
    return options | {"shapes": options_of(shapes=shapes)["shapes"] | options.get("shapes", {})}


def with_values(options: Options, values: Values | None) -> Options:
    """A list or an array says its input's shape too. A lone number suits any input of one element."""
    if values is None:
        return options
    given = options | options_of(values=values)
    return with_shapes(given, {name: np.shape(value) for name, value in values.items() if np.ndim(value) > 0})


def keyword_options(function: str, keywords: Mapping[str, object]) -> Options:
    """For a function's `**options`. Any other keyword gets the error that Python would give it."""
    if unknown := [name for name in keywords if name not in Keywords.__annotations__]:
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")
    return options_of(**keywords)


def target_of(options: Options) -> bytes:
    return str(options["target"]).encode("latin-1")


def built_in_by(options: Options) -> set[str]:
    """The names of the inputs that are given values."""
    return set(map(name_in, options.get("values", {})))


def name_in(text: str) -> str:
    """The name that one of the options' strings stands for."""
    return text.encode("latin-1").decode(errors="surrogateescape")


def _plain(field: str, value: object) -> Any:
    """Paths and names need not be UTF-8, so each of their bytes becomes the character of that number."""
    match value:
        case str():
            return _plain(field, value.encode(errors="surrogateescape"))
        case os.PathLike():
            return _plain(field, encode_path(value))
        case bytes():
            return value.decode("latin-1")
        case Mapping():
            return {_plain(field, key): _plain(field, part) for key, part in value.items()}
        case list() | tuple():
            return [_plain(field, part) for part in value]
        case np.ndarray() | np.generic():
            return _plain(field, value.tolist())
        case int() | float():
            return value
    raise Error(f"{field}: an option cannot hold {type(value).__name__}")
