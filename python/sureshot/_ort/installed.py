"""The ONNX Runtime that is installed, as a patched session needs it."""

import functools
import weakref
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from sureshot._error import Error
from sureshot._model import set_seed
from sureshot._ort import errors
from sureshot._ort.providers import CPU, Provider, with_settings
from sureshot._ort.values import OrtValue

#: Methods of its `SessionOptions` that give a model other weights. What they were given cannot be read back.
_REPLACING = (
    "add_initializer",
    "add_external_initializers",
    "add_external_initializers_from_files_in_memory",
)


class Installed:
    """It keeps what the patch replaces, so it is made first."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self._originals = dict(vars(module))
        self._replacements: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
        for name in filter(vars(module.SessionOptions).__contains__, _REPLACING):
            self._watch(name)

        #: By name. Each now derives from `sureshot.Error`.
        self.exceptions: dict[str, Any] = {}
        for name, ours in errors.ALL.items():
            self.exceptions[name] = theirs = getattr(module.capi.onnxruntime_pybind11_state, name, ours)
            if theirs is not ours:
                theirs.__bases__ = (Error,)

    def _watch(self, name: str) -> None:
        method = getattr(self.module.SessionOptions, name)

        def as_theirs(value: Any) -> Any:
            if isinstance(value, OrtValue):
                return self._originals["OrtValue"].ortvalue_from_numpy(value.numpy())
            return [*map(as_theirs, value)] if isinstance(value, list) else value

        @functools.wraps(method)
        def watched(options: Any, *arguments: Any) -> None:
            converted = as_theirs([*arguments])
            method(options, *converted)
            self._replacements.setdefault(options, []).append(converted)  # which must outlive the options

        setattr(self.module.SessionOptions, name, watched)

    def check(self, options: Any) -> None:
        if isinstance(options, self.module.SessionOptions) and options in self._replacements:
            raise errors.Fail("the session's options replace some of the model's weights")

    def open(
        self,
        model: str | bytes | None,
        options: Any,
        providers: Sequence[Provider] | None,
        provider_options: Sequence[Mapping[str, Any]] | None,
        keywords: Mapping[str, Any],
    ) -> Any:
        available = self._originals["get_available_providers"]()
        asked = with_settings(providers or [], provider_options or [])
        chosen = [(name, dict(settings)) for name, settings in asked if name in available] or [(CPU, {})]
        theirs = options if isinstance(options, self.module.SessionOptions) else None
        return self._originals["InferenceSession"](model, theirs, chosen, **keywords)

    def set_seed(self, seed: int) -> None:
        """Seeds the random operators of both."""
        self._originals["set_seed"](seed)
        set_seed(seed % 2**64)
