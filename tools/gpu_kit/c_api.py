"""Runs artifacts through include/sureshot/runtime.h. The package's native module suits only one Python."""

import ctypes
import functools
import weakref
from collections.abc import Callable
from ctypes import POINTER, byref, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_tuner.checking.inputs import Tensors
from sureshot._command import command
from sureshot._error import Error
from tools.gpu_kit.samples import Sample, tokens_to_feed, with_tokens_checked


class Options(ctypes.Structure):
    _fields_ = (
        ("threads", c_int32),
        ("skip_weights_checksum", c_bool),
        ("allow_foreign_target", c_bool),
        ("emulate", c_bool),
        ("max_concurrency", c_int32),
        ("reserved", c_uint64 * 4),
    )


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_char_p),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("bytes", c_size_t),
        ("data", c_void_p),
        ("on_gpu", c_bool),
    )


@functools.cache
def _runtime() -> ctypes.CDLL:
    library = ctypes.CDLL(str(command().parents[1] / "lib/libsureshot_runtime.so.0"))
    library.sureshot_last_error.restype = c_char_p
    library.sureshot_has_state.restype = c_bool
    return library


def _check(status: int) -> None:
    if status != 0:
        raise Error(_runtime().sureshot_last_error().decode(errors="replace"))


def _copy_by_driver(to: int, source: int, size: int) -> None:
    """On CUDA's legacy default stream, as PyTorch would, in the context that the runtime has started."""
    driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
    status = (
        driver.cuDevicePrimaryCtxRetain(byref(context), 0)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemcpy(c_uint64(to), c_uint64(source), c_size_t(size))
    )
    if status != 0:
        raise Error(f"a copy to or from the GPU failed with CUDA's error {status}")


class Model:
    """It stays loaded until the process ends."""

    def __init__(self, artifact: Path, emulate: bool) -> None:
        self.handle = c_void_p()
        _check(_runtime().sureshot_load(bytes(artifact), byref(Options(emulate=emulate)), byref(self.handle)))
        # The emulator's device memory is the host's.
        self.copy: Callable[[int, int, int], object] = ctypes.memmove if emulate else _copy_by_driver

    def allocate(self, size: int, owner: object) -> int:
        """Memory on the GPU, for as long as `owner` lives."""
        address = c_void_p()
        _check(_runtime().sureshot_gpu_allocate(self.handle, c_size_t(size), byref(address)))
        weakref.finalize(owner, _runtime().sureshot_gpu_free, self.handle, address)
        return address.value or 0


class _Caller:
    """Its tensors lie on the host, or on the GPU, each `offset` bytes into its allocation."""

    def __init__(self, model: Model, sample: Sample, on_gpu: bool, offset: int) -> None:
        self._model, self._sample, self._on_gpu, self._offset = model, sample, on_gpu, offset

    def _describe(self, arrays: Tensors) -> ctypes.Array[Tensor]:
        """The arrays must outlive the result."""

        def describe(name: str, x: NDArray[Any]) -> Tensor:
            data = x.ctypes.data
            if self._on_gpu:
                offset = -(-self._offset // x.itemsize) * x.itemsize  # elements stay aligned
                data = self._model.allocate(offset + x.nbytes, self) + offset
            shape = (c_int64 * x.ndim)(*x.shape)
            tensor = Tensor(name.encode(), x.dtype.name.encode(), x.ndim, shape, x.nbytes, data, self._on_gpu)
            self._upload(tensor, x)
            return tensor

        return (Tensor * len(arrays))(*(describe(*each) for each in arrays.items()))

    def _upload(self, tensor: Tensor, array: NDArray[Any]) -> None:
        if self._on_gpu:
            self._model.copy(tensor.data, array.ctypes.data, array.nbytes)


class Call(_Caller):
    """A sample's inputs, and room for its results in float32, ready to be run many times."""

    def __init__(self, model: Model, sample: Sample, on_gpu: bool, offset: int = 0) -> None:
        super().__init__(model, sample, on_gpu, offset)
        self._results = {name: np.empty(x.shape, np.float32) for name, x in sample.expected.items()}
        self._inputs, self._outputs = self._describe(sample.inputs), self._describe(self._results)
        self._poison()
        counted = (self._inputs, c_size_t(len(self._inputs)), self._outputs, c_size_t(len(self._outputs)))
        self._run = functools.partial(_runtime().sureshot_run, model.handle, *counted)

    def run(self) -> None:
        _check(self._run())

    def take_results(self) -> Tensors:
        """Leaves NaNs in their place, which the next run must overwrite."""
        for tensor, array in zip(self._outputs, self._results.values(), strict=True):
            if self._on_gpu:
                self._model.copy(array.ctypes.data, tensor.data, array.nbytes)
        results = {name: array.copy() for name, array in self._results.items()}
        self._poison()
        return results

    def _poison(self) -> None:
        for tensor, array in zip(self._outputs, self._results.values(), strict=True):
            array.fill(np.nan)
            self._upload(tensor, array)


class Decoding(_Caller):
    """A state that holds a sample's prompt. Each run goes back to there, and feeds the greedy tokens."""

    def __init__(self, model: Model, sample: Sample, on_gpu: bool, offset: int = 0) -> None:
        super().__init__(model, sample, on_gpu, offset)
        self._state = c_void_p()
        _check(_runtime().sureshot_new_state(model.handle, byref(self._state)))
        weakref.finalize(self, _runtime().sureshot_free_state, self._state)
        self._length = sample.inputs["input_ids"].shape[1]
        self._arrays = [
            {"input_ids": token, "attention_mask": np.ones((1, length), np.int64)}
            for length, token in enumerate(tokens_to_feed(sample), self._length + 1)
        ]
        self._steps = [self._describe(arrays) for arrays in self._arrays]
        self._first_row = self._take(self._feed(self._describe(sample.inputs)))
        self._outputs: list[Tensor] = []

    def run(self) -> None:
        _check(_runtime().sureshot_truncate_state(self._state, c_int64(self._length)))
        for output in self._outputs:
            _runtime().sureshot_free_output(byref(output))
        self._outputs = [self._feed(inputs) for inputs in self._steps]

    def take_results(self) -> Tensors:
        outputs, self._outputs = self._outputs, []
        return with_tokens_checked(self._sample, [self._first_row, *map(self._take, outputs)])

    def _feed(self, inputs: ctypes.Array[Tensor]) -> Tensor:
        output = Tensor(on_gpu=self._on_gpu)
        counted = (inputs, c_size_t(len(inputs)), byref(output), c_size_t(1))
        _check(_runtime().sureshot_run_with_state(self._model.handle, self._state, *counted))
        return output

    def _take(self, output: Tensor) -> NDArray[np.float32]:
        row = np.empty(output.bytes // 4, np.float32)
        (self._model.copy if self._on_gpu else ctypes.memmove)(row.ctypes.data, output.data, row.nbytes)
        _runtime().sureshot_free_output(byref(output))
        return row


def bind(model: Model, sample: Sample, on_gpu: bool, offset: int = 0) -> Call | Decoding:
    return (Decoding if _runtime().sureshot_has_state(model.handle) else Call)(model, sample, on_gpu, offset)
