"""Scalar expressions."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Union

import numpy as np
from numpy.typing import DTypeLike

from sureshot._error import Error

Value = Union["Expr", bool, int, float, np.generic]

_numbers = itertools.count()
_TYPES = {
    "bool",
    "float32",
    "float64",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


class Expr:
    """One element's value. Python's operators build these; conditions join with `&`, `|` and `~`."""

    __array_ufunc__ = None  # or NumPy's scalars would take an expression for an array

    def __init__(self, op: str, dtype: str, args: Sequence["Expr"] = (), payload: Any = None) -> None:
        self._op, self._args, self._payload = op, tuple(args), payload
        self.dtype = dtype
        self._axes: dict[int, Axis] = {key: axis for arg in args for key, axis in arg._axes.items()}

    def astype(self, dtype: DTypeLike) -> "Expr":
        name = type_name(dtype)
        return self if name == self.dtype else Expr("cast", name, [self])

    def __add__(self, other: Value) -> "Expr":
        return arithmetic("add", self, other)

    def __radd__(self, other: Value) -> "Expr":
        return arithmetic("add", other, self)

    def __sub__(self, other: Value) -> "Expr":
        return arithmetic("sub", self, other)

    def __rsub__(self, other: Value) -> "Expr":
        return arithmetic("sub", other, self)

    def __mul__(self, other: Value) -> "Expr":
        return arithmetic("mul", self, other)

    def __rmul__(self, other: Value) -> "Expr":
        return arithmetic("mul", other, self)

    def __truediv__(self, other: Value) -> "Expr":
        return _divide("div", self, other)

    def __rtruediv__(self, other: Value) -> "Expr":
        return _divide("div", other, self)

    def __floordiv__(self, other: Value) -> "Expr":
        return _divide("floor_div", self, other)

    def __rfloordiv__(self, other: Value) -> "Expr":
        return _divide("floor_div", other, self)

    def __mod__(self, other: Value) -> "Expr":
        return _divide("mod", self, other)

    def __rmod__(self, other: Value) -> "Expr":
        return _divide("mod", other, self)

    def __pow__(self, other: Value) -> "Expr":
        return arithmetic("power", self, other)

    def __rpow__(self, other: Value) -> "Expr":
        return arithmetic("power", other, self)

    def __neg__(self) -> "Expr":
        return arithmetic("neg", self)

    def __abs__(self) -> "Expr":
        return arithmetic("abs", self)

    def __lt__(self, other: Value) -> "Expr":
        return Expr("less", "bool", numbers("<", self, other))

    def __le__(self, other: Value) -> "Expr":
        return Expr("less_equal", "bool", numbers("<=", self, other))

    def __gt__(self, other: Value) -> "Expr":
        return Expr("less", "bool", numbers(">", other, self))

    def __ge__(self, other: Value) -> "Expr":
        return Expr("less_equal", "bool", numbers(">=", other, self))

    def __eq__(self, other: Any) -> "Expr":  # type: ignore[override]
        return Expr("equal", "bool", unified(self, other))

    def __ne__(self, other: Any) -> "Expr":  # type: ignore[override]
        return ~self.__eq__(other)

    def __and__(self, other: Value) -> "Expr":
        return Expr("and", "bool", [condition(self), condition(other)])

    def __or__(self, other: Value) -> "Expr":
        return Expr("or", "bool", [condition(self), condition(other)])

    def __invert__(self) -> "Expr":
        return Expr("not", "bool", [condition(self)])

    def __bool__(self) -> bool:
        raise Error("an expression has no value yet; use te.if_then_else, te.all, te.any, te.max or te.min")

    __hash__ = object.__hash__


class Axis(Expr):
    """A variable that runs over `extent` values, from `start`."""

    def __init__(self, start: int, extent: int, name: str, is_reduced: bool) -> None:
        super().__init__("var", "int64")
        self.name, self._number = name, next(_numbers)
        self._start, self._extent, self._is_reduced = start, extent, is_reduced
        self._axes = {id(self): self}


def type_name(dtype: DTypeLike) -> str:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    if name not in _TYPES:
        raise Error(f"the type of a tensor expression is one of {', '.join(sorted(_TYPES))}; not {name!r}")
    return name


def const(value: bool | int | float | np.generic, dtype: DTypeLike | None = None) -> Expr:
    """By default float32, int64 or bool; a NumPy scalar keeps its type."""
    if not isinstance(value, bool | int | float | np.generic):
        raise Error(
            f"expected an expression or a number, not {type(value).__name__}; index a tensor, as in A[i]"
        )
    usual = "float32" if type(value) is float else "int64" if type(value) is int else np.asarray(value).dtype
    name = type_name(usual if dtype is None else dtype)
    if "float" in name:
        return Expr("const", name, payload=repr(float(value)))
    low, high = (0, 1) if name == "bool" else (np.iinfo(name).min, np.iinfo(name).max)
    if not low <= value <= high or value != int(value):  # type: ignore[operator]
        raise Error(f"{value} is not a value of {name}")
    return Expr("const", name, payload=int(value) - (2**64 if int(value) >= 2**63 else 0))


def as_expr(value: Value) -> Expr:
    return value if isinstance(value, Expr) else const(value)


def unified(*values: Value) -> list[Expr]:
    """In one type: the widest float, or else what NumPy would take. A Python number adapts to the others."""
    typed = [as_expr(each).dtype for each in values if type(each) not in (int, float)]
    floats = [name for name in typed if "float" in name]
    if floats or float in map(type, values):
        name = max(floats, default="float32")
    else:
        name = np.result_type(*(typed if set(typed) - {"bool"} else [as_expr(x).dtype for x in values])).name
    return [each.astype(name) if isinstance(each, Expr) else const(each, name) for each in values]


def numbers(op: str, *values: Value) -> list[Expr]:
    args = unified(*values)
    if args[0].dtype == "bool":
        raise Error(f"{op} takes numbers, not conditions; use astype")
    return args


def arithmetic(op: str, *values: Value) -> Expr:
    args = numbers(op, *values)
    return Expr(op, args[0].dtype, args)


def condition(value: Value) -> Expr:
    if (expr := as_expr(value)).dtype != "bool":
        raise Error(f"expected a condition, such as i < 3, not {expr.dtype}")
    return expr


def post_order(root: Expr) -> Iterator[Expr]:
    """Each node once, after its arguments."""
    seen, stack = set(), [(root, False)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((arg, False) for arg in reversed(node._args))]


def _divide(op: str, a: Value, b: Value) -> Expr:
    result = arithmetic(op, a, b)
    if ("float" in result.dtype) != (op == "div"):
        raise Error("/ takes floats, and // and % take integers; use astype, or te.floor")
    return result
