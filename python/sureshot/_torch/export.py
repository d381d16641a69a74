"""Writes ONNX through PyTorch's own exporter, and refuses what that would get wrong."""

import importlib.util
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sureshot._error import Error
from sureshot._torch.operators import check_operator

CHANGES_STATE = (
    "the module changes its inputs or its state, which sureshot.compile cannot keep; "
    'torch.compile(module, backend="sureshot") can'
)


def export(
    module: Any,
    examples: Mapping[str, Any],
    dynamic: Sequence[Mapping[int, Any]],
    outputs: Sequence[str],
    path: Path,
) -> list[Any]:
    """The module takes `*tensors`, and gives a tuple of them. Returns the inputs as they were traced."""
    if importlib.util.find_spec("onnxscript") is None:
        raise Error("PyTorch's exporter needs `pip install onnxscript`")
    from sureshot._torch.translations import TRANSLATIONS

    try:
        with _quietly(), torch.no_grad():
            # Left to trace by itself, the exporter would silently narrow a range that does not fit.
            sizes = (tuple(dynamic),) if any(dynamic) else None
            traced = torch.export.export(module, tuple(examples.values()), dynamic_shapes=sizes, strict=False)
            program = torch.onnx.export(
                traced,
                input_names=list(examples),
                output_names=list(outputs),
                custom_translation_table=TRANSLATIONS,
                verbose=False,
            )
    except Error:
        raise
    except Exception as error:
        raise Error(f"PyTorch cannot export the module: {error.__cause__ or error}") from error
    _check(program.exported_program)
    program.save(path)
    inputs = traced.graph_signature.user_inputs
    return [node.meta["val"] for node in traced.graph.find_nodes(op="placeholder") if node.name in inputs]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own affairs, such as a result that is a constant."""
    logger = logging.getLogger("onnx_ir")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _check(program: Any) -> None:
    if any("MUTATION" in spec.kind.name for spec in program.graph_signature.output_specs):
        raise Error(CHANGES_STATE)
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                check_operator(node)
