"""Divides a graph of AOTAutograd's between a compiled model and Python.

The graph changes nothing: new values of its inputs are among its results, and AOTAutograd copies them back.
Where only a part is new, Python writes that part instead, and the result is the input itself.
The model computes the tensors that own a storage. Python works out the numbers that follow from the
arguments, and lays each result over its base's storage, so strides and aliases are eager's.
"""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd import descriptors

from sureshot._torch.layouts import Layout, base_of
from sureshot._torch.symbols import SYMBOLIC, Values, evaluate, symbol_of, symbols_in
from sureshot._torch.writes import Write, apply, operands_of, writes_between

aten = torch.ops.aten

#: From this argument on, an operator's numbers are elements and decide no shape, as a pointwise one's are.
_FILLS = {aten.scalar_tensor: 0, aten.full: 1, aten.full_like: 1, aten.fill: 1, aten.masked_fill: 2}
_STRIDED = (aten.as_strided.default, aten.as_strided_scatter.default)
_REMEMBERED_SIZES = 256  # working out the results' layouts takes longer than a small model's run


class Graph:
    def __init__(self, module: Any, is_inference: bool) -> None:
        self.module = module
        self.arguments = module.graph.find_nodes(op="placeholder")
        output = module.graph.output_node()
        roles = output.meta["desc"]
        #: Each argument's position among Dynamo's. AOTAutograd may drop arguments, and make its own.
        self.origins = {
            i: node.meta["desc"].idx
            for i, node in enumerate(self.arguments)
            if isinstance(node.meta.get("desc"), descriptors.PlainAOTInput)
        }
        changed = [
            role.mutated_input for role in roles if isinstance(role, descriptors.InputMutationAOTOutput)
        ]
        self.changed = {i for i, node in enumerate(self.arguments) if node.meta.get("desc") in changed}
        count = sum(not type(role).__name__.startswith("SavedForBackwards") for role in roles)
        self._results, self._saved = list(output.args[0][:count]), output.args[0][count:]

        #: Where each symbol's value is: the argument, and its axis if it is a tensor.
        self._places: dict[Any, tuple[int, int | None]] = {}
        for i, node in enumerate(self.arguments):
            traced = node.meta["val"]
            for axis, number in enumerate(traced.shape) if torch.is_tensor(traced) else [(None, traced)]:
                if (symbol := symbol_of(number)) is not None:
                    self._places.setdefault(symbol, (i, axis))

        #: By the argument. Autograd would need the whole of its new value.
        self._writes = self._take_writes(roles) if is_inference else {}
        operands = dict.fromkeys(node for writes in self._writes.values() for node in operands_of(writes))
        self._operands = {node: self._copy_of(node) for node in operands}
        nodes = [
            each
            for each in (*self._results, *self._operands.values())
            if isinstance(each, torch.fx.Node) and not self._is_number(each)
        ]
        self._bases = {node: base_of(node) if self._has_layout(node) else node for node in nodes}
        #: The model's outputs, and the order that each has its axes in.
        self.outputs = {
            base: Layout.of(base.meta["val"]).order() if self._has_layout(base) else None
            for base in self._bases.values()
            if base.op != "placeholder"
        }
        self._find_steps()
        self.refusal = self._find_refusal()
        self._layouts_at = functools.lru_cache(_REMEMBERED_SIZES)(self._work_out_layouts)

    def _take_writes(self, roles: Sequence[Any]) -> dict[int, list[Write]]:
        """Puts arguments in the place of their new values, where writes to parts of them give those."""
        effects = torch._guards.TracingContext.get().fw_metadata.input_info
        changed = {self.arguments[i].meta["desc"]: i for i in self.changed}
        taken = {}
        for position, role in enumerate(roles):
            if isinstance(role, descriptors.InputMutationAOTOutput):
                i = changed[role.mutated_input]
                writes = writes_between(self.arguments[i], self._results[position])
                if writes and not effects[i].mutates_metadata:
                    taken[i], self._results[position] = writes, self.arguments[i]
        return taken

    def _copy_of(self, operand: Any) -> Any:
        """A write's operand may view a whole cache, or one that an earlier write changes. Not so its copy."""
        traced = operand.meta["val"]
        if not torch.is_tensor(traced):
            return operand
        with self.module.graph.inserting_before(self.module.graph.output_node()):
            copy = self.module.graph.call_function(aten.clone.default, (operand,))
        copy.meta["val"] = traced.new_empty(traced.shape)
        return copy

    def _is_number(self, node: Any) -> bool:
        """Whether it is one that follows from the arguments, whatever their elements."""
        traced = node.meta.get("val")
        return isinstance(traced, (*SYMBOLIC, int, float)) and symbols_in(traced) <= self._places.keys()

    def written_among(self, count: int) -> set[int]:
        """Those of Dynamo's arguments that may be changed. AOTAutograd merges some that overlap into one."""
        plain = {self.origins[i] for i in self.changed if i in self.origins}
        merged = set(range(count)) - set(self.origins.values())
        return plain if self.changed <= self.origins.keys() else plain | merged

    def values_in(self, arguments: Sequence[Any]) -> Values:
        return {
            symbol: arguments[i] if axis is None else arguments[i].shape[axis]
            for symbol, (i, axis) in self._places.items()
        }

    def results(self, arguments: Sequence[Any], values: Values, outputs: Sequence[Any]) -> list[Any]:
        """The graph's, from the model's. This writes to the arguments."""
        layouts = self._layouts_at(tuple(values.values()))
        made = {self.arguments[i]: arguments[i] for i in self._writes}  # so AOTAutograd has nothing to copy
        storages = {}
        for (node, order), output in zip(self.outputs.items(), outputs, strict=True):
            traced = node.meta["val"]
            if not torch.is_tensor(traced):
                made[node] = output.item()
                continue
            output = torch.view_as_complex(output) if traced.is_complex() else output
            output = output.to(traced.device, traced.dtype)
            if order is None:
                made[node] = output
            else:
                storages[node] = layouts[node].storage_with(output, order)
        for node, base in self._bases.items():
            if base in storages:
                made[node] = layouts[node].over(storages[base], node.meta["val"].dtype)
            elif node not in made:
                given = arguments[self.arguments.index(base)]
                offset = layouts[node].offset - layouts[base].offset + given.storage_offset()
                layout = layouts[node]._replace(offset=offset)
                made[node] = layout.over(given.untyped_storage(), node.meta["val"].dtype)

        def result(node: Any) -> Any:
            return made[node] if node in made else evaluate(node.meta["val"], values)

        for i, writes in self._writes.items():
            apply(writes, arguments[i], lambda node: result(self._operands[node]))

        unused = [torch.empty(0) if torch.is_tensor(node.meta["val"]) else 0 for node in self._saved]
        return [*torch.fx.map_arg(self._results, result), *unused]

    def _find_refusal(self) -> str | None:
        for node in self.module.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable:
                return f"{node.target} changes a tensor in a way that a compiled model cannot"
        tensors = [node for node in self._bases if torch.is_tensor(node.meta["val"])]
        viewers = Counter(map(base_of, tensors))
        for node in tensors:
            if not self._has_layout(node) and (
                viewers[base_of(node)] > 1 or base_of(node).op == "placeholder"
            ):
                return "a result shares memory with another tensor, and the data decides its size"
        return None

    def _has_layout(self, node: Any) -> bool:
        """Whether it is a tensor whose sizes, and those of its base, follow from the arguments'."""
        if not torch.is_tensor(node.meta["val"]):
            return False
        numbers = [
            number for each in (node, base_of(node)) for number in Layout.of(each.meta["val"]).numbers()
        ]
        return symbols_in(*numbers) <= self._places.keys()

    def _work_out_layouts(self, numbers: tuple[int, ...]) -> Mapping[Any, Layout]:
        values = dict(zip(self._places, numbers, strict=True))
        nodes = filter(self._has_layout, {*self._bases, *self._bases.values()})
        return {node: Layout.of(node.meta["val"]).at(values) for node in nodes}

    def _find_steps(self) -> None:
        """Finds the nodes that the model needs, and how each Python int reaches it.

        One that is used as an element is a scalar input. One that decides a shape or an index must be a
        dimension, so that one compile serves a range of it: it is the length of an input with no elements.
        """
        needed, uses = set(self.outputs), []
        for node in reversed(self.module.graph.nodes):
            if node in needed:
                uses += [(node, each) for each in node.all_input_nodes if self._is_number(each)]
                needed.update(each for each in node.all_input_nodes if not self._is_number(each))
        self.steps = [node for node in self.module.graph.nodes if node in needed and node.op != "placeholder"]
        self.tensors = [i for i, node in enumerate(self.arguments) if node in needed]

        sizes = {symbol_of(size) for i in self.tensors for size in self.arguments[i].meta["val"].shape}
        uses = [(user, each) for user, each in reversed(uses) if not symbols_in(each.meta["val"]) <= sizes]
        self.scalars = list(dict.fromkeys(each for user, each in uses if takes_as_element(user, each)))
        others = [each.meta["val"] for user, each in uses if not takes_as_element(user, each)]
        for node in self.steps:
            if node.target in _STRIDED:
                others += Layout.of(node.meta["val"]).numbers()
        self.lengths = [symbol for symbol in self._places if symbol in symbols_in(*others) - sizes]
        self.ints = symbols_in(*others, *(node.meta["val"] for node in self.scalars)) - sizes


def takes_as_element(user: Any, number: Any) -> bool:
    if not hasattr(user.target, "tags"):
        return False
    first = 0 if torch.Tag.pointwise in user.target.tags else _FILLS.get(user.target.overloadpacket)
    others: list[Any] = []
    torch.fx.map_arg(user.args[:first], others.append)
    return first is not None and number not in others
