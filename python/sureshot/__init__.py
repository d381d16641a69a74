"""Compiles a trained network into native code, and runs it.

model = sureshot.compile("resnet.onnx", dims={"batch": 1})
scores = model.run({"input": image})["output"]
model.save("resnet.sshot")
"""

import importlib
from types import ModuleType

from sureshot import tuner
from sureshot._compile import compile
from sureshot._error import Error
from sureshot._model import Model, load

__all__ = ["Error", "Model", "compile", "load", "tuner"]


def __getattr__(name: str) -> ModuleType:
    """`sureshot.backend` needs onnx, so it is imported on first use."""
    if name == "backend":
        return importlib.import_module("sureshot.backend")
    raise AttributeError(f"module 'sureshot' has no attribute {name!r}")
