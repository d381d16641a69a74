"""Tensors, and reductions."""

import builtins
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sureshot._error import Error
from sureshot.te._expr import Axis, Expr, Value, arithmetic, as_expr, condition, const, numbers, type_name

Axes = Axis | Sequence[Axis]


class Tensor:
    """From `placeholder`, `constant` or `compute`. Indexing it gives the expression for one element."""

    def __init__(self, name: str, dtype: str, shape: Sequence[int]) -> None:
        self.name, self.dtype, self.shape = name, dtype, tuple(shape)

    def __getitem__(self, indices: Value | tuple[Value, ...]) -> Expr:
        args = [as_expr(index) for index in (indices if isinstance(indices, tuple) else [indices])]
        if len(args) != len(self.shape) or any("int" not in arg.dtype for arg in args):
            raise Error(
                f'"{self.name}" takes {len(self.shape)} integer indices, not {[a.dtype for a in args]}'
            )
        return Expr("load", self.dtype, [arg.astype("int64") for arg in args], self)

    def __call__(self, *indices: Value) -> Expr:
        return self[indices]

    __iter__ = None  # or Python would count through __getitem__ for ever


class Constant(Tensor):
    def __init__(self, name: str, array: NDArray[Any]) -> None:
        super().__init__(name, type_name(array.dtype), array.shape)
        self.array = array


class Computed(Tensor):
    """`self[axes] = reducer over reduced of body`."""

    def __init__(
        self, name: str, axes: Sequence[Axis], body: Expr, reducer: str = "none", reduced: Sequence[Axis] = ()
    ) -> None:
        super().__init__(name, body.dtype, [axis._extent for axis in axes])
        self.axes, self.body, self.reducer, self.reduced = axes, body, reducer, reduced


def placeholder(
    shape: int | Sequence[int], dtype: DTypeLike = "float32", name: str = "placeholder"
) -> Tensor:
    """An input of the model."""
    return Tensor(name, type_name(dtype), _sizes(shape))


def constant(array: ArrayLike, name: str = "constant") -> Tensor:
    """Weights, which are copied now, and packed as the schedule asks when the model is built."""
    copy = np.array(array, order="C")
    return Constant(name, copy.astype(copy.dtype.newbyteorder("="), copy=False))


def compute(shape: int | Sequence[int], fcompute: Callable[..., Value], name: str = "compute") -> Tensor:
    """The tensor whose element at some indices is `fcompute` of them."""
    axes = [Axis(0, size, f"axis {i}", is_reduced=False) for i, size in enumerate(_sizes(shape))]
    try:
        inspect.signature(fcompute).bind(*axes)
    except TypeError:
        raise Error(f'the function of "{name}" must take {len(axes)} indices') from None
    body = as_expr(fcompute(*axes))
    for axis in body._axes.values():
        if not any(axis is own for own in axes):
            raise Error(
                f'"{name}" uses "{axis.name}", which is neither its own axis nor inside a reduction over it'
            )
    total = body._payload
    if isinstance(total, Computed) and not total.name and list(map(id, total.axes)) == list(map(id, axes)):
        return Computed(name, axes, total.body, total.reducer, total.reduced)  # the body is one reduction
    return Computed(name, axes, body)


def reduce_axis(dom: tuple[int, int], name: str = "k") -> Axis:
    """A variable for a reduction, from `dom[0]` up to `dom[1]`."""
    try:
        start, end = map(operator.index, dom)
    except (TypeError, ValueError):
        raise Error(f"an axis runs over a pair of integers such as (0, 64), not {dom!r}") from None
    return Axis(start, builtins.max(end - start, 0), name, is_reduced=True)


def sum(expr: Value, axis: Axes, where: Value | None = None) -> Expr:
    """Over one or several axes from `reduce_axis`, and only `where` a condition holds, if one is given."""
    return _reduce("sum", expr, axis, where)


def max(
    expr: Value, other: Value | Axes | None = None, *, axis: Axes | None = None, where: Value | None = None
) -> Expr:
    """The greater of two values, or the greatest over axes, as for `sum`. NaN if any is."""
    return _extreme("max", expr, other, axis, where)


def min(
    expr: Value, other: Value | Axes | None = None, *, axis: Axes | None = None, where: Value | None = None
) -> Expr:
    """Likewise the least."""
    return _extreme("min", expr, other, axis, where)


def _extreme(op: str, expr: Value, other: Any, axis: Axes | None, where: Value | None) -> Expr:
    if (other is None) == (axis is None):
        raise Error(f"te.{op} takes either a second value or axis=")
    if axis is not None or isinstance(other, Sequence) or (isinstance(other, Axis) and other._is_reduced):
        return _reduce(op, expr, other if axis is None else axis, where)
    return arithmetic(op, expr, other)


def _reduce(reducer: str, expr: Value, axis: Axes, where: Value | None) -> Expr:
    """A reduction is a tensor of its own, over the other axes that it uses, so it may stand anywhere."""
    reduced = {id(each): each for each in (axis if isinstance(axis, Sequence) else [axis])}
    if not all(isinstance(each, Axis) and each._is_reduced for each in reduced.values()):
        raise Error(f"te.{reducer} takes axes from te.reduce_axis")
    (term,) = numbers(f"te.{reducer}", expr)
    if where is not None:
        term = Expr("guard", term.dtype, [condition(where), term, _identity(reducer, term.dtype)])
    free = sorted(
        (each for key, each in term._axes.items() if key not in reduced), key=lambda each: each._number
    )
    total = Computed("", free, term, reducer if reduced else "none", list(reduced.values()))
    return total[tuple(each - each._start if each._start else each for each in free)]


def _identity(reducer: str, dtype: str) -> Expr:
    least, most = (-np.inf, np.inf) if "float" in dtype else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return const({"sum": 0, "max": least, "min": most}[reducer], dtype)


def _sizes(shape: Any) -> list[int]:
    try:
        sizes = [operator.index(size) for size in (shape if isinstance(shape, Sequence) else [shape])]
    except TypeError:
        sizes = [-1]
    if not all(0 <= size < 2**63 for size in sizes):
        raise Error(f"a shape is a sequence of sizes such as (64, 128), not {shape!r}")
    return sizes
