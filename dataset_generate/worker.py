"""The compiler in a child process, so that bad generated code cannot end or hang a script.

It needs the `sureshot` command but not the package, so it works with any Python, as on a rented GPU machine.
Kernels, schedules and records are JSON text.
"""

import json
import select
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from dataset_generate.records import ROOT

MOST_SECONDS_TO_MEASURE = 300  # one kernel's schedules


class Refusal(Exception):
    """The request is at fault. The message is for the user."""


class Fault(Exception):
    """The compiler is at fault: a candidate gave a wrong result, crashed or hung, say."""


def command() -> Path:
    """That of the GPU kit, or else of the checkout."""
    return next(path for path in (ROOT / "bin/sureshot", ROOT / ".venv/bin/sureshot") if path.exists())


class Worker:
    def __init__(self, target: str = "host", emulate: bool = False) -> None:
        self._target = target
        self._emulate = emulate
        self._child: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def kernels(self, model: Path, dims: Mapping[str, int], precision: str = "fp32") -> list[str]:
        """The kernel of each launch."""
        return list(self.call("kernels", model=str(model), dims=dims, precision=precision))

    def sample(self, kernel: str, count: int, seed: int) -> list[str]:
        """Distinct schedules, drawn uniformly."""
        return list(self.call("sample", kernel=kernel, count=count, seed=seed))

    def rank(self, kernel: str, predictor: str | None) -> list[str]:
        """The schedules that a compile would weigh, its pick first.

        An empty path stands for the shipped predictor, and None for the analytical estimate alone.
        """
        return list(self.call("rank", kernel=kernel, predictor=predictor))

    def measure(self, kernel: str, schedules: Sequence[str], rounds: int) -> list[str]:
        """A record for each schedule."""
        arguments = {"kernel": kernel, "schedules": schedules, "rounds": rounds, "emulate": self._emulate}
        return list(self.call("measure", MOST_SECONDS_TO_MEASURE, **arguments))

    def call(self, name: str, timeout: float | None = None, /, **arguments: object) -> Any:
        """Any call of tuner/service.cpp."""
        if self._child is None:
            pipe = subprocess.PIPE
            self._child = subprocess.Popen([command(), "worker"], stdin=pipe, stdout=pipe, encoding="utf-8")
        assert self._child.stdin and self._child.stdout
        print(
            json.dumps({"call": name, "target": self._target, **arguments}),
            file=self._child.stdin,
            flush=True,
        )

        has_answered = select.select([self._child.stdout], [], [], timeout)[0]
        line = self._child.stdout.readline() if has_answered else ""
        reply = (
            json.loads(line)
            if line
            else {"bug": f"the compiler crashed or hung in {name}({arguments!s:.4000})"}
        )
        if "refusal" in reply:
            raise Refusal(reply["refusal"])
        if "bug" in reply:
            self._stop()  # a GPU's context does not recover from a fault
            raise Fault(reply["bug"])
        return reply["result"]

    def _stop(self) -> None:
        if self._child is not None:
            with self._child as child:
                child.kill()
        self._child = None
