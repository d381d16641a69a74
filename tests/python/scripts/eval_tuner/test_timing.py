"""Rivals are timed fairly."""

import time
from functools import partial

from eval_tuner.timing import latency


def test_rivals_take_turns_after_a_pause_and_an_untimed_run(monkeypatch):
    log = []
    now = 0

    def rival(name, seconds):
        nonlocal now
        now += 100 if log[-1] == "." else seconds
        log.append(name)

    monkeypatch.setattr(time, "perf_counter", lambda: now)
    monkeypatch.setattr(time, "sleep", lambda _: log.append("."))
    assert latency.median_latencies([partial(rival, "a", 1), partial(rival, "b", 2)], rounds=2) == [1, 2]
    assert "".join(log) == ".aaa.bbb.aaa.bbb"
