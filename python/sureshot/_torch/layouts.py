"""Where a traced tensor lies in its storage. ONNX knows only a tensor's elements."""

import math
import operator
from typing import Any, NamedTuple

import torch

from sureshot._error import Error
from sureshot._torch.symbols import Values, evaluate, hint_of


class Layout(NamedTuple):
    offset: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]

    @staticmethod
    def of(tensor: Any) -> "Layout":
        return Layout(tensor.storage_offset(), tuple(tensor.shape), tensor.stride())

    def numbers(self) -> tuple[Any, ...]:
        return self.offset, *self.shape, *self.strides

    def at(self, values: Values) -> "Layout":
        offset, *numbers = (evaluate(number, values) for number in self.numbers())
        return Layout(offset, tuple(numbers[: len(self.shape)]), tuple(numbers[len(self.shape) :]))

    def order(self) -> list[int]:
        """Its axes, from the outermost in memory."""
        return sorted(range(len(self.shape)), key=lambda axis: -hint_of(self.strides[axis]))

    def is_dense(self, order: list[int]) -> bool:
        """Whether its storage begins with its elements, by these axes, and with no gaps."""
        shape, strides = ([hint_of(each[axis]) for axis in order] for each in (self.shape, self.strides))
        steps = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        return hint_of(self.offset) == 0 and all(
            size == 1 or stride == step for size, stride, step in zip(shape, strides, steps, strict=True)
        )

    def over(self, storage: Any, dtype: Any) -> Any:
        """To autograd it is no view, so it may be written in place."""
        return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *self)

    def storage_with(self, elements: Any, order: list[int]) -> Any:
        """The elements have their axes in that order. They are copied only if the layout has gaps."""
        if elements.shape != tuple(self.shape[axis] for axis in order):
            raise Error(f"PyTorch's exporter has made a result of {list(self.shape)} {list(elements.shape)}")
        if self.is_dense(order) and elements.numel() > 0:
            return elements.untyped_storage()
        last = sum(max(size - 1, 0) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        storage = elements.new_zeros(self.offset + last + 1).untyped_storage()
        self.over(storage, elements.dtype).permute(order).copy_(elements)
        return storage


def base_of(node: Any) -> Any:
    """The node that has made the storage which this one views. It may be an input."""
    while node.op == "call_function" and node.args:
        source = node.args[0].args[0] if node.target is operator.getitem else node.args[0]
        viewed = source.meta.get("val") if isinstance(source, torch.fx.Node) else None
        if not torch.is_tensor(viewed) or not torch._C._is_alias_of(viewed, node.meta["val"]):
            break
        node = source
    return node
