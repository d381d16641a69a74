"""What a compiled model requires of its inputs' sizes, as its manifest says."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sureshot._compare import evaluate
from sureshot._error import Error
from sureshot._model import Model


def is_about_sizes(error: Error, model: Model, shapes: Mapping[str, Sequence[int]]) -> bool:
    """Whether a run has failed on something that a compile for just these shapes might not require."""
    info = model.info
    return not _symbols_fit(info, shapes) or any(
        each in str(error) for each in _reasons_in(info.get("script"))
    )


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


def _reasons_in(script: object) -> Iterator[str]:
    if isinstance(script, dict) and "reason" in script:
        yield script["reason"]
    elif isinstance(script, dict | list):
        for part in script.values() if isinstance(script, dict) else script:
            yield from _reasons_in(part)
