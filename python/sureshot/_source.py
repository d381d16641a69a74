"""An ONNX model that is compiled when it is needed, through the cache."""

import hashlib
import mmap
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sureshot import _native
from sureshot._arguments import Dims, Shapes, StrPath, encode_path, require_file
from sureshot._cache import Cache, artifact_key
from sureshot._compile import ModelSource, build, write_artifact
from sureshot._error import Error
from sureshot._gate import compiling
from sureshot._model import Model, load
from sureshot._options import Options, built_in_by, options_of, with_shapes


@dataclass(frozen=True)
class Loading:
    """How the compiled models run. It has no bearing on their artifacts."""

    threads: int = 0
    max_concurrency: int = 0


class Source:
    """It holds the file open, so its name may go. A change to its contents is refused, never compiled."""

    def __init__(self, model: StrPath | bytes, options: Options, loading: Loading, cache: Cache) -> None:
        self._options, self._loading, self._cache = options, loading, cache
        self._has_file = not isinstance(model, bytes)
        self._name = "<bytes>" if isinstance(model, bytes) else os.path.abspath(model)
        self._bytes = model if isinstance(model, bytes) else _map(self._name)
        digest = hashlib.sha256(self._bytes).hexdigest()
        self.outline: dict[str, Any] = cache.json(digest, self._read_outline)
        self._digests = [digest, *self._external_digests()]
        self.built_in = built_in_by(options)
        self.has_state = bool(options.get("state"))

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
        path = self._cache.path_of(artifact_key(self._digests, options), ".sshot")
        with suppress(Error):  # it is missing, or damaged
            return self._load(path, verify=True)
        if not is_fresh:
            self._check_unchanged()

        if self._cache.is_writable():
            with suppress(Error):  # if the model is at fault, and not the disk, the next compile says so
                write_artifact(self._source({}), options, encode_path(path))
                self._cache.trim()
                return self._load(path, verify=False)
        return self._build(options, {})[0]

    def _build(self, options: Options, values: Mapping[str, NDArray[Any]]) -> tuple[Model, list[str]]:
        loading = self._loading
        return build(
            self._source(values), options, threads=loading.threads, concurrency=loading.max_concurrency
        )

    def _load(self, path: Path, verify: bool) -> Model:
        loading = self._loading
        return load(
            path, loading.threads or None, verify=verify, max_concurrency=loading.max_concurrency or None
        )

    def _source(self, values: Mapping[str, NDArray[Any]]) -> ModelSource:
        return ModelSource(encode_path(self._name), self._bytes, self._has_file, dict(values))

    def _external_digests(self) -> list[str]:
        """A file that is missing, or lies outside the model's folder, is left to the compiler to refuse."""
        locations = self.outline["external_files"] if self._has_file else []
        paths = [external_file(self._name, location) for location in locations]
        return [hashlib.sha256(_map(path)).hexdigest() if path else "" for path in paths]

    def _read_outline(self) -> str:
        with compiling():
            return _native.outline(self._source({}))

    def _check_unchanged(self) -> None:
        is_whole = isinstance(self._bytes, bytes) or self._bytes.size() == len(self._bytes)
        if (
            not is_whole
            or [hashlib.sha256(self._bytes).hexdigest(), *self._external_digests()] != self._digests
        ):
            raise Error(
                f"{self._name}: these inputs need another compile, but the model's files have changed "
                "since they were opened; open them again"
            )


def external_file(model: str, location: str) -> str | None:
    """The path of some of a model's external data, if it is there and the model may read it."""
    path = os.path.join(os.path.dirname(model), os.path.normpath(location))
    is_allowed = os.path.isfile(path) and _native.is_beside_model(encode_path(model), encode_path(location))
    return path if is_allowed else None


def _map(path: str) -> mmap.mmap | bytes:
    try:
        require_file(path)
        with open(encode_path(path), "rb") as file:
            is_empty = os.fstat(file.fileno()).st_size == 0
            return b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise Error(f"{path}: cannot read: {error.strerror}") from None
