"""The compiler in a child process, so that bad generated code can neither end nor hang the caller.

toolchain/service.cpp is the other side. This needs the `sureshot` command but not the native module, so it
works with any Python, as on a rented GPU machine.
"""

import json
import os
import select
import subprocess
import threading
import weakref
from contextlib import suppress
from typing import Any

from sureshot._command import command
from sureshot._error import Error


class Fault(RuntimeError):
    """The compiler is at fault: a candidate gave a wrong result, crashed or hung, say."""


def call(name: str, seconds: float | None = None, /, **arguments: object) -> Any:
    """Asks the calling thread's worker, and waits that long at most."""
    worker: _Worker | None = getattr(_local, "worker", None)
    if worker is None or worker.owner != os.getpid():
        worker = _Worker()
    # Only a worker that has answered is kept. After an interrupt its reply would go to the next call, and a
    # GPU's context does not recover from a fault.
    _local.worker = None
    try:
        reply = worker.ask({"call": name, **arguments}, seconds)
        if "bug" in reply:
            raise Fault(reply["bug"])
    except BaseException:
        worker.stop()
        raise
    _local.worker = worker
    if "refusal" in reply:
        raise Error(reply["refusal"])
    return reply["result"]


_local = threading.local()


class _Worker:
    def __init__(self) -> None:
        self.owner = os.getpid()
        pipe = subprocess.PIPE
        # In a group of its own, so that Ctrl-C is not taken for a candidate's crash.
        self._child = subprocess.Popen(
            [command(), "worker"], stdin=pipe, stdout=pipe, encoding="utf-8", process_group=0
        )
        self.stop = weakref.finalize(self, _stop, self._child, self.owner)

    def ask(self, request: dict[str, object], seconds: float | None) -> Any:
        child = self._child
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=child.stdin, flush=True)
        replies = select.poll()
        replies.register(child.stdout)
        if not replies.poll(None if seconds is None else 1000 * seconds):
            raise Fault(f"it did not end within {seconds} s")
        if not (line := child.stdout.readline()).endswith("\n"):
            raise Fault(f"the compiler ended with status {child.wait()}")
        return json.loads(line)


def _stop(child: subprocess.Popen[str], owner: int) -> None:
    if os.getpid() == owner:
        with suppress(BrokenPipeError), child:
            child.kill()
