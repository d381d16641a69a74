"""Makes `import onnxruntime` give Sureshot's sessions."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from sureshot._arguments import StrPath
from sureshot._error import Error
from sureshot._ort import patched

_PRECISIONS = ("fp32", "tf32", "fp16", "bf16", "int8")
_STAND_IN = Path(__file__).with_name("stand_in")


def patch_onnxruntime(
    fallback: bool = True, precision: str = "fp32", cache_dir: StrPath | None = None
) -> None:
    """From here on, `import onnxruntime` makes Sureshot's sessions, whether or not it is installed.

    Call it before the packages that use ONNX Runtime are imported. A later call changes the settings.

    Args:
        fallback: Whether a model that Sureshot refuses runs in ONNX Runtime, with a warning, or raises.
        precision: As for `compile`, for every session.
        cache_dir: As for `InferenceSession`.
    """
    if precision not in _PRECISIONS:
        raise Error(f"precision: there is no {precision!r}; there are {', '.join(_PRECISIONS)}")
    patched.InferenceSession.settings = patched.Settings(fallback, precision, cache_dir)
    if (imported := sys.modules.get("onnxruntime")) is not None:
        patched.take_over(imported)
    elif importlib.util.find_spec("onnxruntime") is None:
        sys.path.append(str(_STAND_IN))
    elif _Finder not in map(type, sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder(importlib.abc.MetaPathFinder):
    """Waits for the program's own import: it may set variables first, such as the one against telemetry."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "onnxruntime":
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        if (spec := next(filter(None, others), None)) is not None and spec.origin is not None:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        patched.take_over(module)
