"""Times schedules in a child process, so that bad generated code cannot end or hang the run."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Self

from sureshot import _native

MOST_SECONDS = 300  # for one kernel's schedules


class TimingError(Exception):
    """A candidate gave a wrong result, crashed or hung. Each is a bug of the compiler."""


def _measure(kernel: str, schedules: Sequence[str], rounds: int) -> list[str]:
    return _native.measure(kernel, schedules, rounds)


class Timer:
    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def measure(self, kernel: str, schedules: Sequence[str], rounds: int) -> list[str]:
        """A record for each schedule, as a line of JSON."""
        try:
            return self._child.submit(_measure, kernel, schedules, rounds).result(MOST_SECONDS)
        except (BrokenProcessPool, TimeoutError) as error:
            self._stop()
            self._start()
            raise TimingError(f"a candidate crashed or hung, for the kernel {kernel}") from error
        except RuntimeError as error:
            raise TimingError(str(error)) from error

    def _start(self) -> None:
        others = set(multiprocessing.active_children())
        self._child = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._child.submit(int).result()
        self._processes = set(multiprocessing.active_children()) - others

    def _stop(self) -> None:
        for process in self._processes:
            process.kill()
        self._child.shutdown()
