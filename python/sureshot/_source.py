"""An ONNX model that is compiled when it is needed, through the cache."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sureshot import _child, _native
from sureshot._arguments import Dims, Shapes, StrPath, encode_path
from sureshot._cache import Cache, artifact_key
from sureshot._compile import build, write_artifact
from sureshot._digests import HeldFile
from sureshot._error import Error
from sureshot._model import Model, load
from sureshot._options import Options, built_in_by, options_of, with_shapes


@dataclass(frozen=True)
class Settings:
    """How models are compiled and kept, and how they run."""

    options: Options
    cache: Cache
    threads: int = 0
    max_concurrency: int = 0

    def path_of(self, digests: Sequence[str], options: Options) -> Path:
        return self.cache.path_of(artifact_key(digests, options), ".sshot")

    def load(self, path: Path, verify: bool) -> Model:
        return load(path, self.threads or None, verify=verify, max_concurrency=self.max_concurrency or None)

    def cached(self, digests: Sequence[str], options: Options) -> Model | None:
        """None if it is missing, or damaged."""
        with suppress(Error):
            return self.load(self.path_of(digests, options), verify=True)
        return None


class Source:
    """It holds the file open, so its name may go. A change to its contents is refused, never compiled."""

    def __init__(self, model: StrPath | bytes, settings: Settings) -> None:
        self._settings, self._options = settings, settings.options
        self._name = "<bytes>" if isinstance(model, bytes) else os.path.abspath(model)
        self._content = model if isinstance(model, bytes) else HeldFile(self._name)
        digest = self._own_digest()
        self.outline: dict[str, Any] = settings.cache.json(digest, lambda: _child.outline(self._source({})))
        #: Of the model, and of each file of its external data.
        self.digests = [digest, *self._external_digests()]
        self.built_in = built_in_by(self._options)
        self.has_state = bool(self._options.get("state"))

    def compile(self, dims: Dims) -> Model:
        """For a source that has just been opened."""
        return self._through_cache(self._options | options_of(dims=dims), is_fresh=True)

    def compile_exact(self, shapes: Shapes) -> Model:
        return self._through_cache(with_shapes(self._options, shapes), is_fresh=False)

    def specialize(self, shapes: Shapes, values: Mapping[str, NDArray[Any]]) -> tuple[Model, list[str]]:
        """Builds in those of the values that decide a shape, and names them. The result is not cached."""
        self._check_unchanged()
        return self._build(with_shapes(self._options, shapes), values)

    def _through_cache(self, options: Options, is_fresh: bool) -> Model:
        settings = self._settings
        if (model := settings.cached(self.digests, options)) is not None:
            return model
        if not is_fresh:
            self._check_unchanged()

        if settings.cache.is_writable():
            path = settings.path_of(self.digests, options)
            try:
                write_artifact(self._source({}), options, encode_path(path))
                settings.cache.trim()
                return settings.load(path, verify=False)
            except Error as error:
                if path.name not in str(error):  # the model is at fault, and not the cache's disk
                    raise
        return self._build(options, {})[0]

    def _build(self, options: Options, values: Mapping[str, NDArray[Any]]) -> tuple[Model, list[str]]:
        settings = self._settings
        return build(
            self._source(values), options, threads=settings.threads, concurrency=settings.max_concurrency
        )

    def _source(self, values: Mapping[str, NDArray[Any]]) -> _child.ModelSource:
        content = self._content
        serialized = content if isinstance(content, bytes) else content.descriptor
        return _child.ModelSource(
            encode_path(self._name), serialized, serialized is not content, dict(values)
        )

    def _own_digest(self) -> str:
        if isinstance(self._content, bytes):
            return hashlib.sha256(self._content).hexdigest()
        return self._content.digest(self._settings.cache)

    def _external_digests(self) -> list[str]:
        """A file that is missing, or lies outside the model's folder, is left to the compiler to refuse."""
        locations = [] if isinstance(self._content, bytes) else self.outline["external_files"]
        paths = [external_file(self._name, location) for location in locations]
        return [HeldFile(path).digest(self._settings.cache) if path else "" for path in paths]

    def _check_unchanged(self) -> None:
        if [self._own_digest(), *self._external_digests()] != self.digests:
            raise Error(
                f"{self._name}: these inputs need another compile, but the model's files have changed "
                "since they were opened; open them again"
            )


def external_file(model: str, location: str) -> str | None:
    """The path of some of a model's external data, if it is there and the model may read it."""
    path = os.path.join(os.path.dirname(model), os.path.normpath(location))
    is_allowed = os.path.isfile(path) and _native.is_beside_model(encode_path(model), encode_path(location))
    return path if is_allowed else None
