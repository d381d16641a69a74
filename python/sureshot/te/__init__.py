"""Operators of your own, as tensor expressions.

A, B = te.placeholder((64, 128), name="A"), te.placeholder((128, 32), name="B")
k = te.reduce_axis((0, 128))
C = te.compute((64, 32), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
product = te.build([A, B], [C]).run({"A": a, "B": b})["C"]
"""

from sureshot.te._build import build, kernels, lower, schedules
from sureshot.te._expr import Expr, const
from sureshot.te._math import (
    abs,
    acos,
    all,
    any,
    asin,
    atan,
    ceil,
    cos,
    cosh,
    erf,
    exp,
    floor,
    if_then_else,
    log,
    log1p,
    power,
    round,
    rsqrt,
    sigmoid,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from sureshot.te._tensor import Tensor, compute, constant, max, min, placeholder, reduce_axis, sum

__all__ = [
    "Expr",
    "Tensor",
    "abs",
    "acos",
    "all",
    "any",
    "asin",
    "atan",
    "build",
    "ceil",
    "compute",
    "const",
    "constant",
    "cos",
    "cosh",
    "erf",
    "exp",
    "floor",
    "if_then_else",
    "kernels",
    "log",
    "log1p",
    "lower",
    "max",
    "min",
    "placeholder",
    "power",
    "reduce_axis",
    "round",
    "rsqrt",
    "schedules",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "sum",
    "tan",
    "tanh",
]
