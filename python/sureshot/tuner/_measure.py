"""Timing schedules on this machine."""

import functools
import math
import platform
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sureshot.tuner._kernel import Kernel, Schedule, natural, subject, to_plain
from sureshot.tuner._records import Record
from sureshot.tuner._worker import Fault, call

_COMPILED_AT_ONCE = 32


def measure(
    kernel: Kernel,
    schedules: Iterable[Schedule],
    *,
    rounds: int = 3,
    seconds: float = 60,
    emulate: bool = False,
    on_record: Callable[[Record], object] | None = None,
) -> list[Record]:
    """Checks and times each schedule, with the weights cold: on one thread, or on the GPU.

    A schedule that gives a wrong result, crashes or hangs gets a record that says so.

    Args:
        rounds: The runs of each schedule. Its time is the least; if they are brief or disagree, it gets more.
        seconds: The limit for each schedule.
        emulate: Rehearses a GPU target without a GPU.
        on_record: Is given each record as soon as it is made.
    """
    pending, records, loaded = list(schedules), [], 0
    for index, schedule in enumerate(pending):
        if index >= loaded:
            ahead = pending[index : (loaded := index + _COMPILED_AT_ONCE)]
            with suppress(Fault):  # each is then compiled alone, which shows the one that is at fault
                call(
                    "load",
                    seconds * len(ahead),
                    **subject(kernel),
                    schedules=to_plain(ahead),
                    emulate=emulate,
                )
        try:
            (record,) = _time(kernel, [schedule], rounds, seconds, emulate)
        except Fault as fault:
            failure = str(fault).partition("\n")[0] or "an unknown fault"
            record = Record(
                kernel, schedule, math.inf, _machine(kernel, emulate), failure=failure, emulated=emulate
            )
        records.append(record)
        if on_record is not None:
            on_record(record)
    return records


def race(
    kernel: Kernel,
    schedules: Iterable[Schedule],
    *,
    rounds: int = 15,
    seconds: float = 60,
    emulate: bool = False,
) -> list[Record]:
    """As `measure`, but the schedules run in turn, which is fairer to close rivals. A failure is raised."""
    rivals = list(schedules)
    distinct = list(dict.fromkeys(rivals))
    records = dict(
        zip(distinct, _time(kernel, distinct, rounds, seconds * len(rivals), emulate), strict=True)
    )
    return [records[schedule] for schedule in rivals]


def _time(
    kernel: Kernel, schedules: list[Schedule], rounds: int, seconds: float, emulate: bool
) -> list[Record]:
    timings = call(
        "time",
        seconds,
        **subject(kernel),
        schedules=to_plain(schedules),
        rounds=natural("rounds", rounds),
        emulate=emulate,
    )
    return [
        Record(
            kernel, schedule, float(f"{us:.5g}"), _machine(kernel, emulate), round(drift, 3), emulated=emulate
        )
        for schedule, (us, drift) in zip(schedules, timings, strict=True)
    ]


def _machine(kernel: Kernel, emulate: bool) -> str:
    return "the emulator" if emulate else _gpu_name() if "gpu" in kernel.target else _cpu_name()


@functools.cache
def _gpu_name() -> str:
    return str(call("gpu_name"))


@functools.cache
def _cpu_name() -> str:
    """With the numbers that tell generations apart, since a virtual machine's name may not."""
    facts = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    numbers = [
        f"{key} {facts[key]}"
        for key in ("cpu family", "model", "CPU implementer", "CPU part")
        if key in facts
    ]
    return ", ".join([facts.get("model name", platform.machine()), *numbers]).replace("cpu family", "family")
