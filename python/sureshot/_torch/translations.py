"""ONNX for the operators whose translation by the exporter does not give eager's answer."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from onnxscript import ir
from onnxscript import opset18 as op

from sureshot._torch.arithmetic import ARITHMETIC, like

aten = torch.ops.aten


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """A query whose keys are all masked gives zeros. That is read from the mask, so other NaNs still pass."""
    zero, never = like(query, 0), like(query, -math.inf)
    rank = len(key.shape)
    if enable_gqa:
        key, value = _for_each_head(key, query), _for_each_head(value, query)
    if scale is None:
        factor = op.Reciprocal(op.Sqrt(op.CastLike(op.Shape(query, start=-1), query)))
    else:
        factor = op.CastLike(scale, query)
    keys = op.Transpose(key, perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = op.Mul(op.MatMul(query, keys), factor)

    bias = attn_mask
    if bias is not None and bias.dtype == ir.DataType.BOOL:
        bias = op.Where(bias, zero, never)
    elif bias is not None:
        bias = op.CastLike(bias, query)
    if bias is not None:
        scores = op.Add(scores, bias)
    if is_causal:
        is_past = op.LessOrEqual(_positions(key), op.Unsqueeze(_positions(query), [1]))
        scores = op.Where(is_past, scores, never)
        bias = None if bias is None else op.Where(is_past, bias, never)
    mixed = op.MatMul(op.Softmax(scores, axis=-1), value)
    if bias is None:
        return mixed
    return op.Where(op.Equal(op.ReduceMax(bias, [-1]), never), zero, mixed)


def _positions(tensor: Any) -> Any:
    return op.Range(0, op.Gather(op.Shape(tensor), -2), 1)


def _for_each_head(shared: Any, query: Any) -> Any:
    """Repeats each head of keys or values for the heads of queries that share it."""
    if shared.shape[-3] == query.shape[-3]:
        return shared
    batch, groups = op.Shape(shared, end=-3), op.Shape(shared, start=-3, end=-2)
    heads, rest = op.Shape(query, start=-3, end=-2), op.Shape(shared, start=-2)
    repeated = op.Expand(op.Unsqueeze(shared, [-3]), op.Concat(op.Div(heads, groups), rest, axis=0))
    return op.Reshape(repeated, op.Concat(batch, heads, rest, axis=0), allowzero=True)


def _floor_divide(dividend: Any, divisor: Any) -> Any:
    """Of sizes. ONNX's Div rounds towards zero."""
    return op.Div(op.Sub(dividend, op.Mod(dividend, divisor)), divisor)


TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    **ARITHMETIC,
    aten.scaled_dot_product_attention.default: _attention,
    operator.floordiv: _floor_divide,
}
