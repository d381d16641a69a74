"""The rivals' packages. Each lies in an environment of its own, which all checkouts share."""

import functools
import os
import sys
from pathlib import Path
from unittest import mock

from eval_tuner.deployments.sources import borrowing_environment
from eval_tuner.networks.cache import models_directory
from scripting.extras import REQUIREMENTS


def _use(name: str) -> Path:
    """Lets this process and its children import from the environment. Returns its Python."""
    folder = models_directory().parent / name
    python = borrowing_environment(folder, REQUIREMENTS / f"{name}.txt")
    sys.path.extend(map(str, folder.glob("lib/python*/site-packages")))
    return python


@functools.cache
def use_genai() -> Path:
    return _use("genai")


@functools.cache
def use_llama_cpp() -> Path:
    """A wheel from pip's cache may have been built with other settings, or for another CPU."""
    settings = f"-DCMAKE_PROJECT_llama_cpp_INCLUDE={REQUIREMENTS / 'llama-cpp.cmake'}"
    with mock.patch.dict(os.environ, CMAKE_ARGS=settings, PIP_NO_CACHE_DIR="1"):
        return _use("llama-cpp")
