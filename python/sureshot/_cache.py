"""A folder of compiled models, each named after all that decided it."""

import functools
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sureshot import _native
from sureshot._arguments import StrPath
from sureshot._forks import no_fork
from sureshot._options import Options, target_of

MOST_BYTES = 8 << 30
MOST_FILES = 1024

_OUR_NAMES = re.compile(r"[0-9a-f]{40}\.(sshot|json)")


class Cache:
    """Processes may share one. A folder that cannot be written to is only read."""

    def __init__(self, folder: StrPath | None) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._folder = Path(os.path.abspath(Path(home, "sureshot/artifacts") if folder is None else folder))

    def path_of(self, key: object, suffix: str) -> Path:
        digest = hashlib.sha256(json.dumps([_compiler_identity(), key], sort_keys=True).encode())
        path = self._folder / (digest.hexdigest()[:40] + suffix)
        with suppress(OSError):
            os.utime(path)
        return path

    def is_writable(self) -> bool:
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold native code
        return self._folder.is_dir() and os.access(self._folder, os.W_OK | os.X_OK)

    def json(self, key: object, make: Callable[[], str]) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self.path_of(key, ".json").read_text())
        self.keep_json(key, text := make())
        return json.loads(text)

    def keep_json(self, key: object, text: str) -> None:
        if self.is_writable():
            path = self.path_of(key, ".json")
            with no_fork, suppress(OSError), tempfile.TemporaryDirectory(dir=self._folder) as folder:
                (draft := Path(folder, path.name)).write_text(text)
                draft.replace(path)

    def trim(self) -> None:
        """Removes the least recently used of our own files, but never the latest. Loaded models go on."""
        files = []
        for path in self._folder.glob("*"):
            with suppress(OSError):  # another process may be trimming too
                if _OUR_NAMES.fullmatch(path.name):
                    files.append((path.stat().st_mtime_ns, path.stat().st_size, path))
        total = 0
        for count, (_, size, path) in enumerate(sorted(files, reverse=True)):
            total += size
            if count > 0 and (total > MOST_BYTES or count >= MOST_FILES):
                with suppress(OSError):
                    path.unlink()


def artifact_key(digests: Sequence[str], options: Options) -> object:
    """All that decides an artifact but the compiler's build, which `Cache.path_of` adds to every key.

    The options are as the compiler reads them, with every field, so none can be left out.
    """
    whole = json.loads(_native.complete_options(json.dumps(options)))
    return [digests, whole, _native.describe_target(target_of(whole))]


@functools.cache
def _compiler_identity() -> str:
    """Builds of one version differ in their build ID, which lies in the library's first page."""
    with suppress(OSError), open(_native.compiler_library(), "rb") as library:
        start = hashlib.sha256(library.read(4096)).hexdigest()
        return f"{_native.version} {os.fstat(library.fileno()).st_size} {start}"
    return _native.version
