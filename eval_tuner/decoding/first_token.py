"""The time from starting a process to its first token. As a program, this is that process."""

import importlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from eval_tuner.decoding.engines import Engine, greedy


class Start(NamedTuple):
    seconds: float
    after_imports: float  #: leaves out Python's start, and the import of the engine's package


def time_start(engine: Engine, threads: int, prompt: Sequence[int]) -> Start:
    """The process's end is not timed."""
    words = [sys.executable, "-m", __name__, pickle.dumps((engine, threads, prompt)).hex()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        line = process.stdout.readline()
        seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise OSError(f"{engine.name} ended with status {process.returncode}")
    return Start(seconds, float(line))


def _give_first_token(engine: Engine, threads: int, prompt: Sequence[int]) -> None:
    importlib.import_module(engine.package)
    start = time.perf_counter()
    decoder = engine.load(threads, len(prompt))
    next(greedy(decoder, prompt, 1))
    print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    _give_first_token(*pickle.loads(bytes.fromhex(sys.argv[1])))
