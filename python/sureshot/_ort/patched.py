"""The session of a patched `onnxruntime`. What Sureshot refuses, it hands to the installed one."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

from sureshot._arguments import StrPath
from sureshot._error import Error
from sureshot._options import Keywords
from sureshot._ort import errors, session
from sureshot._ort.binding import IOBinding
from sureshot._ort.installed import Installed
from sureshot._ort.options import RunOptions
from sureshot._ort.providers import Provider, get_available_providers, get_device
from sureshot._ort.values import OrtValue
from sureshot._state import State

_REFUSALS = (errors.Fail, errors.InvalidProtobuf, errors.NotImplemented, RuntimeError)
_OWN_KEYWORDS = ("dims", "values", "cache_dir", "max_concurrency", *Keywords.__annotations__)


@dataclass(frozen=True)
class Settings:
    fallback: bool = True
    precision: str = "fp32"
    cache_dir: StrPath | None = None


class InferenceSession(session.InferenceSession):
    settings: ClassVar[Settings] = Settings()
    installed: ClassVar[Installed | None] = None

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: Any = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **keywords: Any,
    ) -> None:
        ours = {name: keywords.pop(name) for name in _OWN_KEYWORDS if name in keywords}
        self._their_keywords, self._may_fall_back = keywords, self.settings.fallback
        self._has_warned = False
        if sess_options is None and self.installed:
            sess_options = self.installed.module.SessionOptions()
        ours = {"precision": self.settings.precision, "cache_dir": self.settings.cache_dir} | ours
        super().__init__(path_or_bytes, sess_options, providers, provider_options, **ours)

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._asked_for = providers, provider_options
        self._theirs: Any = None
        self._is_all_theirs = False
        with self._in_their_words():
            if self.installed and self._sess_options.optimized_model_filepath:  # as its own tools set it
                return self._hand_over()
            try:
                if self.installed:
                    self.installed.check(self._sess_options)
                super().set_providers(providers, provider_options)
            except _REFUSALS as refusal:
                if not (self.installed and self._may_fall_back):
                    raise
                self._hand_over()
                self._warn("it runs", refusal)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        with self._in_their_words():
            super().run_with_iobinding(iobinding, run_options)

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        state: State | None,
    ) -> list[Any]:
        if self._is_all_theirs:
            return self._run_theirs(names, feed, options)
        try:
            return super()._run(names, feed, options, state)
        except (Error, RuntimeError) as error:
            is_stopped = options is not None and options.terminate
            if not (isinstance(error, _REFUSALS) and self.installed and self._may_fall_back) or is_stopped:
                with self._in_their_words():
                    raise
            results = self._run_theirs(names, feed, options)
            self._warn("such inputs run", error)
            return results

    def _their_session(self) -> Any:
        assert self.installed
        if self._theirs is None:
            model = self._model_path or self._model_bytes
            self._theirs = self.installed.open(
                model, self._sess_options, *self._asked_for, self._their_keywords
            )
        return self._theirs

    def _hand_over(self) -> None:
        theirs = self._their_session()
        self._is_all_theirs = True
        self._providers, self._provider_options = theirs.get_providers(), theirs.get_provider_options()

    def _run_theirs(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any) -> list[Any]:
        on_host = {name: x.numpy() if isinstance(x, OrtValue) else x for name, x in feed.items()}
        return list(self._their_session().run(names, on_host, options))

    def get_inputs(self) -> list[session.NodeArg]:
        return list(self._theirs.get_inputs()) if self._is_all_theirs else super().get_inputs()

    def get_outputs(self) -> list[session.NodeArg]:
        return list(self._theirs.get_outputs()) if self._is_all_theirs else super().get_outputs()

    def get_modelmeta(self) -> Any:
        return self._theirs.get_modelmeta() if self._is_all_theirs else super().get_modelmeta()

    def _warn(self, what: str, refusal: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"Sureshot refuses the model, so {what} in ONNX Runtime: {refusal}", stacklevel=4)

    @contextmanager
    def _in_their_words(self) -> Iterator[None]:
        """Callers catch the installed ONNX Runtime's classes."""
        try:
            yield
        except Error as error:
            if self.installed is None or type(error) not in errors.ALL.values():
                raise
            raise self.installed.exceptions[type(error).__name__](*error.args) from None


def take_over(module: ModuleType) -> None:
    """Puts Sureshot's sessions into an `onnxruntime` that has been imported, and leaves all else."""
    if module.InferenceSession is InferenceSession:
        return
    installed = InferenceSession.installed = Installed(module)
    for each in (InferenceSession, IOBinding, OrtValue, get_available_providers, get_device):
        setattr(module, each.__name__, each)
    vars(module)["set_seed"] = installed.set_seed
