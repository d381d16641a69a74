"""Writes to a part of an argument, such as a token's keys to a cache.

AOTAutograd makes each a new tensor, and copies the whole of the last one back. Here the model gives only what
is written, and PyTorch writes that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

aten = torch.ops.aten

#: The operators that give their first argument with some elements changed, and their in-place forms.
_INDEXED = {
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_put.default: aten.index_put_.default,
    aten.scatter.src: aten.scatter_.src,
}
#: Those that put their second argument into a view of their first, and the operators that make that view.
_VIEWS = {aten.slice_scatter.default: aten.slice.Tensor, aten.select_scatter.default: aten.select.int}


class _Call(NamedTuple):
    """Without the tensor that it acts on."""

    operator: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


#: Views, each of the one before, and then an operator that works in place.
Write = tuple[_Call, ...]


def writes_between(old: Any, new: Any) -> list[Write] | None:
    """What turns one node's tensor into the other's. None if the new one is computed whole."""
    return _writes_to(new, lambda node: node is old)


def _writes_to(node: Any, is_old: Callable[[Any], bool]) -> list[Write] | None:
    writes: list[Write] = []
    while not is_old(node):
        if node.target in _INDEXED:
            writes.insert(0, (_Call(_INDEXED[node.target], node.args[1:], node.kwargs),))
        elif node.target in _VIEWS:
            writes[:0] = _writes_through_view(node)
        else:
            return None
        node = node.args[0]
    return writes


def _writes_through_view(node: Any) -> list[Write]:
    whole, part, *place = node.args
    view = _Call(_VIEWS[node.target], tuple(place), node.kwargs)

    def is_view(each: Any) -> bool:
        return bool((each.target, each.args, each.kwargs) == (view.operator, (whole, *place), view.kwargs))

    inner = _writes_to(part, is_view)
    if inner is None:
        source = part.args[1] if part.target is aten.copy.default else part
        inner = [(_Call(aten.copy_.default, (source,), {}),)]
    return [(view, *write) for write in inner]


def operands_of(writes: list[Write]) -> list[Any]:
    """The nodes whose values they need."""
    nodes: list[Any] = []
    torch.fx.map_arg([(call.args, call.kwargs) for write in writes for call in write], nodes.append)
    return nodes


def apply(writes: list[Write], tensor: Any, value_of: Callable[[Any], Any]) -> None:
    for write in writes:
        target = tensor
        for call in write:
            args, kwargs = torch.fx.map_arg((call.args, call.kwargs), value_of)
            target = call.operator(target, *args, **kwargs)
