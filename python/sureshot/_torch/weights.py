"""Which of a graph's weights are built in, and whether they still hold what was built."""

import weakref
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import torch

from sureshot import _native
from sureshot._tensors import prepare_input

#: By storage, then by the tensor's place in it. They hold for as long as the storage is copy-on-write.
_digests: weakref.WeakKeyDictionary[Any, dict[object, bytes]] = weakref.WeakKeyDictionary()


def is_weight(argument: Any) -> bool:
    """Dynamo passes a module's parameters and buffers as arguments, and marks the buffers."""
    return isinstance(argument, torch.nn.Parameter) or hasattr(argument, "_dynamo_static_input_type")


def digest_of(tensor: Any) -> bytes:
    """Of its elements, which are read again only if they may have been written.

    A tensor's version misses writes through `.data`, and one made under `inference_mode` has none. But any
    write ends a storage's being copy-on-write, and with no other owner that copies nothing. Memory that
    PyTorch shares, with NumPy, a mapped file or another process, can be written behind its back.
    """
    storage = tensor.untyped_storage()
    place = tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
    known = _digests.get(storage, {}) if torch._C._is_cow_tensor(tensor) else {}
    if place in known:
        return known[place]
    digest = _native.digest(prepare_input("a weight", tensor.detach().cpu())[2])
    if storage.resizable():  # which it ceases to be when NumPy borrows it
        with suppress(RuntimeError):
            torch._lazy_clone(tensor.detach())
    _digests[storage] = known | {place: digest}
    return digest


class BuiltIn:
    """The weights that went into one compile, by their position among the arguments."""

    def __init__(self, weights: Mapping[int, Any]) -> None:
        self.digests = {i: digest_of(weight) for i, weight in weights.items()}
        self._sources = {i: weakref.ref(weight) for i, weight in weights.items()}

    def outdated(self) -> set[int]:
        """Those that have changed since, or are gone."""
        sources = {i: source() for i, source in self._sources.items()}
        return {i for i, each in sources.items() if each is None or digest_of(each) != self.digests[i]}


class Steady:
    """The positions of the weights that are worth building in. One that keeps changing becomes an input."""

    def __init__(self, weights: Mapping[int, Any]) -> None:
        self.positions = list(weights)
        self.buffers = {i for i, weight in weights.items() if not isinstance(weight, torch.nn.Parameter)}
        self._changes: Counter[int] = Counter()

    def note_changes(self, changed: Iterable[int]) -> None:
        """A parameter may change once, as when a checkpoint is loaded. A buffer that changes is a state."""
        self._changes.update(changed)
        self.positions = [i for i in self.positions if self._changes[i] < (1 if i in self.buffers else 2)]
