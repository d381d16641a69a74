"""ONNX's names and numbers for the types of elements, beside NumPy's names."""

from typing import Any

import numpy as np

from sureshot._arguments import bfloat16
from sureshot._error import Error

NUMBERS = {
    **{"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "bool": 9},
    **{"float16": 10, "float64": 11, "uint32": 12, "uint64": 13, "bfloat16": 16},
}
_ONNX_NAMES = {"float32": "float", "float64": "double"}


def onnx_name(name: str) -> str:
    return f"tensor({_ONNX_NAMES.get(name, name)})"


def numpy_type(given: Any) -> np.dtype[Any]:
    """From a type of NumPy's, or its name there, or ONNX's number or name for it."""
    known = (name for name, number in NUMBERS.items() if given in (number, onnx_name(name)))
    name = next(known, given) if isinstance(given, int | str) else given
    if isinstance(name, int):
        raise Error(f"ONNX's element type {name} is not supported")
    return bfloat16() if isinstance(name, str) and name == "bfloat16" else np.dtype(name)
