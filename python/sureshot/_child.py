"""The compiler, in a process of its own for each call; cli/assist.cpp is the other side.

So its libraries and its heap are never in the caller's memory, and a failure in it cannot end the caller.
"""

import io
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sureshot._command import command
from sureshot._error import Error
from sureshot._forks import no_fork

_COUNT = struct.Struct("Q")
_FAILURES = {b"refusal": Error, b"memory": MemoryError, b"bug": RuntimeError}

_Message = Sequence[bytes | memoryview]
#: From a kernel, its target and some schedules, all in JSON, to their scores or else to schedules.
Picker = Callable[[str, str, list[str]], tuple[list[float], list[str]]]


class ModelSource(NamedTuple):
    """A model, and the data that comes with it, as in toolchain/api/toolchain.h."""

    path: bytes  # or else a name for messages
    serialized: bytes | int | None  # or the descriptor of an open file that has those bytes
    has_file: bool
    offers: dict[str, NDArray[Any]]


def compile(model: ModelSource, options: str, destination: bytes | int, picker: Picker | None) -> list[str]:
    """Writes the artifact to a path or an open file, and names the inputs whose values it has built in."""
    request = [b"compile", options.encode(), _path_to(destination), b"%d" % (picker is not None)]
    specialized = _call([request, _fields_of(model)], [model.serialized, destination], picker)
    return [name.decode(errors="surrogateescape") for name in specialized]


def outline(model: ModelSource) -> str:
    """What an ONNX model declares, as JSON."""
    return _call([[b"outline"], _fields_of(model)], [model.serialized])[0].decode()


def check_nvrtc(capability: int | None, with_headers: bool) -> None:
    """Refuses, with what to install, unless some NVRTC compiles code that this machine's driver loads."""
    _call([[b"check_nvrtc", b"%d" % capability if capability else b"", b"%d" % with_headers]])


def _path_to(file: bytes | int) -> bytes:
    return file if isinstance(file, bytes) else b"/proc/self/fd/%d" % file


def _fields_of(model: ModelSource) -> _Message:
    content = model.serialized
    where = b"path" if content is None else b"held" if isinstance(content, int) else b"here"
    fields: list[bytes | memoryview] = [model.path, where, _path_to(b"" if content is None else content)]
    fields.append(b"%d" % model.has_file)
    for name, value in model.offers.items():
        fields += [name.encode(errors="surrogateescape"), value.reshape(-1).view(np.uint8).data]
    return fields


def _call(request: list[_Message], files: Sequence[object] = (), picker: Picker | None = None) -> list[bytes]:
    with _started([each for each in files if isinstance(each, int)]) as (child, channel, replies):
        for message in request:
            _send(channel, message)
        while reply := _receive(replies):
            match reply:
                case [b"done", *results]:
                    return results
                case [b"warning", text]:
                    warnings.warn(text.decode(), stacklevel=6)
                case [b"pick", kernel, target, *schedules] if picker:
                    scores, found = picker(kernel.decode(), target.decode(), [*map(bytes.decode, schedules)])
                    answer = ["schedules", *found] if found else ["scores", *map(repr, scores)]
                    _send(channel, [field.encode() for field in answer])
                case [kind, text]:
                    raise _FAILURES[kind](text.decode())
        if child.wait() == -signal.SIGKILL:
            raise MemoryError("the compiler was killed, most likely for lack of memory")
        raise RuntimeError(f"the compiler ended with status {child.returncode}, and gave no reason")


@contextmanager
def _started(
    descriptors: list[int],
) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket, io.BufferedIOBase]]:
    """It has a group of its own, so that what Ctrl-C means is up to the caller."""
    arguments, environment = [str(command()), "assist"], _environment()
    with no_fork:  # a forked process would keep the child's end open
        ours, its = socket.socketpair()
        with its:
            its.settimeout(None)  # whatever the program's default
            child = subprocess.Popen(
                arguments, stdin=its.fileno(), pass_fds=descriptors, env=environment, process_group=0
            )
    ours.settimeout(None)
    with child, ours, ours.makefile("rb") as replies:
        try:
            yield child, ours, replies
        finally:
            child.kill()


def _environment() -> dict[str, str] | None:
    """The compiler finds an NVRTC that PyTorch has loaded, as it would within this process."""
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes()) if "torch" in sys.modules else ""
    if not (loaded := re.search(r" (/.*)/libnvrtc\.so", maps) if "libnvrtc.so" in maps else None):
        return None
    folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), loaded[1]])
    return os.environ | {"LD_LIBRARY_PATH": ":".join(folders)}


def _send(channel: socket.socket, message: _Message) -> None:
    with suppress(ConnectionError):  # the reply says why, or else the child's status does
        channel.sendall(_COUNT.pack(len(message)), socket.MSG_NOSIGNAL)
        for field in message:
            channel.sendall(_COUNT.pack(len(field)), socket.MSG_NOSIGNAL)
            channel.sendall(field, socket.MSG_NOSIGNAL)


def _receive(replies: io.BufferedIOBase) -> list[bytes]:
    """Empty if the child has ended."""

    def count() -> int:
        return int(_COUNT.unpack(replies.read(_COUNT.size))[0])

    try:
        return [replies.read(count()) for _ in range(count())]
    except (struct.error, ConnectionError):
        return []
