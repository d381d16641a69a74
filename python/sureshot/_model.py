"""Loading and running."""

import functools
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sureshot import _native
from sureshot._arguments import StrPath
from sureshot._error import Error

_MOST_THREADS = 1024


class Model:
    """A compiled model, from `sureshot.compile` or `sureshot.load`. Several threads may run it at once."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Returns a new array for each output, in the model's order.

        Each input must have the model's type, and a shape that it takes; its layout in memory may be any.
        """
        if not isinstance(inputs, Mapping):
            raise Error(f"run takes a dict from input names to arrays, not {type(inputs).__name__}")
        return self._native.run([prepare_input(name, value) for name, value in inputs.items()])

    def save(self, path: StrPath) -> None:
        """Writes the model as a .sshot file, whole or not at all."""
        self._native.save(encode_path(path))

    @property
    def info(self) -> dict[str, Any]:
        """What `sureshot inspect --json` prints."""
        info: dict[str, Any] = json.loads(self._native.info())
        return info


def load(path: StrPath, threads: int | None = None, emulate: bool = False, verify: bool = True) -> Model:
    """Loads a .sshot file. It holds native code, so load only files that you trust.

    Args:
        threads: How many a run uses. By default, the CPUs that this process may use.
        emulate: Runs CUDA code on the CPU, slowly and with every access checked. It needs a C++ compiler.
        verify: Whether to read the weights once, to check their checksum.
    """
    if threads is not None and not 1 <= threads <= _MOST_THREADS:
        raise Error(f"the number of threads must be from 1 to {_MOST_THREADS}, not {threads}")
    return Model(
        _native.Model(encode_path(path), threads or 0, verify, allow_foreign_target=False, emulate=emulate)
    )


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:  # C would stop there, at another file
        raise Error(f"the path {path!r} holds a null character")
    return encoded


def prepare_input(name: object, value: ArrayLike) -> tuple[str, str, NDArray[Any]]:
    """Copies an array only if the kernels cannot read it where it lies. Never changes its type."""
    if not isinstance(name, str):
        raise Error(f"an input's name must be a string, not {name!r}")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise Error(f'the input "{name}" is not an array: {error}') from error
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return name, _name_of(array.dtype), array


@functools.lru_cache(maxsize=32)
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works the name out each time, which takes longer than a small model's run."""
    return dtype.name
