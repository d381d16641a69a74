"""The integers that vary from call to call: sizes, and Python's ints. PyTorch traces both as symbols."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

Values = Mapping[Any, Any]  # by symbol


class _Arithmetic(PythonReferenceAnalysis):
    """With the operations for which PyTorch's own would give a formula, and not a number."""

    int_truediv = staticmethod(operator.truediv)
    trunc_to_int = staticmethod(lambda x, _: math.trunc(x))
    reciprocal = staticmethod(lambda x: 1.0 / x)
    square = staticmethod(lambda x: x * x)


def symbols_in(*numbers: Any) -> set[Any]:
    return {
        each for number in numbers if isinstance(number, SYMBOLIC) for each in number.node.expr.free_symbols
    }


def symbol_of(number: Any) -> Any:
    """None unless the number is a lone symbol."""
    return number.node.expr if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol else None


def evaluate(number: Any, values: Values) -> Any:
    """The values may be ints, or the symbols of another trace."""
    if not isinstance(number, SYMBOLIC):
        return number
    return sympy_interp(_Arithmetic, dict(values), number.node.expr)


def hint_of(number: Any) -> Any:
    """Its value in the call that was traced."""
    return number.node.hint if isinstance(number, SYMBOLIC) else number


class Assumptions:
    """What a trace has assumed of its inputs' sizes, such as that one is at least 2."""

    def __init__(self, traced: Sequence[Any]) -> None:
        sizes = [size for tensor in traced for size in tensor.shape]
        self._fixed = {i: size for i, size in enumerate(sizes) if isinstance(size, int)}
        self._open = [i for i in range(len(sizes)) if i not in self._fixed]
        self._environment = sizes[self._open[0]].node.shape_env if self._open else None
        guards = self._environment and self._environment.produce_guards_expression(
            [sizes[i] for i in self._open]
        )
        self._guards = guards and compile(guards, "<guards>", "eval")

    def hold_for(self, shapes: Sequence[Sequence[int]]) -> bool:
        sizes = [size for shape in shapes for size in shape]
        if min(sizes, default=0) < 0 or any(sizes[i] != size for i, size in self._fixed.items()):
            return False
        if not self._environment or not self._guards:
            return True
        return bool(
            self._environment.evaluate_guards_expression(self._guards, [sizes[i] for i in self._open])
        )
