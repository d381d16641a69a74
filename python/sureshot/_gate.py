"""Keeps a fork, and the interpreter's exit, out of the middle of another thread's compile.

A child would inherit the compiler's locks as held, and an exit would destroy LLVM's globals while in use.
"""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._closers: list[int] = []

    @contextmanager
    def enter(self) -> Iterator[None]:
        me = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._closers or me in self._closers + self._inside)
            self._inside.append(me)
        try:
            yield
        finally:
            with self._changed:
                self._inside.remove(me)
                self._changed.notify_all()

    def close(self) -> None:
        """Waits for the others, unless they are closing it too: a picker may fork."""
        with self._changed:
            self._closers.append(threading.get_ident())
            self._changed.notify_all()
            self._changed.wait_for(lambda: set(self._inside) <= set(self._closers))

    def open(self) -> None:
        with self._changed:
            self._closers.remove(threading.get_ident())
            self._changed.notify_all()

    def open_in_child(self) -> None:
        self._changed, self._closers = threading.Condition(), []
        self._inside = [each for each in self._inside if each == threading.get_ident()]


_GATE = _Gate()
compiling = _GATE.enter

atexit.register(_GATE.close)
os.register_at_fork(before=_GATE.close, after_in_parent=_GATE.open, after_in_child=_GATE.open_in_child)
