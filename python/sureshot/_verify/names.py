"""Tensors by their names, and such names in messages."""

import json
from typing import Any

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable())
