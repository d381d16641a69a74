"""Compiles a trained network into native code, and runs it.

model = sureshot.compile("resnet.onnx")
scores = model.run({"input": image})["output"]
model.save("resnet.sshot")
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from sureshot import _native
from sureshot._compile import compile
from sureshot._error import Error
from sureshot._model import Model, load, set_seed
from sureshot._providers import get_available_providers, get_device
from sureshot._session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from sureshot._state import State
from sureshot._tensors import GpuTensor

if TYPE_CHECKING:
    from sureshot import te, tuner

__all__ = [
    "Error",
    "ExecutionMode",
    "GpuTensor",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "RunOptions",
    "SessionOptions",
    "State",
    "compile",
    "get_available_providers",
    "get_device",
    "load",
    "set_default_logger_severity",
    "set_seed",
    "te",
    "tuner",
]
__version__ = _native.version


def __getattr__(name: str) -> ModuleType:
    """Imported on first use: `backend` needs onnx, and the others would slow the start of every program."""
    if name in ("backend", "te", "tuner"):
        return importlib.import_module(f"sureshot.{name}")
    raise AttributeError(f"module 'sureshot' has no attribute {name!r}")
