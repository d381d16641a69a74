"""Keeps `interpolate` whole. AOTAutograd would make gathers of it, which are slower and take no ranges."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional


def keep_resizes_whole(module: Any) -> None:
    """In one of Dynamo's graphs."""
    for node in module.graph.find_nodes(op="call_function", target=functional.interpolate):
        node.target = _interpolate
    module.recompile()


def resize(
    x: torch.Tensor,
    size: Sequence[int] | None,
    scales: Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
    recompute: bool | None,
    antialias: bool,
) -> torch.Tensor:
    return functional.interpolate(x, size, scales, mode, align_corners, recompute, antialias)


_operator = torch.library.custom_op("sureshot::resize", resize, mutates_args=())
_operator.register_fake(resize)
# A backward pass is traced, and never run.
_operator.register_autograd(
    lambda context, gradient: (gradient.new_empty(context.shape), *[None] * 6),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "shape", inputs[0].shape),
)

RESIZE = torch.ops.sureshot.resize.default


def _interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    def for_each_axis(value: Any) -> Any:
        return value if value is None or isinstance(value, Sequence) else [value] * (input.dim() - 2)

    sizes, scales = for_each_axis(size), for_each_axis(scale_factor)
    return RESIZE(input, sizes, scales, mode, align_corners, recompute_scale_factor, antialias)
