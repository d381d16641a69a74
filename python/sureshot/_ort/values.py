"""`OrtValue`: a tensor on the host or on the GPU."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sureshot import _native
from sureshot._error import Error
from sureshot._ort.types import NUMBERS, numpy_type, onnx_name
from sureshot._tensors import GpuTensor, prepare_input

_Tensor = NDArray[Any] | _native.GpuTensor


def is_gpu(device_type: str, device_id: int) -> bool:
    if device_type not in ("cpu", "cuda"):
        raise Error(f'a device is "cpu" or "cuda", not {device_type!r}')
    if device_type == "cuda" and device_id != 0:
        raise Error("Sureshot uses the first GPU; choose another with CUDA_VISIBLE_DEVICES")
    return device_type == "cuda"


class OrtValue:
    """A dense tensor. The class's methods make one."""

    def __init__(self, tensor: _Tensor) -> None:
        self._tensor = tensor

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """On the host it shares the array's memory, if that is contiguous."""
        return cls.from_dlpack(numpy_obj)._on(is_gpu(device_type, device_id))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], onnx_element_type: int) -> "OrtValue":
        return cls.ortvalue_from_numpy(data.view(numpy_type(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        """Its elements are unset."""
        return cls._over(None, shape, element_type, is_gpu(device_type, device_id))

    @classmethod
    def from_dlpack(cls, data: Any) -> "OrtValue":
        """From anything that speaks DLPack, whose memory it shares if that is contiguous."""
        return data if isinstance(data, cls) else cls(prepare_input("data", data)[2])

    @classmethod
    def _over(cls, address: int | None, shape: Sequence[int], element_type: Any, on_gpu: bool) -> "OrtValue":
        """Over the caller's memory, or with no address over new memory."""
        dtype, sizes = numpy_type(element_type), [int(size) for size in shape]
        if min(sizes, default=0) < 0:
            raise Error(f"a tensor cannot have the shape {sizes}")
        if address == 0 and 0 not in sizes:
            raise Error("a tensor's address is null")
        if on_gpu:
            return cls(_native.gpu_tensor_at(address, dtype.name, sizes))
        if not address:
            return cls(np.empty(sizes, dtype))
        memory = (ctypes.c_byte * (math.prod(sizes) * dtype.itemsize)).from_address(address)
        return cls(np.ndarray(sizes, dtype, memoryview(memory)))

    def _on(self, gpu: bool) -> "OrtValue":
        """Itself if it is there already, and else a copy."""
        if gpu == self._is_on_gpu:
            return self
        copy = self._over(None, self.shape(), self._type, gpu)
        copy.update_inplace(self)
        return copy

    @property
    def _is_on_gpu(self) -> bool:
        return not isinstance(self._tensor, np.ndarray)

    @property
    def _type(self) -> str:
        return str(self._tensor.dtype)

    def _lent(self) -> NDArray[Any] | GpuTensor:
        return self._tensor if isinstance(self._tensor, np.ndarray) else GpuTensor(self._tensor)

    def update_inplace(self, data: Any) -> None:
        """Copies in a tensor of the same shape and type, from either device."""
        source = self.from_dlpack(data)
        if (source._type, source.shape()) != (self._type, self.shape()):
            raise Error(f"it is {self._type} {self.shape()}, and cannot hold {source._type} {source.shape()}")
        if isinstance(self._tensor, np.ndarray) and not self._tensor.flags.writeable:
            raise Error("its memory is read-only")
        if isinstance(self._tensor, np.ndarray) and isinstance(source._tensor, np.ndarray):
            self._tensor[...] = source._tensor
        else:
            _native.gpu_copy(self._tensor, source._tensor)

    def numpy(self) -> NDArray[Any]:
        """On the host it shares the memory."""
        return np.asarray(self._on(gpu=False)._tensor)

    def data_ptr(self) -> int:
        return self._tensor.ctypes.data if isinstance(self._tensor, np.ndarray) else self._tensor.address

    def device_name(self) -> str:
        return "cuda" if self._is_on_gpu else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        return onnx_name(self._type)

    def element_type(self) -> int:
        return NUMBERS[self._type]

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * numpy_type(self._type).itemsize

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> object:
        return self._lent().__dlpack__(**keywords)

    def __dlpack_device__(self) -> Any:
        return self._lent().__dlpack_device__()
