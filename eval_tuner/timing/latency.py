"""Times rivals fairly on a machine that others share."""

import statistics
import time
from collections.abc import Callable, Sequence

#: Long enough for the threads of whoever ran last to stop spinning.
PAUSE_SECONDS = 0.2
BLOCK_SECONDS = 0.3
MIN_RUNS_IN_BLOCK = 2


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - start
    del result  # only now, so that destroying it is not timed
    return seconds


def median_latencies(rivals: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    return [statistics.median(seconds) for seconds in latencies(rivals, rounds)]


def latencies(rivals: Sequence[Callable[[], object]], rounds: int) -> list[list[float]]:
    """The seconds of each run of each rival.

    They take turns, so that a slow spell of the machine hits all alike. A turn is a short block and not one
    run, since a rival would otherwise meet cold caches, sleeping threads, and the other's spinning ones.
    """
    samples: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for run, seconds in zip(rivals, samples, strict=True):
            seconds += _time_block(run)
    return samples


def _time_block(run: Callable[[], object]) -> list[float]:
    time.sleep(PAUSE_SECONDS)
    run()  # warms up
    seconds: list[float] = []
    while len(seconds) < MIN_RUNS_IN_BLOCK or sum(seconds) < BLOCK_SECONDS:
        seconds.append(seconds_of(run))
    return seconds
