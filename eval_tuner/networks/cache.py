"""The networks' files, kept outside the checkout. To have one made again, delete it."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def models_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sureshot/models"


def cached_model(name: str, write: Callable[[Path], None], suffix: str = ".onnx") -> Path:
    """The file of this name, which `write` makes if it is missing. It appears whole or not at all."""
    path = models_directory() / f"{name}{suffix}"
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
            partial = Path(scratch) / path.name
            write(partial)
            partial.replace(path)
    return path
