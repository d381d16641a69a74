"""The uses of PyTorch's operators that the exporter takes, but whose ONNX would not give eager's answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from sureshot._error import Error

aten = torch.ops.aten

#: Arguments that the exporter passes over, so they must not be set.
_IGNORED = {
    aten.allclose: "equal_nan",
    aten.avg_pool2d: "divisor_override",
    aten.avg_pool3d: "divisor_override",
    aten.cross_entropy_loss: "label_smoothing",
}
#: For these it works the scales out from the sizes.
_RESIZES = (
    aten.upsample_linear1d.default,
    aten.upsample_bilinear2d.default,
    aten.upsample_bicubic2d.default,
    aten.upsample_trilinear3d.default,
    aten._upsample_bilinear2d_aa.default,
    aten._upsample_bicubic2d_aa.default,
)


def arguments_of(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """All of them, by name."""
    defaults = {each.name: each.default_value for each in operator._schema.arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | dict(kwargs)


def check_operator(node: Any) -> None:
    operator, kind = node.target, node.target.overloadpacket
    traced = torch.fx.map_arg((node.args, node.kwargs), lambda each: each.meta.get("val"))
    given = arguments_of(operator, *traced)
    if _is_random(operator, given):
        raise Error(f"{kind} draws random numbers, which would not be PyTorch's; for a dropout, call eval()")
    if kind in _IGNORED and given[_IGNORED[kind]]:
        raise Error(f"PyTorch's exporter ignores the {_IGNORED[kind]} of {kind}")
    if kind is aten.scatter_reduce and given["reduce"] == "mean":
        raise Error(f'PyTorch\'s exporter has no "mean" for {kind}')
    if operator in _RESIZES and not given["align_corners"] and not _scales_fit(given):
        raise Error(f"PyTorch's exporter ignores the scales of {kind}, so they must give whole sizes")
    if kind is aten.as_strided and not _is_its_storage(given["self"]):
        raise Error("as_strided needs a contiguous tensor that begins where its storage does")


def _is_random(operator: Any, given: Mapping[str, Any]) -> bool:
    switches = ["train", "training", "dropout", "dropout_p"]
    if operator.overloadpacket in (aten.dropout, aten.native_dropout):
        switches.append("p")
    return torch.Tag.nondeterministic_seeded in operator.tags and all(given.get(x) != 0 for x in switches)


def _scales_fit(given: Mapping[str, Any]) -> bool:
    scales = [value for name, value in given.items() if name.startswith("scales")]
    axes = zip(given["self"].shape[2:], scales, given["output_size"], strict=True)
    return all(scale is None or bool(size * scale == resized) for size, scale, resized in axes)


def _is_its_storage(tensor: Any) -> bool:
    return bool(tensor.is_contiguous() and statically_known_true(tensor.storage_offset() == 0))
