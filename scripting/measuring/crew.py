"""Works through jobs on this machine."""

import os
import queue
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from scripting.places import kind_of
from sureshot import tuner

T = TypeVar("T")


def size_for(target: str | tuner.Kernel) -> int:
    """A GPU's candidates take far longer to compile than to time, and the cores are free for that."""
    return len(os.sched_getaffinity(0)) if kind_of(target) == "cuda" else 1


def work_through(jobs: Iterable[T], work: Callable[[T], object], crew: int) -> None:
    """With that many threads, each on a core of its own, as is the compiler's process that it starts."""
    pending, lock = iter(jobs), threading.Lock()
    endings: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
    stopped = threading.Event()

    def take() -> T | None:
        with lock:
            return None if stopped.is_set() else next(pending, None)

    def serve(core: int) -> None:
        try:
            if crew > 1:
                os.sched_setaffinity(0, {core})
            while (job := take()) is not None:
                work(job)
            endings.put(None)
        except Exception as error:
            endings.put(error)

    cores = sorted(os.sched_getaffinity(0))[:crew]
    for core in cores:
        threading.Thread(target=serve, args=[core], daemon=True).start()
    try:
        for _ in cores:
            if error := endings.get():
                raise error
    finally:
        stopped.set()
