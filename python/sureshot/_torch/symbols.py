"""The integers that vary from call to call: sizes, and Python's ints. PyTorch traces both as symbols."""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv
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


@dataclass(frozen=True)
class Assumptions:
    """What a trace has assumed of its inputs' sizes, such as that one is at least 2."""

    sizes: list[int | None]  # of all inputs, end to end; None where one is open
    guards: str | None  # an expression of the open ones

    @staticmethod
    def of(traced: Sequence[Any]) -> "Assumptions":
        sizes = [size for tensor in traced for size in tensor.shape]
        symbolic = [size for size in sizes if not isinstance(size, int)]
        guards = symbolic[0].node.shape_env.produce_guards_expression(symbolic) if symbolic else None
        return Assumptions([size if isinstance(size, int) else None for size in sizes], guards)

    @functools.cached_property
    def _guards_hold(self) -> Callable[[list[int]], bool]:
        code = compile(self.guards or "True", "<guards>", "eval")
        return functools.partial(ShapeEnv().evaluate_guards_expression, code)

    def hold_for(self, shapes: Sequence[Sequence[int]]) -> bool:
        pairs = list(zip((size for shape in shapes for size in shape), self.sizes, strict=True))
        if any(size < 0 or assumed not in (None, size) for size, assumed in pairs):
            return False
        return not self.guards or bool(
            self._guards_hold([size for size, assumed in pairs if assumed is None])
        )
