"""What it costs, in time and in memory, that sizes change from run to run."""

import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import sureshot
from eval_tuner.checking.inputs import Tensors, seeded_input
from eval_tuner.experiments.leaks import usage
from eval_tuner.timing.latency import seconds_of
from scripting.child import in_child
from scripting.tables import markdown_table

#: Less growth than this is the allocator's noise.
FLAT_MIB = 1


def new_shape_seconds(
    run: Callable[[Tensors], object], first: Tensors, second: Tensors, rounds: int
) -> tuple[float, float]:
    """A run's seconds after one of the other shape, and after one of its own, as means over the two shapes.

    Each shape runs twice in turn, so a slow spell of the machine hits both kinds of run alike.
    """
    turns = (first, first, second, second)
    times = [[seconds_of(partial(run, inputs)) for inputs in turns] for _ in range(rounds + 1)]
    medians = [statistics.median(each) for each in zip(*times[1:], strict=True)]
    return statistics.mean(medians[0::2]), statistics.mean(medians[1::2])


@dataclass(frozen=True)
class Service:
    """What a process saw that ran a text model at random sizes."""

    shapes: int
    early_mib: float  # anonymous memory, after a tenth of the runs
    final_mib: float
    slowest_seconds: float
    has_compiled: bool

    @property
    def is_steady(self) -> bool:
        return not self.has_compiled and self.final_mib <= self.early_mib + FLAT_MIB


def serve(path: Path, cache: Path, largest: Mapping[str, int], count: int) -> Service:
    session = sureshot.InferenceSession(path, cache_dir=cache)
    random = np.random.default_rng(0)
    shapes, slowest, early = set(), 0.0, 0.0
    for index in range(count):
        sizes = {name: int(random.integers(most)) + 1 for name, most in largest.items()}
        shapes.add(tuple(sizes.values()))
        inputs = {
            port.name: seeded_input(port.name, [sizes[str(axis)] for axis in port.shape], np.int64, index)
            for port in session.get_inputs()
        }
        start = time.perf_counter()
        session.run(None, inputs)
        slowest = max(slowest, time.perf_counter() - start)
        if index == count // 10:
            early = usage().anonymous_mib
    has_compiled = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
    return Service(len(shapes), early, usage().anonymous_mib, slowest, has_compiled)


def serve_random_sizes(path: Path, largest: Mapping[str, int], count: int) -> Service:
    """One process fills the cache with one run. Another makes the runs, and would need a child to compile."""
    with tempfile.TemporaryDirectory() as cache:
        in_child(serve, path, Path(cache), largest, 1)
        return in_child(serve, path, Path(cache), largest, count)


def random_sizes(path: Path, largest: Mapping[str, int], count: int = 10_000) -> str:
    print(f"Running {count:,} random sizes", file=sys.stderr)
    service = serve_random_sizes(path, largest, count)
    header = ["runs", "shapes", "compiled", "anonymous MiB, after a tenth", "at the end", "slowest run, ms"]
    row = [f"{count:,}", str(service.shapes), "yes" if service.has_compiled else "no"]
    row += [f"{each:.1f}" for each in (service.early_mib, service.final_mib, 1e3 * service.slowest_seconds)]
    table = markdown_table(header, [row])
    if not service.is_steady:
        raise sureshot.Error(f"the session compiled, or its memory grew:\n{table}")
    return table
