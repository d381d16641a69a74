"""The digests of files. The cache remembers each, so that a large file is read once."""

import hashlib
import json
import os
import time
import weakref

from sureshot._arguments import encode_path, require_file
from sureshot._cache import Cache
from sureshot._error import Error

_BLOCK_BYTES = 1 << 18
#: Some file systems count time in steps of 2 s, and a write within one step would go unnoticed.
_SETTLED_SECONDS = 2
#: A smaller file is hashed sooner than its digest is looked up.
_LEAST_REMEMBERED_BYTES = 1 << 18


class HeldFile:
    """It stays the same file, whatever becomes of its name."""

    def __init__(self, path: str) -> None:
        require_file(path)
        try:
            with open(encode_path(path), "rb") as file:
                self.descriptor = os.dup(file.fileno())
        except OSError as error:
            raise Error(f"{path}: cannot read: {error.strerror}") from None
        weakref.finalize(self, os.close, self.descriptor)

    def digest(self, cache: Cache) -> str:
        status = os.fstat(self.descriptor)
        is_fresh = time.time() - max(status.st_ctime, status.st_mtime) < _SETTLED_SECONDS
        if is_fresh or status.st_size < _LEAST_REMEMBERED_BYTES:
            return self._hash()
        identity = [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        return str(cache.json(identity, lambda: json.dumps(self._hash())))

    def _hash(self) -> str:
        """It leaves the descriptor's position alone, which threads and forked processes share."""
        digest, done = hashlib.sha256(), 0
        while block := os.pread(self.descriptor, _BLOCK_BYTES, done):
            digest.update(block)
            done += len(block)
        return digest.hexdigest()
