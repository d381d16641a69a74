"""The reference timings: for each kernel of some networks, what a measuring search has found."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import sureshot
from scripting.places import ROOT, kind_of, tag_of
from scripting.splits import held_out_shapes, shape_of
from sureshot import tuner
from sureshot.tuner._records import by_space

REFERENCES = ROOT / "eval_tuner/reference_timings"
TRIALS = 300
OPENING = 20  # a space's first records are of uniformly drawn schedules


@dataclass(frozen=True)
class Reference:
    """One kernel's records, in the order that they were taken."""

    records: list[tuner.Record]

    @property
    def kernel(self) -> tuner.Kernel:
        """With the sketches that were searched."""
        return replace(self.records[0].kernel, sketches=tuple(self.by_sketch))

    @property
    def by_sketch(self) -> dict[str, list[tuner.Record]]:
        return {group[0].schedule.sketch: group for group in by_space(self.records)}

    @property
    def space_size(self) -> int:
        return sum(records[0].kernel.space.size for records in self.by_sketch.values())

    @property
    def is_unseen(self) -> bool:
        """Sampling skips its shape."""
        return shape_of(self.records[0].kernel) in held_out_shapes(narrow=True, families=True)

    @property
    def drawn(self) -> list[tuner.Record]:
        return [
            record
            for records in self.by_sketch.values()
            for record in records[:OPENING]
            if not record.failure
        ]

    @property
    def fastest_first(self) -> list[tuner.Record]:
        return sorted((record for record in self.records if not record.failure), key=lambda record: record.us)


def by_network(records: Iterable[tuner.Record]) -> dict[str, list[Reference]]:
    networks: dict[str, dict[tuner.Kernel, Reference]] = defaultdict(dict)
    for record in records:
        networks[record.origin.get("network", "")].setdefault(record.kernel, Reference([])).records.append(
            record
        )
    return {network: list(kernels.values()) for network, kernels in networks.items()}


def _level_of(kernel: tuner.Kernel) -> object:
    """In one run, a float kernel may be for x86-64-v4 and an integer one for x86-64-v4-vnni."""
    return kernel.target.get("vector_bytes", kernel.target["name"])


def file_name(target: str, precision: str = "fp32", quantized: bool = False) -> str:
    """Each precision has its own file, as have the quantised networks, so each may be of another machine."""
    return f"{kind_of(target)}{tag_of([precision], quantized)}.jsonl"


def read_references(
    path: Path | None, target: str, precision: str = "fp32", quantized: bool = False
) -> dict[str, list[Reference]]:
    """Without a path, the committed ones for that kind of target and of numbers."""
    if path is None:
        path = REFERENCES / f"{file_name(target, precision, quantized)}.xz"
        if not path.exists():
            raise sureshot.Error(
                f"there is no {path}; give --references what eval_tuner/search.py has written"
            )
    records = tuner.read_records(path)
    if not records:
        raise sureshot.Error(f"{path} holds no records")
    if len({(record.machine, _level_of(record.kernel)) for record in records}) > 1:
        raise sureshot.Error(
            f"{path} holds the timings of several machines or targets, which cannot be compared"
        )
    networks = by_network(records)
    if not all(reference.drawn for kernels in networks.values() for reference in kernels):
        raise sureshot.Error(f"{path} holds a kernel whose first schedules have all failed")
    return networks
