"""How much memory it takes to load a model and run it."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from eval_tuner.child import in_child
from eval_tuner.inputs import Tensors


class Runnable(Protocol):
    def run(self, inputs: Tensors, /) -> object: ...


def peak_growth_bytes(load: Callable[[], Runnable], inputs: Tensors) -> int:
    """The growth of peak resident memory, mapped weights counted, from before loading to after three runs."""
    return in_child(_measure, load, inputs)


def _measure(load: Callable[[], Runnable], inputs: Tensors) -> int:
    # Unpickling `load` has imported its package, so that is not counted.
    before = _status_bytes("VmRSS")
    model = load()
    for _ in range(3):
        model.run(inputs)
    return _status_bytes("VmHWM") - before


def _status_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status[field].removesuffix("kB"))
