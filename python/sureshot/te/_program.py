"""Tensors as the compiler reads them; src/frontend/expressions is the other side."""

import json
from collections.abc import Sequence
from typing import Any

from sureshot._error import Error
from sureshot.te._expr import post_order
from sureshot.te._tensor import Computed, Constant, Tensor

Tensors = Tensor | Sequence[Tensor]


class Program:
    """It passes for a `ModelProto`."""

    def __init__(self, inputs: Tensors, outputs: Tensors) -> None:
        inputs, outputs = ([each] if isinstance(each, Tensor) else list(each) for each in (inputs, outputs))
        if not outputs or not all(isinstance(each, Tensor) for each in outputs):
            raise Error("the outputs must be one or more tensors")
        if any(type(each) is not Tensor for each in inputs) or len(set(inputs)) < len(inputs):
            raise Error("the inputs must be from te.placeholder, each once")
        self._numbers: dict[Tensor, int] = {}
        self._entries: list[dict[str, Any]] = []
        self._data = [b"\n"]
        for tensor, name in zip(inputs, _distinct_names(inputs), strict=True):
            self._add(tensor, name)
        for tensor in outputs:
            self._add_with_operands(tensor)
        self._outputs = list(zip(_distinct_names(outputs), map(self._numbers.get, outputs), strict=True))

    def SerializeToString(self) -> bytes:
        text = json.dumps({"sureshot.te": {"tensors": self._entries, "outputs": self._outputs}})
        return b"".join([text.encode(), *self._data])

    def _add_with_operands(self, output: Tensor) -> None:
        """A reduction has no name, and takes its reader's."""
        stack = [(output, output.name)]
        while stack:
            tensor, name = stack[-1]
            if tensor not in self._numbers and type(tensor) is Tensor:
                raise Error(f'the placeholder "{name}" is used, and is not among the inputs')
            nodes = post_order(tensor.body) if isinstance(tensor, Computed) else ()
            missing = [
                node._payload for node in nodes if node._op == "load" and node._payload not in self._numbers
            ]
            stack += [(each, each.name or name) for each in missing]
            if not missing:
                self._add(*stack.pop())

    def _add(self, tensor: Tensor, name: str) -> None:
        if tensor in self._numbers:
            return
        entry: dict[str, Any] = {"name": name, "dtype": tensor.dtype, "shape": tensor.shape}
        if isinstance(tensor, Constant):
            entry |= {"offset": sum(map(len, self._data)), "bytes": tensor.array.nbytes}
            self._data.append(tensor.array.tobytes())
        elif isinstance(tensor, Computed):
            reduced = [axis._extent for axis in tensor.reduced]
            entry |= {"reducer": tensor.reducer, "reduced": reduced, "body": self._body_of(tensor)}
        self._numbers[tensor] = len(self._entries)
        self._entries.append(entry)

    def _body_of(self, tensor: Computed) -> list[list[object]]:
        """In the format of tuning records, where every variable starts at 0."""
        variables = {id(axis): i for i, axis in enumerate([*tensor.axes, *tensor.reduced])}
        rows: list[list[object]] = []
        positions: dict[int, int] = {}
        for node in post_order(tensor.body):
            args = [positions[id(arg)] for arg in node._args]
            if node._op == "var":
                start = node._axes[id(node)]._start
                rows += [["var", "int64", variables[id(node)]], ["const", "int64", start]]
                rows.append(["add", "int64", len(rows) - 2, len(rows) - 1])
            elif node._op == "load":
                rows.append(["load", node.dtype, self._numbers[node._payload], *args])
            else:
                rows.append([node._op, node.dtype, *(args or [node._payload])])
            positions[id(node)] = len(rows) - 1
        return rows


def _distinct_names(tensors: Sequence[Tensor]) -> list[str]:
    """A name that comes again gets _1, _2 and so on."""
    names: list[str] = []
    for tensor in tensors:
        candidates = [tensor.name, *(f"{tensor.name}_{i + 1}" for i in range(len(names)))]
        names.append(next(name for name in candidates if name not in names))
    return names
