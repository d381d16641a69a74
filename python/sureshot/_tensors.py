"""Tensors on their way in and out, without copies."""

import functools
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sureshot import _native
from sureshot._error import Error

_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13  # DLPack's kinds of device
_DEFAULT_STREAM = 1
_VERSION = (1, 0)

#: A name, NumPy's name for the type, and the data.
Input = tuple[str, str, NDArray[Any] | _native.GpuTensor]


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


class GpuTensor:
    """A result that has stayed on the GPU. `torch.from_dlpack`, and its like, take it as it lies."""

    def __init__(self, native: _native.GpuTensor) -> None:
        self._native = native
        self.shape = tuple(native.shape)
        self.dtype = native.dtype

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: object = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a GpuTensor is only lent, where it lies")
        # Its run has ended, so the stream has nothing to wait for.
        is_versioned = max_version is not None and max_version[0] >= _VERSION[0]
        return self._native.lend(is_versioned)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, 0


GpuTensor.__module__ = "sureshot"


def prepare_input(name: object, value: Any) -> Input:
    """Copies a tensor only if the kernels cannot read it where it lies. Never changes its type."""
    if not isinstance(name, str):
        raise Error(f"an input's name must be a string, not {name!r}")
    try:
        if isinstance(value, GpuTensor):
            return name, value.dtype, value._native
        is_foreign = not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__")
        tensor = _borrow(value) if is_foreign else np.asarray(value)
    except (TypeError, ValueError, BufferError, RuntimeError, Error) as error:
        raise Error(f'the input "{name}" is not an array that Sureshot can read: {error}') from error
    if isinstance(tensor, _native.GpuTensor):
        return name, tensor.dtype, tensor
    if not (tensor.flags.c_contiguous and tensor.flags.aligned and tensor.dtype.isnative):
        tensor = tensor.astype(tensor.dtype.newbyteorder("="), order="C")
    return name, _name_of(tensor.dtype), tensor


def _borrow(value: Any) -> NDArray[Any] | _native.GpuTensor:
    kind = value.__dlpack_device__()[0]
    if hasattr(value, "resolve_neg"):  # PyTorch's, which may have a gradient, or a sign that it has put off
        value = value.detach().resolve_neg()
        if kind in (_CUDA, _MANAGED):  # on the host, NumPy makes this copy
            value = value.contiguous()
    if kind in (_CUDA, _MANAGED):
        return _native.borrow(_capsule_of(value, stream=_DEFAULT_STREAM))
    if kind not in (_CPU, _PINNED):
        raise ValueError("it lies neither on the host nor on an NVIDIA GPU")
    return _native.borrow(_capsule_of(value))


def _capsule_of(value: Any, **keywords: int) -> object:
    try:
        return value.__dlpack__(max_version=_VERSION, **keywords)
    except TypeError:  # this is how DLPack has a consumer find a producer from before its version 1
        return value.__dlpack__(**keywords)


@functools.lru_cache(maxsize=32)
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works the name out each time, which takes longer than a small model's run."""
    return dtype.name
