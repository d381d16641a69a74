"""Finds the node at which two engines begin to differ."""

from collections.abc import Callable, Iterable

import onnx


def first_difference(graph: onnx.GraphProto, wrong: str, differs: Callable[[str], bool]) -> str:
    """A tensor that differs while its node's inputs do not.

    Each is compiled as the only output, since showing all at once would undo the fusion that may be at fault.
    Bisection passes over what comes before a right tensor, and the walk at the end makes sure.
    """
    reads = {name: list(_reads_of(node)) for node in graph.node for name in node.output if name}

    def ancestors(name: str) -> set[str]:
        found: set[str] = set()
        pending = [name]
        while pending:
            new = {each for each in reads.get(pending.pop(), ()) if each in reads} - found
            found |= new
            pending += new
        return found

    before = ancestors(wrong)
    suspects = [name for name in reads if name in before]
    while suspects:
        middle = suspects[len(suspects) // 2]
        before = ancestors(middle)
        if differs(middle):
            wrong, suspects = middle, [name for name in suspects if name in before]
        else:
            suspects = [name for name in suspects if name != middle and name not in before]
    while earlier := next((name for name in reads.get(wrong, ()) if name in reads and differs(name)), ""):
        wrong = earlier
    return wrong


def _reads_of(node: onnx.NodeProto) -> Iterable[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads_of(inner)
