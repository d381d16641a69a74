"""ONNX Runtime's execution providers: which this machine has, and which of them a session gets."""

import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sureshot import _child, _native
from sureshot._error import Error
from sureshot._options import Options
from sureshot._variants import Variants

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

Provider = str | tuple[str, Mapping[str, Any]]
_Start = Callable[[str], Variants]  # opens the model for a target


class _Unavailable(Exception):
    """Why this machine cannot run a provider."""


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """By what is installed. To look at the GPU would start CUDA, and then no forked child could use it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0")[:1] in ("", "-"):  # the usual ways to hide every GPU
        return [CPU]
    try:
        _native.driver_version()  # first, so that a machine without a driver does not start the compiler
        _child.check_nvrtc(None, with_headers=False)
    except Error:
        return [CPU]
    return [CUDA, CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"


def with_settings(
    providers: Sequence[Provider], settings: Sequence[Mapping[str, Any]]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """A provider's settings may come in a pair with its name, or at its place in a list of their own."""
    for i, provider in enumerate([providers] if isinstance(providers, str) else providers):
        yield (provider, settings[i] if i < len(settings) else {}) if isinstance(provider, str) else provider


def start_on_first(
    providers: Sequence[Provider], settings: Sequence[Mapping[str, Any]], start: _Start, options: Options
) -> tuple[str, Variants]:
    """The first of the providers that can run the model, or else the CPU, and the model on it."""
    for name, its_settings in with_settings(providers, settings):
        if name == CPU:
            break
        try:
            if name != CUDA:
                raise _Unavailable(f"Sureshot has {CUDA} and {CPU}")
            return CUDA, _start_on_gpu(its_settings, start, options)
        except _Unavailable as why:
            warnings.warn(f"the provider {name} is not available, so the next is used: {why}", stacklevel=4)
    return CPU, start("host")


def _start_on_gpu(settings: Mapping[str, Any], start: _Start, options: Options) -> Variants:
    """A model that is in the cache needs no NVRTC, so that is asked for only if no model has come."""
    with _needed():
        capability = json.loads(_native.describe_target(b"cuda"))["gpu"]["capability"]
    if int(settings.get("device_id", 0)) != 0:
        raise Error("Sureshot uses the first GPU; choose another with CUDA_VISIBLE_DEVICES")

    def need_nvrtc() -> None:
        with _needed():
            _child.check_nvrtc(capability, with_headers=options.get("precision", "fp32") != "fp32")

    try:
        model = start("cuda")
    except Error:
        need_nvrtc()
        raise
    if not model.is_compiled:
        need_nvrtc()
    return model


@contextmanager
def _needed() -> Iterator[None]:
    """A refusal from within is the machine's fault, not the model's."""
    try:
        yield
    except Error as error:
        raise _Unavailable(error) from None
