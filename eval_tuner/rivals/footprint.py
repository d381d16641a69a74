"""How much memory it takes to compile a model, and to load and run it."""

import multiprocessing
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Barrier
from typing import Protocol

from eval_tuner.checking.inputs import Tensors
from scripting.child import in_child


class Runnable(Protocol):
    def run(self, inputs: Tensors, /) -> object: ...


@dataclass(frozen=True)
class Growth:
    """In bytes, from before loading to after three runs."""

    peak: int  #: of resident memory, mapped weights counted
    private: int


def growth(load: Callable[[], Runnable], inputs: Tensors) -> Growth:
    return in_child(measure, load, inputs)


def peak_growth_bytes(load: Callable[[], Runnable], inputs: Tensors) -> int:
    return growth(load, inputs).peak


def measure(load: Callable[[], Runnable], inputs: Tensors) -> Growth:
    """In this process, which should be fresh. The package that `load` comes from is not counted."""
    before = proc_sizes("self/status")
    model = _load_and_run(load, inputs)
    after = proc_sizes("self/status")
    del model
    return Growth(after["VmHWM"] - before["VmRSS"], after["RssAnon"] - before["RssAnon"])


def shared_growth_bytes(load: Callable[[], Runnable], inputs: Tensors, processes: int) -> int:
    """Of several processes together, each page counted once however many of them map it."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, mp_context=context) as pool:
        meeting = manager.Barrier(processes)
        shares = [pool.submit(_measure_share, load, inputs, meeting) for _ in range(processes)]
        return sum(share.result() for share in shares)


def _measure_share(load: Callable[[], Runnable], inputs: Tensors, meeting: Barrier) -> int:
    def share() -> int:
        meeting.wait(timeout=600)
        size = proc_sizes("self/smaps_rollup")["Pss"]
        meeting.wait(timeout=600)
        return size

    before = share()
    model = _load_and_run(load, inputs)
    after = share()
    del model
    return after - before


def watch(words: Sequence[str]) -> tuple[float, int]:
    """A command's seconds, and the most private memory that it is seen with, looking every 2 ms."""
    start, most = time.perf_counter(), 0
    with subprocess.Popen(words, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            most = max(most, proc_sizes(f"{process.pid}/status").get("RssAnon", 0))
            time.sleep(0.002)
        if process.returncode != 0:
            raise RuntimeError(process.communicate()[1].decode(errors="replace"))
    return time.perf_counter() - start, most


def _load_and_run(load: Callable[[], Runnable], inputs: Tensors) -> Runnable:
    model = load()
    for _ in range(3):
        model.run(inputs)
    return model


def proc_sizes(file: str) -> dict[str, int]:
    """Those that a file under /proc lists, in bytes."""
    lines = (line.split() for line in Path("/proc", file).read_text().splitlines())
    return {words[0].removesuffix(":"): 1024 * int(words[1]) for words in lines if words[-1] == "kB"}
