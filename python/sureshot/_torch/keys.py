"""Names an export before it is made, so that the cache can spare it."""

import importlib.metadata
from typing import Any

import torch

from sureshot._torch.weights import digest_of

_OWN_OPERATORS = ("aten", "prims", "higher_order")
_OWN_MODULES = ("_operator", "builtins", "math", "torch")


class _Foreign(Exception):
    """The graph calls code of the user's, which may change while its name stays."""


def description_of(module: Any) -> object:
    """All that decides the export of a graph but its arguments' values; None if that cannot be known."""
    try:
        versions = [importlib.metadata.version(name) for name in ("onnxscript", "onnx_ir")]
        return [torch.__version__, versions, str(torch.get_default_dtype()), _nodes_of(module)]
    except (_Foreign, importlib.metadata.PackageNotFoundError):
        return None


def _nodes_of(module: Any) -> list[object]:
    return [
        [
            node.op,
            node.name,
            _target_of(node, module),
            repr((node.args, node.kwargs)),
            _traced(node.meta.get("val")),
        ]
        for node in module.graph.nodes
    ]


def _target_of(node: Any, module: Any) -> object:
    target = node.target
    if node.op in ("placeholder", "output"):
        return None
    if node.op == "get_attr":
        value = torch.fx.graph_module._get_attr(module, target)
        if isinstance(value, torch.fx.GraphModule):
            return _nodes_of(value)
        if torch.is_tensor(value):
            return [_traced(value), digest_of(value).hex()]
    elif isinstance(target, torch._ops.OperatorBase):
        if getattr(target, "namespace", None) in _OWN_OPERATORS:
            return str(target)
    elif getattr(target, "__module__", None) in _OWN_MODULES:
        return f"{target.__module__}.{target.__name__}"
    raise _Foreign


def _traced(value: Any) -> object:
    if isinstance(value, tuple | list):
        return [*map(_traced, value)]
    if torch.is_tensor(value):
        return str((value.dtype, value.device, value.shape, value.stride(), value.storage_offset()))
    return str(value)
