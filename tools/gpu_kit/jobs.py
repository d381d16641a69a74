"""Work in pieces, so that a command ends on time and the next one goes on from there."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from dataset_generate.records import ROOT
from dataset_generate.worker import command
from eval_tuner.networks import GPU_NETWORKS

Outcome = dict[str, Any]

EMULATED_TARGET = "cuda:sm_90"
UNFINISHED = 3  # the exit status of a command that has to be run again


class OutOfTime(Exception):
    """The job stays for the next run."""


class Failed(Exception):
    """The job is done, and this is its outcome."""


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--results", type=Path, default=ROOT / "results", metavar="DIR", help="default: the kit's results/"
    )
    parser.add_argument("--minutes", type=float, default=7.5, metavar="M", help="when to stop (default: 7.5)")
    parser.add_argument("--emulate", action="store_true", help="rehearses without a GPU")
    parser.add_argument("--networks", nargs="*", default=GPU_NETWORKS, metavar="NAME")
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
            self.gpu = json.loads(self.sureshot("target", self.target))["gpu"]
        except Failed as error:
            sys.exit(str(error))
        self.precisions = ["fp32", *(["tf32"] if self.gpu["capability"] >= 80 else []), "fp16"]

        machine = "emulated" if arguments.emulate else f"sm_{self.gpu['capability']}"
        self._journal = self.results / f"{name}-{machine}.jsonl"
        text = self._journal.read_text() if self._journal.exists() else ""
        whole = text[: text.rfind("\n") + 1]  # a run that was killed may have left half a line
        self._journal.write_text(whole)
        self.outcomes: dict[str, Outcome] = {
            line["job"]: line for line in map(json.loads, whole.splitlines())
        }
        self._unfinished = 0

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def call(self, *words: str | Path) -> str:
        """Runs a program, and returns what it printed."""
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, stdout=pipe, stderr=pipe, text=True, errors="replace", start_new_session=True
        ) as child:
            try:
                output, errors = child.communicate(timeout=max(self.seconds_left(), 0))
            except BaseException as error:
                os.killpg(child.pid, signal.SIGKILL)
                raise (OutOfTime() if isinstance(error, subprocess.TimeoutExpired) else error) from None
        if child.returncode != 0:
            raise Failed(f"{output[-1000:]}{errors[-2000:]}".strip() or f"exit status {child.returncode}")
        return output

    def sureshot(self, *words: str | Path, under: Sequence[str] = ()) -> str:
        return self.call(*under, command(), *words)

    def run(self, jobs: Mapping[str, Callable[[], Outcome]], at_once: int = 1) -> None:
        def attempt(name: str) -> bool:
            try:
                if self.seconds_left() <= 0:
                    return False
                outcome = {"job": name, **jobs[name]()}
            except OutOfTime:
                return False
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

    def conclude(self) -> int:
        failed = [name for name, outcome in self.outcomes.items() if "failure" in outcome]
        passed = len(self.outcomes) - len(failed)
        print(f"{passed} passed, {len(failed)} failed, {self._unfinished} left; see {self._journal}")
        if self._unfinished:
            print("Run it again to go on.")
        return 1 if failed else UNFINISHED if self._unfinished else 0
