"""What a model is run on: a user's file, or seeded numbers."""

import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from sureshot._arguments import require_file
from sureshot._compare import evaluate
from sureshot._error import Error
from sureshot._state import kept_among
from sureshot._verify.names import Tensors, quoted


def _size_to_try(symbol: Mapping[str, Any]) -> int:
    """An open dimension's usual size, but not 1, which hides mistakes; or a range's geometric middle."""
    middle = (
        max(symbol["usual"], 2) if "usual" in symbol else math.sqrt(max(symbol["min"], 1) * symbol["max"])
    )
    size: int = min(max(round(middle), symbol["min"]), symbol["max"])
    return size - int(size - symbol["min"]) % int(symbol["step"])


def _callers_inputs(info: Mapping[str, Any]) -> list[Any]:
    kept = kept_among(info, "inputs")
    return [each for each in info["inputs"] if each not in kept]


def _lengths_in(info: Mapping[str, Any]) -> list[str]:
    """The symbols that count a state's rows."""
    kept = zip(kept_among(info, "inputs"), info.get("state", {}).get("tensors", []), strict=True)
    return [tensor["shape"][layout["row_axis"]] for tensor, layout in kept if layout["has_length"]]


def fresh_shapes(info: Mapping[str, Any], feed: Tensors) -> dict[str, list[int]]:
    """Of the inputs that a new state stands for, in a run that the model has taken."""
    if "state" not in info:
        return {}
    sizes = {symbol["name"]: symbol["min"] for symbol in info["symbols"]}
    for tensor in _callers_inputs(info):
        axes = zip(tensor["shape"], feed[tensor["name"]].shape, strict=True)
        sizes |= {axis: size for axis, size in axes if isinstance(axis, str)}
    sizes |= {each["name"]: evaluate(each["equals"], sizes) for each in info["symbols"] if "equals" in each}
    return {
        tensor["name"]: [evaluate(size, sizes) for size in tensor["shape"]]
        for tensor in kept_among(info, "inputs")
    }


def seeded_inputs(info: Mapping[str, Any]) -> Tensors:
    """Wide integers are 0 or 1, which suits both ids and masks.

    Beside a state, a lone flag is false: it says whether the state is filled, as `use_cache_branch` does.
    """
    symbols = [symbol for symbol in info["symbols"] if not symbol["from_data"]]
    sizes = {symbol["name"]: _size_to_try(symbol) for symbol in symbols}
    sizes |= dict.fromkeys(_lengths_in(info), 0)
    sizes |= {each["name"]: evaluate(each["equals"], sizes) for each in symbols if "equals" in each}
    fed = [axis for tensor in _callers_inputs(info) for axis in tensor["shape"]]
    if shown := [f"{quoted(name)} = {size}" for name, size in sizes.items() if name in fed]:
        print(f"With {', '.join(shown)}:")

    random = np.random.default_rng(0)
    feed = {}
    for tensor in _callers_inputs(info):
        shape, dtype = [evaluate(size, sizes) for size in tensor["shape"]], tensor["dtype"]
        if "float" in dtype:
            values = np.asarray(random.standard_normal(shape))
        else:
            values = np.asarray(random.integers(128 if dtype.endswith("int8") else 2, size=shape))
            values.flat[:1] = not ("state" in info and dtype == "bool" and values.size == 1)
        feed[tensor["name"]] = values.astype(dtype)
    return feed


def read_npz(path: str) -> Tensors:
    try:
        require_file(path)
        with np.load(path) as arrays:
            return {name: np.array(arrays[name], order="C") for name in arrays}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise Error(f"{path}: cannot read this as an .npz file: {error}") from None
