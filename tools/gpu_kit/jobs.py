"""Work in pieces, so that a command ends on time and the next one goes on from there."""

import argparse
import hashlib
import json
import math
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from eval_tuner.networks.catalog import GPU_NETWORKS, NETWORKS, Architecture
from scripting.places import ROOT
from sureshot._command import command
from tools.gpu_kit.children import Children
from tools.gpu_kit.specimens import ALL_SPECIMENS

Outcome = dict[str, Any]

CORES = len(os.sched_getaffinity(0))
EMULATED_TARGET = "cuda:sm_90"
EXPORTABLE = [*(name for name, each in NETWORKS.items() if isinstance(each, Architecture)), *ALL_SPECIMENS]
PRECISIONS = ("fp16", "fp32", "tf32", "bf16", "int8")  # the most used first
MOST_SANITIZED_SECONDS = 90
MOST_RUN_SECONDS = 60  # on a GPU, what takes longer hangs
CONDITIONS = "conditions"  # the line of a journal that says what was tried, and where; it is no job
UNFINISHED = 3  # the exit status of a command that has to be run again


class OutOfTime(Exception):
    """The job stays for the next run."""


class TooSlow(Exception):
    """The job has passed its own limit, and is given up."""


class Failed(Exception):
    """The job is done, and this is its outcome."""


def make_parser(
    description: str | None, networks: Sequence[str] = GPU_NETWORKS, minutes: float = 7.5
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--results", type=Path, default=ROOT / "results", metavar="DIR", help="default: the kit's results/"
    )
    parser.add_argument(
        "--minutes", type=float, default=minutes, metavar="M", help="when to stop (default: %(default)s)"
    )
    parser.add_argument("--emulate", action="store_true", help="rehearses without a GPU")
    parser.add_argument("--networks", nargs="*", choices=EXPORTABLE, default=networks, metavar="NAME")
    return parser


def add_precisions(parser: argparse.ArgumentParser, default: Sequence[str] = PRECISIONS) -> None:
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=default)


def read_journal(path: Path) -> dict[str, Outcome]:
    """The latest outcome of each job. A run that was killed may have left half a line."""
    lines = path.read_text().split("\n")[:-1]
    return {outcome["job"]: outcome for outcome in map(json.loads, lines)}


class Session:
    """One run of a command, with the journal of the jobs that it and earlier runs have finished."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self._deadline: float = time.monotonic() + 60 * arguments.minutes
        self.children = Children()
        self.emulate = ["--emulate"] if arguments.emulate else []
        self.target = EMULATED_TARGET if arguments.emulate else "cuda"
        self.results: Path = arguments.results
        self.results.mkdir(parents=True, exist_ok=True)
        try:
            description = self.sureshot("target", self.target)
        except Failed as error:
            sys.exit(str(error))
        # Compiling for the file spares each compile the driver's start.
        self.target_file = self.results / "gpu.json"
        self.target_file.write_text(description)
        self.gpu = json.loads(description)["gpu"]

        machine = "emulated" if arguments.emulate else f"sm_{self.gpu['capability']}"
        self.records = self.results / machine
        self.predictor = self.results / "cuda.predictor"  # `sample` trains it, and the other commands use it
        parts = [*sorted(command().parents[1].glob("lib/libsureshot*.so*")), *self.own_predictor()]
        build = hashlib.sha256(b"".join(path.read_bytes() for path in parts))
        self.journal = self.results / f"{name}-{machine}-{build.hexdigest()[:8]}.jsonl"
        with self.journal.open("a+b") as file:
            file.truncate(self.journal.read_bytes().rfind(b"\n") + 1)
        self.outcomes = read_journal(self.journal)
        self._writing = threading.Lock()
        self._unfinished = 0

    def supported(self, precisions: Sequence[str]) -> list[str]:
        return [each for each in precisions if self.gpu["capability"] >= 80 or each not in ("tf32", "bf16")]

    def own_predictor(self) -> list[Path]:
        return [self.predictor] if self.predictor.exists() else []

    def compile_options(self) -> list[str]:
        return [f"--target={self.target_file}", *(f"--predictor={path}" for path in self.own_predictor())]

    def script(self, name: str, *words: str | Path) -> Outcome:
        """Runs one of the tuner's scripts."""
        print(report := self.call(sys.executable, ROOT / name, *words).strip())
        return {"report": report}

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def patience(self, seconds: float = MOST_RUN_SECONDS) -> float:
        """How long kernels may run before they are taken to hang. The emulator's take their time."""
        return math.inf if self.emulate else seconds

    def call(self, *words: str | Path, most_seconds: float = math.inf) -> str:
        """Runs a program, and returns what it printed."""
        with self.children.started(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
            seconds = max(min(self.seconds_left(), most_seconds), 0)
            try:
                output, errors = child.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                raise (TooSlow if seconds == most_seconds else OutOfTime) from None
        if child.returncode != 0:
            raise Failed(f"{output[-1000:]}{errors[-2000:]}".strip() or f"exit status {child.returncode}")
        return output

    def sureshot(self, *words: str | Path) -> str:
        return self.call(command(), *words)

    def launch(self, *words: str | Path, under: Sequence[str] = ()) -> str:
        """Calls a program that runs kernels. To take long is a failure, except under a sanitizer."""
        if under:
            return self.call(*under, *words, most_seconds=MOST_SANITIZED_SECONDS)
        try:
            return self.call(*words, *self.emulate, most_seconds=self.patience())
        except TooSlow:
            raise Failed(f"it did not end within {MOST_RUN_SECONDS} s") from None

    def record(self, job: str, outcome: Outcome) -> None:
        with self._writing, self.journal.open("a") as file:
            self.outcomes[job] = {"job": job, **outcome}
            file.write(json.dumps(self.outcomes[job]) + "\n")

    def run(self, jobs: Mapping[str, Callable[[], Outcome]], at_once: int = 1) -> None:
        """Starts them in their order. Whatever goes wrong in one is that job's outcome."""

        def attempt(name: str) -> bool:
            try:
                if self.seconds_left() <= 0:
                    return False
                outcome = jobs[name]()
            except OutOfTime:
                return False
            except TooSlow:
                outcome = {"given_up": True}
            except Exception as error:
                if self.seconds_left() <= 0:  # its child was killed for that
                    return False
                outcome = {"failure": str(error) if isinstance(error, Failed) else traceback.format_exc()}
                print(f"FAILED {name}: {outcome['failure']}")
            self.record(name, outcome)
            return True

        with ThreadPoolExecutor(at_once) as pool:
            attempts = [pool.submit(attempt, name) for name in jobs if name not in self.outcomes]
            try:
                wait(attempts, self.seconds_left())
            finally:
                # At the deadline, or on an interrupt. One by one, the children would take long to die.
                if not all(each.done() for each in attempts):
                    self._deadline = -math.inf
                    self.children.kill_all()
        self._unfinished += sum(not each.result() for each in attempts)

    def conclude(self) -> int:
        failed = [name for name, outcome in self.outcomes.items() if "failure" in outcome]
        slow = sum("given_up" in outcome for outcome in self.outcomes.values())
        passed = len(self.outcomes.keys() - {CONDITIONS}) - len(failed) - slow
        print(f"{passed} passed, {len(failed)} failed, {slow} too slow to finish, {self._unfinished} left")
        print(f"The journal is {self.journal}.")
        if self._unfinished:
            print("Run it again to go on.")
        return 1 if failed else UNFINISHED if self._unfinished else 0
