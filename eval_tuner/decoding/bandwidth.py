"""How fast memory can be read. NumPy's loops reach a quarter less than one that prefetches."""

import ctypes
import functools
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eval_tuner.timing.latency import seconds_of

#: Far more than any cache, and no power of two, so that the streams do not fall into the same sets.
SIZE = 1_000_000_000
STREAMS = (1, 2, 3, 4)
PASSES = 2


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), Path(folder) / "bandwidth.so"
        subprocess.run(["cc", "-O2", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


def bytes_per_second(threads: int) -> float:
    """The best pass, with the best number of streams for each thread."""
    parts, library = np.array_split(np.ones(SIZE, np.uint8), threads), _library()

    def read(part: NDArray[np.uint8], streams: int) -> None:
        library.read_all(ctypes.c_void_p(part.ctypes.data), *map(ctypes.c_size_t, (part.size, streams)))

    with ThreadPoolExecutor(threads) as pool:

        def read_all(streams: int) -> None:
            list(pool.map(read, parts, [streams] * threads))

        return SIZE / min(seconds_of(functools.partial(read_all, streams)) for streams in STREAMS * PASSES)
