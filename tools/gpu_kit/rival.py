"""PyTorch in a process of its own, which gets ready beside others and is then timed alone."""

import json
import os
import select
import signal
import subprocess
import tempfile
from contextlib import suppress
from typing import Self

from tools.gpu_kit.artifacts import NETWORK_SCRIPT
from tools.gpu_kit.jobs import Failed, OutOfTime, Session
from tools.gpu_kit.network import READY


class Rival:
    def __init__(self, session: Session, name: str, precision: str, mode: str) -> None:
        self._session = session
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._is_ready = False
        self._child = subprocess.Popen(
            [*NETWORK_SCRIPT, name, precision, mode, "cpu" if session.emulate else "cuda"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            start_new_session=True,
            env=os.environ | {"OMP_NUM_THREADS": "2", "TORCHINDUCTOR_COMPILE_THREADS": "4"},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._errors.close()

    def wait_until_ready(self, spare_seconds: float = 0) -> None:
        while not self._is_ready:
            self._is_ready = self._read_line(spare_seconds) == READY

    def milliseconds(self) -> float:
        self.wait_until_ready()
        assert self._child.stdin
        self._child.stdin.write(b"\n")
        return float(json.loads(self._read_line()))

    def stop(self) -> None:
        """With the compilers that it has started."""
        if self._child.returncode is None:
            with self._child, suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _read_line(self, spare_seconds: float = 0) -> str:
        assert self._child.stdout
        if not select.select(
            [self._child.stdout], [], [], max(self._session.seconds_left() - spare_seconds, 0)
        )[0]:
            raise OutOfTime
        if not (line := self._child.stdout.readline()):
            self._errors.seek(0)
            raise Failed(self._errors.read()[-2000:])
        return line.decode(errors="replace").strip()
