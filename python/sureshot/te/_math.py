"""Functions of scalar expressions. Those of real numbers take integers as float32."""

import functools
import operator
from collections.abc import Callable

from sureshot.te._expr import Expr, Value, arithmetic, as_expr, condition, const, unified


def _real(name: str) -> Callable[[Value], Expr]:
    def function(x: Value) -> Expr:
        arg = unified(x, 0.0)[0]
        return Expr(name, arg.dtype, [arg])

    function.__name__ = function.__qualname__ = name
    return function


exp, log, log1p, sqrt, erf, sigmoid = map(_real, ["exp", "log", "log1p", "sqrt", "erf", "sigmoid"])
sin, cos, tan, asin, acos, atan = map(_real, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh = map(_real, ["sinh", "cosh", "tanh"])


def floor(x: Value) -> Expr:
    return _rounded("floor", x)


def ceil(x: Value) -> Expr:
    return _rounded("ceil", x)


def round(x: Value) -> Expr:
    """Halves go to the even number."""
    return _rounded("round", x)


def _rounded(op: str, x: Value) -> Expr:
    return arithmetic(op, x) if "float" in as_expr(x).dtype else as_expr(x)


def rsqrt(x: Value) -> Expr:
    return 1 / sqrt(x)


def abs(x: Value) -> Expr:
    return arithmetic("abs", x)


def power(x: Value, y: Value) -> Expr:
    return arithmetic("power", x, y)


def if_then_else(cond: Value, t: Value, f: Value) -> Expr:
    """The value that is not chosen may have indices out of range, as in padding."""
    arms = unified(t, f)
    return Expr("guard", arms[0].dtype, [condition(cond), *arms])


def all(*conditions: Value) -> Expr:
    return functools.reduce(operator.and_, map(condition, conditions or [const(True)]))


def any(*conditions: Value) -> Expr:
    return functools.reduce(operator.or_, map(condition, conditions or [const(False)]))
