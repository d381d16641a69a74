"""Times engines against each other.

Each entry is a process of its own, so a crash or a hang costs only that entry. They get ready side by side,
and each is timed as soon as it is ready, while all others are stopped. Its memory is what the GPU gets back
when it is killed, its context included, as nvidia-smi sees it. So nothing else may use the GPU.
"""

import math
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from sureshot._command import command
from tools.gpu_kit.artifacts import PYTORCH, compiled, start_exports, summary_of
from tools.gpu_kit.children import Child
from tools.gpu_kit.entries import Entry
from tools.gpu_kit.jobs import CONDITIONS, CORES, Failed, Outcome, OutOfTime, Session
from tools.gpu_kit.samples import inputs_in, model_in
from tools.gpu_kit.table import report_of

# A turn takes us two seconds. PyTorch's also holds cuDNN's and Triton's trials.
OUR_TURN_SECONDS = 15
THEIR_TURN_SECONDS = 60
# PyTorch's rounding is its own affair, but with a larger error it has computed something else.
THEIR_TOLERANCE = 0.1
POLL_SECONDS = 0.15
MOST_SETTLING_POLLS = 10
NO_ANSWER = (Failed, OutOfTime, OSError, ValueError)  # from nvidia-smi; the times count without it


class Contestant:
    """A process that talks to us through stopwatch.py."""

    def __init__(self, session: Session, child: Child, pipe: Connection, log: IO[str]) -> None:
        self._session, self.child, self._pipe, self._log = session, child, pipe, log

    def ask(self, message: object, most_seconds: float = math.inf) -> Any:
        seconds = max(min(self._session.seconds_left(), most_seconds), 0)
        try:
            self._pipe.send(message)
            if self._pipe.poll(seconds):
                return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._session.children.end(self.child)
            self._log.seek(0)
            raise Failed(self._log.read()[-2000:].strip() or f"exit status {self.child.returncode}") from None
        if seconds < most_seconds:
            raise OutOfTime
        raise Failed(f"it did not end within {most_seconds} s")


@contextmanager
def entered(session: Session, words: Sequence[str | Path]) -> Iterator[Contestant]:
    ours, theirs = Pipe()
    end = theirs.fileno()
    with (
        ours,
        tempfile.TemporaryFile("w+", errors="replace") as log,
        session.children.started([*words, str(end)], stdout=log, stderr=log, pass_fds=[end]) as child,
    ):
        theirs.close()
        yield Contestant(session, child, ours, log)


def ask_each_gpu(session: Session, question: str) -> list[str]:
    return session.call("nvidia-smi", f"--query-gpu={question}", "--format=csv,noheader,nounits").splitlines()


def used_mebibytes(session: Session) -> int:
    return sum(map(int, ask_each_gpu(session, "memory.used")))


def mebibytes_freed_by(session: Session, child: Child) -> int:
    """Ends it. The driver may free its memory late, so this waits for a lower figure that stays."""
    used = last = used_mebibytes(session)
    session.children.end(child)
    for _ in range(MOST_SETTLING_POLLS):
        now = used_mebibytes(session)
        if now == last < used:
            return used - now
        last = now
        time.sleep(POLL_SECONDS)
    raise Failed("the GPU's memory did not settle")


@contextmanager
def turn_of(session: Session, contestant: Contestant, folder: Path, most_seconds: float) -> Iterator[Outcome]:
    """What it has measured. Within the block the machine is still quiet, and the contestant is gone."""
    with session.children.alone(contestant.child):
        start = time.monotonic()
        try:
            outcome = contestant.ask(str(folder), session.patience(most_seconds))
            if not session.emulate:
                with suppress(*NO_ANSWER):
                    outcome["mib"] = mebibytes_freed_by(session, contestant.child)
        finally:
            session.children.end(contestant.child)  # before the others go on, in case it hangs the GPU
        yield outcome | {"turn_seconds": time.monotonic() - start}


def _require_right(outcome: Outcome, tolerance: float) -> None:
    if not outcome["error"] <= tolerance:
        raise Failed(f"the relative L2 error is {outcome['error']:.1e}")


class Contest:
    """Entries start in their order. The `urgent` ones come first, and are timed before any other is."""

    def __init__(
        self, session: Session, entries: Sequence[Entry], urgent: Sequence[Entry] = (), profiles: bool = False
    ) -> None:
        self._session, self._urgent, self._profiles = session, urgent, profiles
        self._entries = [*urgent, *entries]
        self._half_time = session.seconds_left() / 2
        pending = [entry for entry in self._entries if entry.job not in session.outcomes]
        self._exports = start_exports(session, (entry.name for entry in pending))

    def hold(self) -> int:
        """Prints the table, and returns the command's exit status."""
        session = self._session
        gpu = f"sm_{session.gpu['capability']} GPU"
        with suppress(*NO_ANSWER):
            gpu = " or ".join(dict.fromkeys(ask_each_gpu(session, "name")))
        session.record(CONDITIONS, {"gpu": gpu, "emulated": bool(session.emulate), "entries": self._entries})
        jobs = {
            entry.job: partial(self._time_ours if entry.is_ours else self._time_theirs, entry)
            for entry in self._entries
        }
        session.run(jobs, CORES)
        print(report_of(session.journal))
        return session.conclude()

    def _give_way(self, entry: Entry) -> None:
        """A turn would stop the urgent ones' compiles. But one that is stuck must not cost all the rest."""
        while (
            entry not in self._urgent
            and any(other.job not in self._session.outcomes for other in self._urgent)
            and self._session.seconds_left() > self._half_time
        ):
            time.sleep(POLL_SECONDS)

    def _time_ours(self, entry: Entry) -> Outcome:
        session, folder = self._session, self._exports[entry.name].result()
        flags = [f"--precision={entry.precision}", *(["--untimed"] if entry.engine == "untimed" else [])]
        with (
            compiled(session, model_in(folder), *flags) as artifact,
            entered(session, [sys.executable, "-m", "tools.gpu_kit.contestant"]) as contestant,
        ):
            summary = summary_of(session, artifact)
            contestant.ask({"artifact": artifact, "emulate": bool(session.emulate)})
            self._give_way(entry)
            with turn_of(session, contestant, folder, OUR_TURN_SECONDS) as outcome:
                _require_right(outcome, summary["tolerance"])
                if self._profiles:
                    words = ("bench", artifact, "--inputs", inputs_in(folder), "--profile")
                    outcome["profile"] = session.launch(command(), *words)
        return outcome | summary

    def _time_theirs(self, entry: Entry) -> Outcome:
        with entered(self._session, [*PYTORCH, "tools.gpu_kit.rival"]) as contestant:
            contestant.ask(entry._asdict() | {"emulate": bool(self._session.emulate)})
            folder = self._exports[entry.name].result()
            self._give_way(entry)
            with turn_of(self._session, contestant, folder, THEIR_TURN_SECONDS) as outcome:
                _require_right(outcome, THEIR_TOLERANCE)
        return outcome
