"""`sureshot verify`; cli/verify.cpp starts it."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from sureshot._compare import relative_error
from sureshot._compile import build, source_of
from sureshot._error import Error
from sureshot._model import Model, load
from sureshot._options import name_in, options_of
from sureshot._verify.bisection import first_difference
from sureshot._verify.inputs import fresh_shapes, read_npz, seeded_inputs
from sureshot._verify.names import quoted
from sureshot._verify.reference import Reference

#: Compiles the model again, for these outputs and with this precision. It has no state, and gives every row.
_Compile = Callable[[Sequence[str], str], Model]


def main(path: str, options: str, artifact: str, inputs: str, emulate: str) -> int:
    given = json.loads(options)

    def compile(**changes: object) -> Model:
        return build(source_of(path), given | options_of(**changes), emulate=bool(emulate))[0]

    def probe(outputs: Sequence[str], precision: str) -> Model:
        return compile(outputs=outputs, precision=precision, state={}, last_row="")

    try:
        model = load(artifact, emulate=bool(emulate)) if artifact else compile()
        _verify(path, model, probe, inputs, name_in(given["last_row"]))
    except (Error, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        print(f"error: {error}", file=sys.stderr)
        return os.EX_SOFTWARE
    return 0


def _verify(path: str, model: Model, compile: _Compile, inputs: str, last_row: str) -> None:
    reference = Reference(path)
    feed = read_npz(inputs) if inputs else seeded_inputs(model.info)
    feed = reference.inputs_from(model.info.get("values", {})) | feed
    precision, tolerance = model.info["precision"], model.info["tolerance"]
    try:
        results = model.run(feed, state=model.new_state() if "state" in model.info else None)
    except Error as refusal:
        advice = (
            "" if inputs else "; these inputs are seeded, so give some that the model takes with --inputs"
        )
        raise Error(f"{refusal}{advice}") from None
    feed |= reference.zeros_of(fresh_shapes(model.info, feed))
    expected = reference.run(list(results), feed)
    wanted = {name: each[..., -1:, :] if name == last_row else each for name, each in expected.items()}
    errors = {name: relative_error(results[name], wanted[name]) for name in results}
    for name, error in errors.items():
        likeness = "" if precision == "fp32" else _likeness(results[name], wanted[name])
        print(f"{quoted(name)}  relative L2 error {error:.2e}{likeness}")
    worst = max(errors, key=errors.__getitem__)
    if precision != "fp32":
        print(
            f"With --precision {precision}, the results are {_percent(errors[worst])} away from those of the "
            f"model as it is written; up to {_percent(tolerance)} passes."
        )
    if errors[worst] <= tolerance:
        print(f"The results are those of ONNX Runtime, to {tolerance:.0e}.")
        return
    if any(symbol.get("is_seed") for symbol in model.info["symbols"]):
        raise Error(
            f"{quoted(worst)} differs, but the model draws random numbers, which are not ONNX Runtime's; "
            "check a tensor that does not depend on them, with --output"
        )

    def error_of(name: str) -> float:
        if sys.stderr.isatty():
            print(f"checking {quoted(name)}", file=sys.stderr)
        return relative_error(compile([name], precision).run(feed)[name], reference.run([name], feed)[name])

    if error_of(worst) <= tolerance:
        plainly = ", without --state and --last-row" if "state" in model.info or last_row else ""
        raise Error(
            f"{quoted(worst)} differs, but not in a new compile of it alone{plainly}; was the artifact "
            "compiled from this model, and with these options?"
        )
    blame = ""
    if precision != "fp32":
        exact = compile([worst], "fp32")
        if relative_error(exact.run(feed)[worst], expected[worst]) <= exact.info["tolerance"]:
            blame = f"--precision {precision} costs this model too much, and fp32 gives the right results; "
    first = first_difference(reference.graph, worst, lambda name: error_of(name) > tolerance)
    node = next((node for node in reference.graph.node if first in node.output), onnx.NodeProto())
    raise Error(
        f"{blame}the first tensor that differs by more than {tolerance:.0e} is {quoted(first)}, "
        f"from the node {quoted(node.name or first)} ({quoted(node.op_type)[1:-1]}): "
        f"a relative L2 error of {error_of(first):.2e}"
    )


def _percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, precision=2, fractional=False, trim='-')} %"


def _likeness(actual: NDArray[Any], expected: NDArray[Any]) -> str:
    """What an error means if the output's rows are embeddings, and if they are the scores of classes."""
    if actual.shape != expected.shape or actual.dtype.kind != "f" or actual.size == 0:
        return ""
    width = actual.shape[-1] if actual.shape else 1
    ours, theirs = (each.reshape(-1, width).astype(np.float64) for each in (actual, expected))
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    if width == 1 or not np.isfinite(lengths).all() or not lengths.any():
        return ""
    cosines = (ours * theirs).sum(axis=1)[lengths > 0] / lengths[lengths > 0]
    same = np.count_nonzero(ours.argmax(axis=1) == theirs.argmax(axis=1))
    return f", least cosine {cosines.min():.4f}, the same greatest element in {same} of {len(ours)} rows"
