"""The shapes at which an artifact with ranges or open sizes is most likely to be wrong."""

import bisect
import itertools
import json
from collections.abc import Mapping
from typing import Any

from sureshot._compare import evaluate as evaluate

PRIMES = (2, 3, 5, 7, 13, 31, 67, 101, 127, 211, 331, 509)

Sizes = dict[str, int]


def _values(symbol: Mapping[str, Any], within: Mapping[str, tuple[int, int]]) -> range:
    low, high = within.get(symbol["name"], (symbol["min"], symbol["max"]))
    values = range(symbol["min"], min(symbol["max"], high) + 1, symbol["step"])
    return values[bisect.bisect_left(values, low) :]


def sizes_to_check(
    info: Mapping[str, Any], within: Mapping[str, tuple[int, int]] | None = None
) -> list[Sizes]:
    """Both ends, primes, and the nearest shapes on each side of every split between kernels.

    Axes of one name, which the artifact may know as "seq" and "seq#2", get one size. An open size has
    no ends of its own, and takes those in `within`.
    """
    names = {symbol["name"]: symbol["name"].partition("#")[0] for symbol in info["symbols"]}
    values = {
        symbol["name"]: _values(symbol, within or {})
        for symbol in info["symbols"]
        if not symbol["from_data"] and symbol["name"] == names[symbol["name"]]
    }
    found = [{name: each[end] for name, each in values.items()} for end in (0, -1)]
    primes = {
        name: [prime for prime in PRIMES if prime in each] or [each[0]] for name, each in values.items()
    }
    for i in range(max(map(len, primes.values()))):
        found.append({name: each[(i + axis) % len(each)] for axis, (name, each) in enumerate(primes.items())})

    splits: dict[str, set[int]] = {}
    for when in (kernel["when"] for kernel in info["kernels"] if "when" in kernel):
        splits.setdefault(json.dumps(when["size"]), set()).add(when["max"])
    points = [dict(zip(values, point, strict=True)) for point in itertools.product(*values.values())]
    for text, ends in splits.items():
        formula = json.loads(text)
        by_size = {
            evaluate(formula, {own: point.get(name, 0) for own, name in names.items()}): point
            for point in reversed(points)
        }
        for end in ends - {max(ends)}:
            below, above = [size for size in by_size if size <= end], [size for size in by_size if size > end]
            found += [by_size[max(below)], by_size[min(above)]] if below and above else []
    return [sizes for i, sizes in enumerate(found) if sizes not in found[:i]]
