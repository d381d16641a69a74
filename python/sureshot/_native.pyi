import mmap
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

version: str

class GpuTensor:
    dtype: str
    shape: list[int]
    def lend(self) -> object: ...

_Tensor = NDArray[Any] | GpuTensor

def borrow(capsule: object, /) -> _Tensor: ...
def digest(array: _Tensor, /) -> bytes: ...

class Model:
    def __init__(
        self,
        path: bytes,
        threads: int,
        verify: bool,
        allow_foreign_target: bool,
        emulate: bool = False,
        max_concurrency: int = 0,
    ) -> None: ...
    def run(self, inputs: Sequence[tuple[str, str, _Tensor]], on_gpu: bool, /) -> dict[str, Any]: ...
    def takes(self, inputs: Sequence[tuple[str, str, _Tensor]], /) -> bool: ...
    def save(self, path: bytes, /) -> None: ...
    def info(self) -> str: ...

class CompileRequest:
    model_path: bytes
    has_file: bool
    target: bytes
    outputs: list[str]
    optimize: str
    precision: str
    predictor_path: bytes
    picker: Callable[[str, str, list[str]], tuple[list[float], list[str]]] | None
    def set_shape(self, name: str, ranges: Sequence[tuple[int, int]], /) -> None: ...
    def set_dim(self, name: str, low: int, high: int, /) -> None: ...
    def set_value(self, name: str, value: NDArray[Any], /) -> None: ...

class CompileReport:
    warnings: list[str]
    specialized: list[str]

def compile(
    request: CompileRequest, model: bytes | mmap.mmap | None, destination: bytes, /
) -> CompileReport: ...
def outline(request: CompileRequest, model: bytes | mmap.mmap | None, /) -> str: ...
def is_beside_model(model: bytes, location: bytes, /) -> bool: ...
def describe_target(name: bytes, /) -> str: ...
def compiler_library() -> bytes: ...
