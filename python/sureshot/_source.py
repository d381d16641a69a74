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
from sureshot._arguments import StrPath, require_file
from sureshot._cache import Cache
from sureshot._compile import build, request_of, write_artifact
from sureshot._error import Error
from sureshot._gate import compiling
from sureshot._model import Model, encode_path, load

Ranges = dict[str, list[tuple[int, int]]]  # of each input's axes


@dataclass(frozen=True)
class Settings:
    target: str = "host"
    threads: int = 0
    optimize: str = "speed"
    precision: str = "fp32"
    max_concurrency: int = 0


class Source:
    """It holds the file open, so its name may go. A change to its contents is refused, never compiled."""

    def __init__(self, model: StrPath | bytes, settings: Settings, cache: Cache) -> None:
        self._settings, self._cache = settings, cache
        self._has_file = not isinstance(model, bytes)
        self._name = "<bytes>" if isinstance(model, bytes) else os.path.abspath(model)
        self._bytes = model if isinstance(model, bytes) else _map(self._name)
        digest = hashlib.sha256(self._bytes).hexdigest()
        self.outline: dict[str, Any] = cache.json(digest, self._read_outline)
        self._digests = [digest, *self._external_digests()]
        self._is_fresh = True

    def compile(self, ranges: Ranges) -> Model:
        settings = self._settings
        target = _native.describe_target(encode_path(settings.target))
        path = self._cache.path_of(
            [self._digests, target, ranges, settings.optimize, settings.precision], ".sshot"
        )
        is_fresh, self._is_fresh = self._is_fresh, False
        with suppress(Error):  # it is missing, or damaged
            return self._load(path, verify=True)
        if not is_fresh:
            self._check_unchanged()

        request = self._request(ranges)
        if self._cache.is_writable():
            with suppress(Error):  # if the model is at fault, and not the disk, the next compile says so
                write_artifact(request, self._bytes, encode_path(path))
                self._cache.trim()
                return self._load(path, verify=False)
        return build(request, self._bytes, threads=settings.threads, concurrency=settings.max_concurrency)[0]

    def specialize(self, ranges: Ranges, values: Mapping[str, NDArray[Any]]) -> tuple[Model, list[str]]:
        """Builds in those of the values that decide a shape, and names them. The result is not cached."""
        self._check_unchanged()
        request = self._request(ranges)
        for name, value in values.items():
            request.set_value(name, value)
        settings = self._settings
        return build(request, self._bytes, threads=settings.threads, concurrency=settings.max_concurrency)

    def _load(self, path: Path, verify: bool) -> Model:
        settings = self._settings
        return load(
            path, settings.threads or None, verify=verify, max_concurrency=settings.max_concurrency or None
        )

    def _request(self, ranges: Ranges | None = None) -> _native.CompileRequest:
        settings = self._settings
        request = request_of(
            settings.target, ranges, optimize=settings.optimize, precision=settings.precision
        )
        request.model_path, request.has_file = encode_path(self._name), self._has_file
        return request

    def _external_digests(self) -> list[str]:
        """A file that is missing, or lies outside the model's folder, is left to the compiler to refuse."""
        locations = self.outline["external_files"] if self._has_file else []
        paths = [external_file(self._name, location) for location in locations]
        return [hashlib.sha256(_map(path)).hexdigest() if path else "" for path in paths]

    def _read_outline(self) -> str:
        with compiling():
            return _native.outline(self._request(), self._bytes)

    def _check_unchanged(self) -> None:
        is_whole = isinstance(self._bytes, bytes) or self._bytes.size() == len(self._bytes)
        if (
            not is_whole
            or [hashlib.sha256(self._bytes).hexdigest(), *self._external_digests()] != self._digests
        ):
            raise Error(
                f"{self._name}: these inputs need another compile, but the model's files have changed "
                "since they were opened; open them again, or give dims= that cover all inputs"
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
