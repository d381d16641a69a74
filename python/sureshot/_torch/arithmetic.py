"""ONNX for the arithmetic whose formula in the exporter overflows, cancels, or rounds unlike eager's."""

import math
from collections.abc import Callable
from typing import Any

import torch
from onnxscript import ir
from onnxscript import opset18 as op

aten = torch.ops.aten

_LONGEST_AXIS = 2**31


def like(tensor: Any, value: Any) -> Any:
    """A Python number or a tensor, in that tensor's type."""
    if isinstance(value, ir.Value):
        return op.CastLike(value, tensor)
    return op.Constant(value=ir.tensor(value, dtype=tensor.dtype))


def _log1p(x: Any) -> Any:
    """The quotient makes up for what the sum lost to rounding."""
    one = like(x, 1)
    total = op.Add(x, one)
    is_itself = op.Or(op.Equal(total, one), op.Equal(x, like(x, math.inf)))
    return op.Where(is_itself, x, op.Mul(op.Log(total), op.Div(x, op.Sub(total, one))))


def _expm1(x: Any) -> Any:
    one, power = like(x, 1), op.Exp(x)
    near_zero = op.Mul(op.Tanh(op.Mul(x, like(x, 0.5))), op.Add(power, one))
    return op.Where(op.Less(op.Abs(x), one), near_zero, op.Sub(power, one))


def _log_sigmoid(x: Any) -> Any:
    return op.Neg(op.Softplus(op.Neg(x)))


def _gap(a: Any, b: Any) -> Any:
    """`min - max`. Equal operands have none, even if they are infinite."""
    return op.Where(op.Equal(a, b), op.CastLike(0, a), op.Neg(op.Abs(op.Sub(a, b))))


def _log_add_exp(a: Any, b: Any) -> Any:
    return op.Add(op.Max(a, b), op.Softplus(_gap(a, b)))


def _log_add_exp2(a: Any, b: Any) -> Any:
    unit = like(a, math.log(2))
    return op.Add(op.Max(a, b), op.Div(op.Softplus(op.Mul(_gap(a, b), unit)), unit))


def _log_cumsum_exp(x: Any, dim: int) -> Any:
    """Each step doubles how far back an element has taken in the others."""
    rank, totals = len(x.shape), op.Identity(x)
    if rank == 0:
        return totals
    size = x.shape[dim] if isinstance(x.shape[dim], int) else _LONGEST_AXIS
    places = op.Range(0, op.Gather(op.Shape(x), dim), 1)
    spread = op.Reshape(places, [-1] + [1] * (rank - 1 - dim % rank))
    for reach in (2**step for step in range(max(size - 1, 0).bit_length())):
        earlier = op.Gather(totals, op.Max(op.Sub(places, reach), 0), axis=dim)
        totals = op.Where(op.Less(spread, reach), totals, _log_add_exp(earlier, totals))
    return totals


def _sign(x: Any) -> Any:
    """That of NaN is 0."""
    if x.dtype == ir.DataType.BOOL:
        return op.Identity(x)
    return op.Where(op.Equal(x, x), op.Sign(x), like(x, 0))


def _is_infinite(**signs: int) -> Callable[[Any], Any]:
    def translate(x: Any) -> Any:
        return op.IsInf(x if x.dtype == ir.DataType.DOUBLE else op.Cast(x, to=ir.DataType.FLOAT), **signs)

    return translate


def _atan2(y: Any, x: Any) -> Any:
    def is_negative(value: Any) -> Any:  # as -0 is
        return op.Less(op.Add(value, op.Reciprocal(value)), like(y, 0))

    rise, run = op.Abs(y), op.Abs(x)
    angle = op.Atan(op.Where(op.Equal(rise, run), op.Sign(rise), op.Div(rise, run)))
    angle = op.Where(is_negative(x), op.Sub(like(y, math.pi), angle), angle)
    return op.Where(is_negative(y), op.Neg(angle), angle)


def _tensor_among(*operands: Any) -> Any:
    return next(each for each in operands if isinstance(each, ir.Value))


def _has_other_sign(rest: Any, divisor: Any) -> Any:
    zero = op.CastLike(0, rest)
    return op.Where(op.Less(divisor, zero), op.Greater(rest, zero), op.Less(rest, zero))


def _remainder(dividend: Any, divisor: Any) -> Any:
    tensor = _tensor_among(dividend, divisor)
    dividend, divisor = like(tensor, dividend), like(tensor, divisor)
    if tensor.dtype.is_integer():
        return op.Mod(dividend, divisor)
    rest = op.Mod(dividend, divisor, fmod=1)
    return op.Where(_has_other_sign(rest, divisor), op.Add(rest, divisor), rest)


def _divide(dividend: Any, divisor: Any, rounding_mode: str | None = None) -> Any:
    """Integers stay exact. The floor is that of the exact quotient, so 1 // 0.1 is 9."""
    tensor = _tensor_among(dividend, divisor)
    dividend, divisor, zero = like(tensor, dividend), like(tensor, divisor), like(tensor, 0)
    is_integer = tensor.dtype.is_integer()
    quotient = op.Div(dividend, divisor)
    if rounding_mode is None or (rounding_mode == "trunc" and is_integer):
        return quotient
    if rounding_mode == "trunc":
        return op.Where(op.Less(quotient, zero), op.Ceil(quotient), op.Floor(quotient))
    rest = op.Mod(dividend, divisor, fmod=1)
    excess = op.CastLike(_has_other_sign(rest, divisor), dividend)
    if is_integer:
        return op.Sub(quotient, excess)
    floor = op.Sub(op.Round(op.Div(op.Sub(dividend, rest), divisor)), excess)
    return op.Where(op.Equal(divisor, zero), quotient, floor)


def _floor_divide(dividend: Any, divisor: Any) -> Any:
    return _divide(dividend, divisor, "floor")


def _adding_to(multiply: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """With a `beta` of 0 the addend is not read, so it may hold anything."""

    def translate(addend: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
        def times(value: Any, factor: float) -> Any:
            return value if factor == 1 else op.Mul(value, like(a, factor))

        product = times(multiply(a, b), alpha)
        return product if beta == 0 else op.Add(product, times(addend, beta))

    return translate


ARITHMETIC: dict[Any, Callable[..., Any]] = {
    aten.addbmm.default: _adding_to(lambda a, b: op.ReduceSum(op.MatMul(a, b), [0], keepdims=False)),
    aten.addmv.default: _adding_to(op.MatMul),
    aten.atan2.default: _atan2,
    aten.baddbmm.default: _adding_to(op.MatMul),
    aten.div.Scalar_mode: _divide,
    aten.div.Tensor_mode: _divide,
    aten.expm1.default: _expm1,
    aten.floor_divide.default: _floor_divide,
    aten.isinf.default: _is_infinite(),
    aten.isneginf.default: _is_infinite(detect_positive=0),
    aten.isposinf.default: _is_infinite(detect_negative=0),
    aten.log1p.default: _log1p,
    aten.log_sigmoid.default: _log_sigmoid,
    aten.logaddexp.default: _log_add_exp,
    aten.logaddexp2.default: _log_add_exp2,
    aten.logcumsumexp.default: _log_cumsum_exp,
    aten.remainder.Scalar: _remainder,
    aten.remainder.Scalar_Tensor: _remainder,
    aten.remainder.Tensor: _remainder,
    aten.sign.default: _sign,
    aten.special_expm1.default: _expm1,
}
