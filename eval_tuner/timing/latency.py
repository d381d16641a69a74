"""Times rivals fairly on a machine that others share."""

import statistics
import time
from collections.abc import Callable, Sequence

#: Long enough for the threads of whoever ran last to stop spinning.
PAUSE_SECONDS = 0.2
BLOCK_SECONDS = 0.3
MIN_RUNS_IN_BLOCK = 2

Rivals = Sequence[Callable[[], object]]


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - start
    del result  # only now, so that destroying it is not timed
    return seconds


def median_latencies(
    rivals: Rivals, rounds: int, block_seconds: float = BLOCK_SECONDS, may_spin: bool = True
) -> list[float]:
    return [statistics.median(seconds) for seconds in latencies(rivals, rounds, block_seconds, may_spin)]


def latencies(
    rivals: Rivals, rounds: int, block_seconds: float = BLOCK_SECONDS, may_spin: bool = True
) -> list[list[float]]:
    """The seconds of each run of each rival.

    They take turns, so that a slow spell of the machine hits all alike. A turn is a short block and not one
    run, since a rival would otherwise meet cold caches, sleeping threads, and the other's spinning ones.
    Rivals that have one thread each leave none spinning, and need no pause between their turns.
    """
    samples: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for run, seconds in zip(rivals, samples, strict=True):
            time.sleep(PAUSE_SECONDS if may_spin else 0)
            seconds += _time_block(run, block_seconds)
    return samples


def _time_block(run: Callable[[], object], block_seconds: float) -> list[float]:
    run()  # warms up
    seconds: list[float] = []
    while len(seconds) < MIN_RUNS_IN_BLOCK or sum(seconds) < block_seconds:
        seconds.append(seconds_of(run))
    return seconds
