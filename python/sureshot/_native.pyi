from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

class Model:
    def __init__(
        self, path: bytes, threads: int, verify: bool, allow_foreign_target: bool, emulate: bool = False
    ) -> None: ...
    def run(self, inputs: Sequence[tuple[str, str, NDArray[Any]]], /) -> dict[str, NDArray[Any]]: ...
    def save(self, path: bytes, /) -> None: ...
    def info(self) -> str: ...

class CompileRequest:
    model_path: bytes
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

def compile(request: CompileRequest, serialized: bytes | None, destination: bytes, /) -> CompileReport: ...
