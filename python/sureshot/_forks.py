"""Locks that a forked child never finds held."""

import os
import threading

#: A fork waits for it, so hold it briefly.
no_fork = threading.RLock()
os.register_at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release)


class ProcessLock:
    """For long work. A child gets a new one, since the thread that holds its parent's is not there."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())
