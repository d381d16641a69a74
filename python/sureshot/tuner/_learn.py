"""Features, predictions and training."""

import enum
import heapq
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sureshot._arguments import StrPath
from sureshot._error import Error
from sureshot.tuner._kernel import Kernel, Schedule, from_plain, narrowed, natural, subject, to_plain
from sureshot.tuner._records import Record, by_space
from sureshot.tuner._worker import call

# Their kernels have operations that are gone, so the compiler cannot tell that their records are stale.
_RETIRED_SKETCHES = {"recurrence"}


class _Builtin(enum.Enum):
    ESTIMATE = enum.auto()


#: In place of a predictor: the analytical estimate alone.
ESTIMATE = _Builtin.ESTIMATE

#: A predictor's file, `ESTIMATE`, or None for the shipped one.
Predictor = StrPath | _Builtin | None


@dataclass(frozen=True)
class Arrays:
    """The records of one sketch, a row for each."""

    feature_names: list[str]
    features: NDArray[np.float32]
    estimate_us: NDArray[np.float64]
    us: NDArray[np.float64]
    group: NDArray[np.int64]  # the same for the rows of one kernel on one machine
    records: list[Record]


def features(kernel: Kernel, schedules: Iterable[Schedule]) -> NDArray[np.float32]:
    """A row for each schedule, in the order of `kernel.space.feature_names`. A missing value is NaN."""
    cells = call("features", **subject(kernel), schedules=(plain := to_plain(schedules)))
    return np.array(cells, np.float32).reshape(len(plain), len(kernel.space.feature_names))


def predict(
    kernel: Kernel, schedules: Iterable[Schedule], predictor: Predictor = None
) -> NDArray[np.float64]:
    """Microseconds, by the shipped predictor unless a file or `ESTIMATE` is given."""
    plain = to_plain(schedules)
    times = np.empty(len(plain), np.float64)
    for sketch in dict.fromkeys(each["sketch"] for each in plain):
        rows = [row for row, each in enumerate(plain) if each["sketch"] == sketch]
        reply = _ask("predict", narrowed(kernel, sketch), predictor, schedules=[plain[row] for row in rows])
        times[rows] = reply["us"]
    return times


def rank(
    kernel: Kernel,
    predictor: Predictor = None,
    *,
    count: int = 100,
    optimizer: Literal["sa", "ga"] | None = None,
    records: Iterable[Record] = (),
    seed: int = 0,
) -> list[Schedule]:
    """The best schedules that a search under the predictor finds, among those of all the kernel's sketches.

    The first is what a compile would pick.

    With `records` of this kernel, trees that are fitted to them first correct the predictor, and the search,
    from `seed`, is for the least time on one thread alone.
    """
    count = natural("count", count)
    search = {"optimizer": optimizer or "", "timings": _timings(records), "seed": natural("seed", seed)}
    rankings = []
    for sketch in kernel.sketches:
        reply = _ask("rank", narrowed(kernel, sketch), predictor, count=count, **search)
        rankings.append(zip(reply["us"], from_plain(reply["schedules"]), strict=True))
    return [schedule for _, schedule in heapq.merge(*rankings, key=lambda pair: pair[0])][:count]


def as_arrays(records: Iterable[Record]) -> dict[str, Arrays]:
    """By sketch. Failures, rehearsals and stale records are left out."""
    sketches: dict[str, list[list[Record]]] = {}
    for group in _usable(records):
        sketches.setdefault(group[0].schedule.sketch, []).append(group)
    return {sketch: _arrays(groups) for sketch, groups in sketches.items()}


def train(records: Iterable[Record], destination: StrPath) -> list[Record]:
    """Writes a predictor, and returns the records that it could use. The same records give the same file."""
    groups = _usable(records)
    if not (used := [record for group in groups for record in group]):
        raise Error("there are no records to train on, but for stale, failed or emulated ones")
    machines = sorted({f"{r.kernel.target['name']} on {r.machine or 'an unnamed machine'}" for r in used})
    call(
        "train",
        kernels=[{**subject(group[0].kernel), "timings": _timings(group)} for group in groups],
        description=f"trees trained on {len(used)} timings: {'; '.join(machines)}",
        destination=os.path.abspath(destination),
    )
    return used


def _usable(records: Iterable[Record]) -> list[list[Record]]:
    groups = []
    timed = (record for record in records if not record.failure and not record.emulated)
    for group in by_space(record for record in timed if record.schedule.sketch not in _RETIRED_SKETCHES):
        is_fresh = call("contains", **subject(group[0].kernel), schedules=to_plain(r.schedule for r in group))
        groups.append([record for record, fresh in zip(group, is_fresh, strict=True) if fresh])
    return [group for group in groups if group]


def _arrays(groups: Sequence[list[Record]]) -> Arrays:
    problems = [(group[0].kernel, [record.schedule for record in group]) for group in groups]
    records = [record for group in groups for record in group]
    return Arrays(
        feature_names=records[0].kernel.space.feature_names,
        features=np.concatenate([features(*problem) for problem in problems]),
        estimate_us=np.concatenate([predict(*problem, ESTIMATE) for problem in problems]),
        us=np.array([record.us for record in records]),
        group=np.repeat(np.arange(len(groups)), [len(group) for group in groups]),
        records=records,
    )


def _timings(records: Iterable[Record]) -> list[tuple[dict[str, Any], float]]:
    return [(to_plain([record.schedule])[0], record.us) for record in records if not record.failure]


def _ask(name: str, kernel: Kernel, predictor: Predictor, **arguments: object) -> Any:
    source: dict[str, object] | None = None
    if not isinstance(predictor, _Builtin):
        source = {"path": os.path.abspath(predictor) if predictor else ""}
        with suppress(OSError):  # the worker keeps a predictor until this changes, and reports a missing one
            status = os.stat(predictor or "")
            source["stamp"] = [status.st_ino, status.st_mtime_ns, status.st_size]
    reply = call(name, **subject(kernel), predictor=source, **arguments)
    for message in reply["warnings"]:
        warnings.warn(message, stacklevel=3)
    return reply
