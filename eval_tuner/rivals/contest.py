"""The measurements that set Sureshot beside ONNX Runtime."""

import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.workload import Workload
from eval_tuner.rivals.footprint import peak_growth_bytes
from eval_tuner.timing.latency import median_latencies, seconds_of


@dataclass(frozen=True)
class Pair:
    """One figure, for Sureshot and for ONNX Runtime."""

    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def arena_over_bound(arena_bytes: int, lower_bound_bytes: int) -> float:
    return arena_bytes / lower_bound_bytes if lower_bound_bytes else 1.0


class Contest:
    """An artifact against the model that it was compiled from, on the same inputs."""

    def __init__(self, workload: Workload, artifact: Path) -> None:
        self._inputs = workload.inputs()
        self._load_ours = partial(sureshot.load, artifact)
        self._load_theirs = partial(Reference, workload.path)

    def error(self, threads: int) -> float:
        ours, theirs = self._load_ours(threads=threads), self._load_theirs(threads=threads)
        return worst_error(ours.run(self._inputs), theirs.run(self._inputs))

    def load_seconds(self) -> Pair:
        loads = [partial(load, threads=1) for load in (self._load_ours, self._load_theirs)]
        return Pair(*(statistics.median(seconds_of(load) for _ in range(3)) for load in loads))

    def latency_seconds(self, threads: int, rounds: int) -> Pair:
        ours, theirs = self._load_ours(threads=threads), self._load_theirs(threads=threads)
        rivals = [lambda: ours.run(self._inputs), lambda: theirs.run(self._inputs)]
        return Pair(*median_latencies(rivals, rounds))

    def peak_growth_bytes(self, threads: int) -> Pair:
        ours, theirs = partial(self._load_ours, threads=threads), partial(self._load_theirs, threads=threads)
        return Pair(peak_growth_bytes(ours, self._inputs), peak_growth_bytes(theirs, self._inputs))
