"""AOTAutograd builds in how a written argument overlaps the others, and no guard of Dynamo's checks that."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from typing import Any

import torch
from torch._C._dynamo.guards import compute_overlapping_tensors

from sureshot._error import Error


def guard_overlaps(
    compiled: Callable[..., Any], examples: Sequence[Any], written: Set[int]
) -> Callable[..., Any]:
    """Refuses a call in which the arguments at those positions overlap others, unless as in the examples."""
    traced = _overlaps(examples, written)

    def guarded(*arguments: Any) -> Any:
        if _overlaps(arguments, written) != traced:
            raise Error(
                "a tensor that is changed in place shares memory with other arguments, and not as it did "
                "when the function was compiled; pass a clone, or call torch.compiler.reset()"
            )
        return compiled(*arguments)

    return guarded


def _overlaps(arguments: Sequence[Any], written: Set[int]) -> list[dict[int, int]]:
    """For each storage in which a write may reach another argument: its arguments' positions and offsets."""
    by_storage: defaultdict[int, dict[int, Any]] = defaultdict(dict)
    for i, each in enumerate(arguments):
        if torch.is_tensor(each):
            by_storage[each.untyped_storage()._cdata][i] = each
    return [
        {i: tensor.storage_offset() for i, tensor in group.items()}
        for group in by_storage.values()
        if not written.isdisjoint(group) and compute_overlapping_tensors([*group.values()], symbolic=False)
    ]
