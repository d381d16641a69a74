"""What the exporter is given in place of some operators of AOTAutograd's graphs."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from sureshot._torch.operators import arguments_of
from sureshot._torch.resize import RESIZE, resize
from sureshot._torch.symbols import symbols_in

aten = torch.ops.aten


def _attention(kernel: Any, *args: Any, **kwargs: Any) -> tuple[Any]:
    """Eager has chosen a kernel. Its other results serve only a backward pass."""
    given = arguments_of(kernel, args, kwargs)
    query, key, value = given["query"], given["key"], given["value"]
    mask, is_causal = given.get("attn_mask", given.get("attn_bias")), given["is_causal"]
    if is_causal and kernel is aten._scaled_dot_product_flash_attention.default:
        # Its diagonal ends at the last key, where the others' begin at the first.
        queries, keys = query.shape[-2], key.shape[-2]
        mask, is_causal = query.new_ones(queries, keys, dtype=torch.bool).tril(keys - queries), False
    shares_heads = bool(key.shape[-3] != query.shape[-3])
    mixed = aten.scaled_dot_product_attention.default(
        query, key, value, mask, given["dropout_p"], is_causal, scale=given["scale"], enable_gqa=shares_heads
    )
    return (mixed,)


def _encoder_layer(
    x: Any,
    width: int,
    heads: int,
    qkv_weight: Any,
    qkv_bias: Any,
    out_weight: Any,
    out_bias: Any,
    use_gelu: bool,
    norm_first: bool,
    epsilon: float,
    norm1_weight: Any,
    norm1_bias: Any,
    norm2_weight: Any,
    norm2_bias: Any,
    up_weight: Any,
    up_bias: Any,
    down_weight: Any,
    down_bias: Any,
    mask: Any = None,
    mask_type: int | None = None,
) -> Any:
    """`nn.TransformerEncoderLayer`'s fast path, where any value but 0 in the mask hides a key."""

    def attend(x: Any) -> Any:
        projected = functional.linear(x, qkv_weight, qkv_bias).unflatten(-1, (3, heads, width // heads))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        scores = query @ key.mT / math.sqrt(width // heads)
        if mask is not None:
            is_padding = mask_type == 1
            scores = scores.masked_fill((mask[:, None, None] if is_padding else mask).bool(), -math.inf)
        mixed = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        return functional.linear(mixed, out_weight, out_bias)

    def feed_forward(x: Any) -> Any:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, up_weight, up_bias)), down_weight, down_bias)

    for block, weight, bias in ((attend, norm1_weight, norm1_bias), (feed_forward, norm2_weight, norm2_bias)):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, epsilon)
    return x


def _roll(x: Any, shifts: Any, dims: Any = ()) -> Any:
    """The exporter needs to know the shifts."""
    if not symbols_in(*shifts):
        return aten.roll.default(x, shifts, dims)
    rolled = x if dims else x.flatten()
    for shift, axis in zip(shifts, dims or [0], strict=True):
        size = rolled.shape[axis]
        rolled = rolled.index_select(axis, (torch.arange(size, device=x.device) - shift) % size)
    return rolled.reshape(x.shape)


def _power(base: Any, exponent: Any) -> Any:
    """A number that varies must be a tensor here, or the export would fix it."""
    x = base if torch.is_tensor(base) else exponent

    def operand(each: Any) -> Any:
        is_open = x.is_floating_point() and symbols_in(each)
        return torch.scalar_tensor(each, dtype=x.dtype, device=x.device) if is_open else each

    return torch.pow(operand(base), operand(exponent))


_ATTENTION_KERNELS = (
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._scaled_dot_product_flash_attention.default,
    aten._scaled_dot_product_efficient_attention.default,
    aten._scaled_dot_product_cudnn_attention.default,
)

REWRITES: dict[Any, Callable[..., Any]] = {
    # The export's tensors have other strides than eager's.
    aten.view.default: aten.reshape.default,
    aten._unsafe_view.default: aten.reshape.default,
    # The exporter's running variance is the biased one.
    **torch._decomp.get_decompositions([aten._native_batch_norm_legit_functional]),
    RESIZE: resize,
    aten.pow.Scalar: _power,
    aten.pow.Tensor_Scalar: _power,
    aten.roll.default: _roll,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    **{kernel: functools.partial(_attention, kernel) for kernel in _ATTENTION_KERNELS},
}
