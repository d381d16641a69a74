"""Loading and running."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from sureshot import _native
from sureshot._arguments import StrPath, encode_path
from sureshot._error import Error
from sureshot._state import State
from sureshot._tensors import GpuTensor, Input, SupportsDLPack, prepare_input

_MOST = 1024

#: Called now and then while a run is in a loop. It stops the run by raising an exception.
StopCheck = Callable[[], None] | None


class Model:
    """A compiled model, from `sureshot.compile` or `sureshot.load`. Several threads may run it at once."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native

    def run(
        self,
        inputs: Mapping[str, ArrayLike | SupportsDLPack],
        on_gpu: bool | None = None,
        *,
        state: State | None = None,
    ) -> dict[str, Any]:
        """Returns a new array for each output, in the model's order. Other threads go on meanwhile.

        Ctrl-C stops a run that is in a loop.

        Each input must have the model's type, and a shape that it takes. It may be anything that speaks
        DLPack, as PyTorch's tensors do. Its layout may be any, but on a GPU only PyTorch's may be strided.

        Args:
            on_gpu: Whether the results stay there, each a `GpuTensor`. By default, if an input is there.
            state: For a model compiled with `state=`. It gives the paired inputs and takes the paired
                outputs. A run that fails leaves it as it was.
        """
        if not isinstance(inputs, Mapping):
            raise Error(f"run takes a dict from input names to arrays, not {type(inputs).__name__}")
        return self._run([prepare_input(name, value) for name, value in inputs.items()], on_gpu, state)

    def _run(
        self,
        inputs: list[Input],
        on_gpu: bool | None = None,
        state: State | None = None,
        check: StopCheck = None,
    ) -> dict[str, Any]:
        if on_gpu is None:
            on_gpu = _native.GpuTensor in [type(tensor) for _, _, tensor in inputs]
        if state is None:
            results = self._native.run(inputs, on_gpu, check)
        elif isinstance(state, State):
            results = self._native.run_with_state(inputs, on_gpu, state._native, check)
        else:
            raise Error(f"state: a run takes what new_state() has made, not {type(state).__name__}")
        return {name: GpuTensor(tensor) for name, tensor in results.items()} if on_gpu else results

    def new_state(self) -> State:
        """For a model compiled with `state=`. A cache with an open length is empty, and all else is zeros."""
        return State(self._native.new_state())

    def save(self, path: StrPath) -> None:
        """Writes the model as a .sshot file, whole or not at all."""
        self._native.save(encode_path(path))

    @property
    def info(self) -> dict[str, Any]:
        """What `sureshot inspect --json` prints. Of variants for GPUs, the one that runs comes first."""
        info: dict[str, Any] = json.loads(self._native.info())
        return info


def load(
    path: StrPath,
    threads: int | None = None,
    emulate: bool = False,
    verify: bool = True,
    max_concurrency: int | None = None,
) -> Model:
    """Loads a .sshot file. It holds native code, so load only files that you trust.

    Args:
        threads: How many a run uses. By default, and at most, the CPUs that this process may use.
        emulate: Runs CUDA code on the CPU, slowly and with every access checked. It needs a C++ compiler.
        verify: Whether to read the weights once, to check their checksum.
        max_concurrency: How many runs go on at once, each with an arena of its own; further calls wait.
            By default, one for each CPU, and at least 2.
    """
    for what, count in (("the number of threads", threads), ("max_concurrency", max_concurrency)):
        if count is not None and not 1 <= count <= _MOST:
            raise Error(f"{what} must be from 1 to {_MOST}, not {count}")
    return Model(_native.Model(encode_path(path), threads or 0, verify, False, emulate, max_concurrency or 0))


def set_seed(seed: int) -> None:
    """From here on, the random operators of all models give the same numbers for the same runs."""
    if not 0 <= operator.index(seed) < 2**64:
        raise Error(f"a seed must be from 0 to 2**64 - 1, not {seed}")
    _native.set_seed(seed)
