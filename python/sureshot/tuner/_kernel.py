"""Kernels and their spaces of schedules."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

from sureshot._arguments import Dims, ModelProto, Shapes, StrPath, check_model
from sureshot._error import Error
from sureshot._options import Keywords, keyword_options, options_of
from sureshot.tuner._worker import call


@dataclass(frozen=True)
class Schedule:
    """How to run one kernel: a value for each knob of a sketch."""

    sketch: str
    version: int  # the sketch's
    knobs: Mapping[str, int]

    def __hash__(self) -> int:
        return hash(frozenset(self.knobs.items()))


@dataclass(frozen=True)
class Kernel:
    """A layer with all that is fused into it, for one target. Kernels that compute alike are equal."""

    _text: str = field(repr=False)
    _target: str = field(repr=False)
    count: int = field(default=1, compare=False)  # its launches in the model
    nodes: tuple[str, ...] = field(default=(), compare=False)  # the model's, in its first launch

    @cached_property
    def description(self) -> dict[str, Any]:
        """Its operands and tensor expressions; docs/tuner.md gives the keys."""
        return dict(json.loads(self._text))

    @cached_property
    def target(self) -> dict[str, Any]:
        """As `sureshot target` prints it, but without extensions such as VNNI if none can serve it."""
        return dict(json.loads(self._target))

    @cached_property
    def space(self) -> "Space":
        return Space(self)

    def for_target(self, target: StrPath) -> "Kernel":
        return kernel_for(self._text, describe_target(target), self.count, self.nodes)


class Space:
    """A kernel's valid schedules, from `Kernel.space`."""

    def __init__(self, kernel: Kernel) -> None:
        self._subject = subject(kernel)
        space = call("space", **self._subject)
        self.sketch: str = space["sketch"]
        self.version: int = space["version"]
        self.knobs: dict[str, list[int]] = dict(space["knobs"])  # not every combination is valid
        self.feature_names: list[str] = space["features"]

    @cached_property
    def size(self) -> int:
        return int(call("size", **self._subject))

    def __contains__(self, schedule: Schedule) -> bool:
        return bool(call("contains", **self._subject, schedules=to_plain([schedule]))[0])

    def sample(self, count: int, seed: int = 0) -> list[Schedule]:
        """Distinct schedules, drawn uniformly: `count` of them, or all that there are."""
        return from_plain(
            call("sample", **self._subject, count=natural("count", count), seed=natural("seed", seed))
        )

    def mutate(self, schedules: Iterable[Schedule], seed: int = 0) -> list[Schedule]:
        """Each with one knob changed at random, or as it is if no valid change turns up."""
        return from_plain(
            call("mutate", **self._subject, schedules=to_plain(schedules), seed=natural("seed", seed))
        )


def kernels(
    model: StrPath | ModelProto,
    *,
    target: StrPath = "host",
    shapes: Shapes | None = None,
    dims: Dims | None = None,
    as_written: bool = False,
    **options: Unpack[Keywords],
) -> list[Kernel]:
    """The distinct kernels that `sureshot.compile` would pick schedules for, given the same keywords.

    With `as_written`, no layer is cut into strips, moved, trimmed, or computed by another algorithm; products
    of one input are still merged. Kernels whose sizes are not fixed are left out.
    """
    check_model(model)
    given = keyword_options("kernels", options) | options_of(shapes=shapes, dims=dims, as_written=as_written)
    described = describe_target(target)
    with tempfile.TemporaryDirectory(prefix="sureshot-") as folder:
        if isinstance(model, ModelProto):
            (path := Path(folder) / "ModelProto").write_bytes(model.SerializeToString())
            model = path
        launches = call("kernels", model=os.path.abspath(model), target=described, options=json.dumps(given))
    first_nodes = dict(reversed(launches))
    counts = Counter(text for text, _ in launches)
    return [kernel_for(text, described, count, tuple(first_nodes[text])) for text, count in counts.items()]


def kernel_for(text: str, described_target: str, count: int, nodes: tuple[str, ...] = ()) -> Kernel:
    """It keeps of the target only what can matter to it."""
    return Kernel(text, call("kernel_target", kernel=text, target=described_target), count, nodes)


def describe_target(target: StrPath) -> str:
    """A worker keeps the folder that it started in, so a file is named in full."""
    return str(call("target", name=os.path.abspath(target) if os.path.isfile(target) else os.fspath(target)))


def canonical(value: object) -> str:
    """JSON as the compiler writes it."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def subject(kernel: Kernel) -> dict[str, Any]:
    """The arguments by which a worker knows a kernel."""
    return {"kernel": kernel._text, "target": kernel._target}


def natural(name: str, value: int) -> int:
    if not 0 <= value < 2**64 or value != int(value):
        raise Error(f"{name} must be a whole number from 0 to 2**64 - 1, not {value!r}")
    return int(value)


def to_plain(schedules: Iterable[Schedule]) -> list[dict[str, Any]]:
    return [
        {"sketch": each.sketch, "version": each.version, "knobs": {k: int(v) for k, v in each.knobs.items()}}
        for each in schedules
    ]


def from_plain(schedules: Iterable[dict[str, Any]]) -> list[Schedule]:
    return [Schedule(**each) for each in schedules]
