"""Finds out whether a module's call depends on earlier calls, and leaves the module as it was."""

import types
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sureshot._error import Error
from sureshot._torch.export import CHANGES_STATE
from sureshot._torch.operators import arguments_of

_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType)
_PLAIN = (int, float, str, torch.dtype, torch.device, torch.Size)

_Entry = tuple[dict[Any, Any], Any]  # an attribute or an item: the dict that holds it, and its key


class Snapshot:
    """The attributes, containers and tensors that an object leads to. A `with` block puts them back.

    A tensor's elements are not copied: `_ReadOnly` keeps them from being written.
    """

    def __init__(self, root: object) -> None:
        #: Each with its contents, and the nearest entry that leads to it.
        self._holders: list[tuple[Any, Any, _Entry]] = []
        pending: list[tuple[Any, _Entry]] = [(root, ({}, None))]
        seen = set()
        while pending:
            value, entry = pending.pop()
            if id(value) in seen or isinstance(value, _CODE):
                continue
            seen.add(id(value))
            if isinstance(value, torch.Tensor):
                self._holders.append((value, value.detach(), entry))
                continue
            if isinstance(value, dict):
                self._holders.append((value, dict(value), entry))
                pending += [(item, (value, key)) for key, item in value.items()]
            elif isinstance(value, list | deque | set | tuple):
                self._holders.append((value, list(value), entry))
                pending += [(item, entry) for item in value]
            if hasattr(value, "__dict__"):
                pending.append((vars(value), entry))

    def __enter__(self) -> "Snapshot":
        return self

    def __exit__(self, *_: object) -> None:
        for holder, old, entry in self._holders:
            if not _changes_in(holder, old, entry):
                continue
            if isinstance(holder, torch.Tensor):
                holder.data = old
            else:
                holder.clear()
                (holder.update if isinstance(holder, dict | set) else holder.extend)(old)

    def changes(self) -> list[_Entry]:
        return [entry for held in self._holders for entry in _changes_in(*held)]


def _changes_in(holder: Any, old: Any, entry: _Entry) -> list[_Entry]:
    if isinstance(holder, dict):
        kept = {key for key in old if key in holder and _is_same(holder[key], old[key])}
        return [(holder, key) for key in holder.keys() | old.keys() if key not in kept]
    if isinstance(holder, torch.Tensor):
        is_same = _storage_of(holder) == _storage_of(old) and holder.shape == old.shape
    else:
        is_same = len(holder) == len(old) and all(map(_is_same, holder, old))
    return [] if is_same else [entry]


def _is_same(new: object, old: object) -> bool:
    return new is old or (type(new) is type(old) and isinstance(new, _PLAIN) and new == old)


def _storage_of(tensor: Any) -> int | None:
    return tensor.untyped_storage()._cdata if torch._C._has_storage(tensor) else None


def settle(module: Any, examples: Sequence[Any]) -> None:
    """Calls the module, so that it has made the tables that it keeps. Refuses one that has a state.

    A module may keep what later calls do not read, such as its last attention weights or a count of calls.
    """

    def call(inputs: Sequence[Any]) -> Any:
        with torch.random.fork_rng(devices=[]), _ReadOnly():
            return module(*inputs)

    with torch.no_grad():
        with Snapshot(module):
            expected = call(examples)

        # What the first call has set must not depend on its inputs, nor may any call's result on the last.
        with Snapshot(module):
            with suppress(RuntimeError, ValueError, IndexError, AssertionError):  # it need not take them
                call([each + 1 if each.is_floating_point() else (each == 0).to(each) for each in examples])
            if not _are_equal(call(examples), expected):
                raise Error(CHANGES_STATE)

        # What goes on changing could show only after many calls, so it must not be read at all.
        call(examples)
        with Snapshot(module) as settled:
            call(examples)
            changes = settled.changes()
            for holder, key in changes:
                holder[key] = _WriteOnly()
            try:
                is_pure = _are_equal(call(examples), expected)
            except Exception:
                is_pure = False
        if not is_pure:
            names = ", ".join(sorted({str(key) for _, key in changes}))
            raise Error(f"{CHANGES_STATE} (each call changes {names})")


def _are_equal(results: Sequence[Any], expected: Sequence[Any]) -> bool:
    """A GPU's sums may differ from call to call."""
    return len(results) == len(expected) and all(
        a.shape == b.shape
        and torch.allclose(a, b, rtol=1e-5 * a.is_cuda, atol=1e-6 * a.is_cuda, equal_nan=True)
        for a, b in zip(results, expected, strict=True)
    )


class _WriteOnly:
    """Stands in for a count or a log. It can be added to, and any other use of it raises."""

    def __add__(self, _: object) -> "_WriteOnly":
        return self

    append = __add__

    def __eq__(self, _: object) -> bool:
        raise TypeError("the state is read")

    def __bool__(self) -> bool:
        raise TypeError("the state is read")


class _ReadOnly(TorchDispatchMode):
    """Refuses a write to a tensor that is older than the call, before it happens."""

    def __init__(self) -> None:
        super().__init__()
        self._fresh: set[int | None] = set()

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        named = arguments_of(operator, args, kwargs)
        schema = torch._C._SchemaInfo(operator._schema)
        # A batch norm writes its statistics only if it is training.
        schema.add_argument_values({name: value for name, value in named.items() if isinstance(value, bool)})
        if not self._fresh.issuperset(
            _storages_in([named[name] for name in named if schema.is_mutable(name)])
        ):
            raise Error(CHANGES_STATE)
        result = operator(*args, **kwargs)
        is_literal = operator is torch.ops.aten.lift_fresh.default  # how torch.tensor's result first shows
        self._fresh |= set(_storages_in(result)) - set(() if is_literal else _storages_in(named))
        return result


def _storages_in(values: Any) -> Iterator[int | None]:
    return (_storage_of(each) for each in tree_leaves(values) if isinstance(each, torch.Tensor))
