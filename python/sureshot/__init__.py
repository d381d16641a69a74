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
from sureshot._model import Model, load
from sureshot._ort import interface as _interface
from sureshot._ort.interface import *  # noqa: F403
from sureshot._ort.patching import patch_onnxruntime
from sureshot._state import State
from sureshot._tensors import GpuTensor

if TYPE_CHECKING:
    from sureshot import te, tuner

__all__ = ["Error", "GpuTensor", "Model", "State", "compile", "load", "patch_onnxruntime", "te", "tuner"]
__all__ += _interface.__all__
__version__ = _native.version


def __getattr__(name: str) -> ModuleType:
    """Imported on first use: `backend` needs onnx, and the others would slow the start of every program."""
    if name in ("backend", "te", "tuner"):
        return importlib.import_module(f"sureshot.{name}")
    raise AttributeError(f"module 'sureshot' has no attribute {name!r}")
