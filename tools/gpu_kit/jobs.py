"""Work in pieces, so that a command ends on time and the next one goes on from there."""

import argparse
import hashlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from eval_tuner.networks.catalog import GPU_NETWORKS
from scripting.places import ROOT
from sureshot.tuner._worker import command

Outcome = dict[str, Any]

EMULATED_TARGET = "cuda:sm_90"
MOST_SANITIZED_SECONDS = 90
UNFINISHED = 3  # the exit status of a command that has to be run again


class OutOfTime(Exception):
    """The job stays for the next run."""


class TooSlow(Exception):
    """The job has passed its own limit, and is given up."""


class Failed(Exception):
    """The job is done, and this is its outcome."""


def make_parser(description: str | None, networks: Sequence[str] = GPU_NETWORKS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--results", type=Path, default=ROOT / "results", metavar="DIR", help="default: the kit's results/"
    )
    parser.add_argument("--minutes", type=float, default=7.5, metavar="M", help="when to stop (default: 7.5)")
    parser.add_argument("--emulate", action="store_true", help="rehearses without a GPU")
    parser.add_argument("--networks", nargs="*", default=networks, metavar="NAME")
    return parser


class Session:
    """One run of a command, with the journal of the jobs that it and earlier runs have finished."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self._deadline: float = time.monotonic() + 60 * arguments.minutes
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
        self.precisions = ["fp32", *(["tf32"] if self.gpu["capability"] >= 80 else []), "fp16"]

        machine = "emulated" if arguments.emulate else f"sm_{self.gpu['capability']}"
        self.records = self.results / machine
        self.predictor = self.results / "cuda.predictor"  # `sample` trains it, and the other commands use it
        parts = [*sorted(ROOT.glob("lib/libsureshot*")), *self.own_predictor()]
        build = hashlib.sha256(b"".join(path.read_bytes() for path in parts))
        self._journal = self.results / f"{name}-{machine}-{build.hexdigest()[:8]}.jsonl"
        text = self._journal.read_text() if self._journal.exists() else ""
        whole = text[: text.rfind("\n") + 1]  # a run that was killed may have left half a line
        self._journal.write_text(whole)
        self.outcomes: dict[str, Outcome] = {
            line["job"]: line for line in map(json.loads, whole.splitlines())
        }
        self._unfinished = 0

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

    def call(self, *words: str | Path, most_seconds: float = math.inf) -> str:
        """Runs a program, and returns what it printed."""
        seconds = max(min(self.seconds_left(), most_seconds), 0)
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, stdout=pipe, stderr=pipe, text=True, errors="replace", start_new_session=True
        ) as child:
            try:
                output, errors = child.communicate(timeout=seconds)
            except BaseException as error:
                os.killpg(child.pid, signal.SIGKILL)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise (TooSlow if seconds == most_seconds else OutOfTime) from None
                raise
        if child.returncode != 0:
            raise Failed(f"{output[-1000:]}{errors[-2000:]}".strip() or f"exit status {child.returncode}")
        return output

    def sureshot(self, *words: str | Path, under: Sequence[str] = ()) -> str:
        return self.call(
            *under, command(), *words, most_seconds=MOST_SANITIZED_SECONDS if under else math.inf
        )

    def run(self, jobs: Mapping[str, Callable[[], Outcome]], at_once: int = 1) -> None:
        def attempt(name: str) -> bool:
            try:
                if self.seconds_left() <= 0:
                    return False
                outcome = {"job": name, **jobs[name]()}
            except OutOfTime:
                return False
            except TooSlow:
                outcome = {"job": name, "given_up": True}
            except Failed as error:
                outcome = {"job": name, "failure": str(error)}
                print(f"FAILED {name}: {error}")
            with self._journal.open("a") as file:
                file.write(json.dumps(outcome) + "\n")
            self.outcomes[name] = outcome
            return True

        with ThreadPoolExecutor(at_once) as pool:
            self._unfinished += list(
                pool.map(attempt, [name for name in jobs if name not in self.outcomes])
            ).count(False)

    def leave_unfinished(self) -> None:
        self._unfinished += 1

    def conclude(self) -> int:
        failed = [name for name, outcome in self.outcomes.items() if "failure" in outcome]
        slow = sum("given_up" in outcome for outcome in self.outcomes.values())
        passed = len(self.outcomes) - len(failed) - slow
        print(f"{passed} passed, {len(failed)} failed, {slow} too slow to finish, {self._unfinished} left")
        print(f"The journal is {self._journal}.")
        if self._unfinished:
            print("Run it again to go on.")
        return 1 if failed else UNFINISHED if self._unfinished else 0
