"""Which of a compiled model's requirements a run has failed, as its manifest tells."""

import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sureshot._compare import evaluate
from sureshot._error import Error
from sureshot._model import Model


class Remedy(enum.Enum):
    """What another compile must be given, to have a chance."""

    SHAPES = enum.auto()
    VALUES = enum.auto()  # as well as the shapes


def remedy_for(error: Error, model: Model, shapes: Mapping[str, Sequence[int]]) -> Remedy | None:
    """None unless the run has failed on a requirement."""
    info = model.info
    if not _symbols_fit(info, shapes):
        return Remedy.SHAPES
    failed = [each for each in _requirements_in(info.get("script", [])) if each["reason"] in str(error)]
    if not failed:
        return None
    used = {name for each in failed for key in each.keys() - {"reason"} for name in _names_in(each[key])}
    is_from_data = any(symbol["from_data"] and symbol["name"] in used for symbol in info["symbols"])
    return Remedy.VALUES if is_from_data else Remedy.SHAPES


def _symbols_fit(info: Mapping[str, Any], shapes: Mapping[str, Sequence[int]]) -> bool:
    sizes: dict[str, int] = {}
    for tensor in info["inputs"]:
        for axis, size in zip(tensor["shape"], shapes[tensor["name"]], strict=True):
            if size != (sizes.setdefault(axis, size) if isinstance(axis, str) else axis):
                return False
    return all(
        sizes[symbol["name"]] in range(symbol["min"], symbol["max"] + 1, symbol["step"])
        and sizes[symbol["name"]] == evaluate(symbol.get("equals", symbol["name"]), sizes)
        for symbol in info["symbols"]
        if not symbol["from_data"]
    )


def _requirements_in(script: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    for statement in script:
        if "require" in statement:
            yield statement
        for block in ("then", "else", "do"):
            yield from _requirements_in(statement.get(block, []))


def _names_in(formula: object) -> Iterator[str]:
    if isinstance(formula, str):
        yield formula
    elif isinstance(formula, list):
        for operand in formula[1:]:
            yield from _names_in(operand)
