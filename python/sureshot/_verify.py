"""`sureshot verify`; cli/verify.cpp starts it."""

import json
import math
import os
import sys
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray

from sureshot import _child
from sureshot._arguments import require_file
from sureshot._compare import evaluate, relative_error
from sureshot._compile import build, source_of
from sureshot._error import Error
from sureshot._model import Model, load
from sureshot._options import name_in, options_of
from sureshot._source import external_file
from sureshot._state import kept_among

_Tensors = dict[str, NDArray[Any]]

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
    reference = _Reference(path)
    feed = _read_npz(inputs) if inputs else _seeded_inputs(model.info)
    feed = reference.inputs_from(model.info.get("values", {})) | feed
    precision, tolerance = model.info["precision"], model.info["tolerance"]
    try:
        results = model.run(feed, state=model.new_state() if "state" in model.info else None)
    except Error as refusal:
        advice = (
            "" if inputs else "; these inputs are seeded, so give some that the model takes with --inputs"
        )
        raise Error(f"{refusal}{advice}") from None
    feed |= reference.zeros_of(_fresh_shapes(model.info, feed))
    expected = reference.run(list(results), feed)
    wanted = {name: each[..., -1:, :] if name == last_row else each for name, each in expected.items()}
    errors = {name: relative_error(results[name], wanted[name]) for name in results}
    for name, error in errors.items():
        likeness = "" if precision == "fp32" else _likeness(results[name], wanted[name])
        print(f"{_quoted(name)}  relative L2 error {error:.2e}{likeness}")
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
            f"{_quoted(worst)} differs, but the model draws random numbers, which are not ONNX Runtime's; "
            "check a tensor that does not depend on them, with --output"
        )

    def error_of(name: str) -> float:
        if sys.stderr.isatty():
            print(f"checking {_quoted(name)}", file=sys.stderr)
        return relative_error(compile([name], precision).run(feed)[name], reference.run([name], feed)[name])

    if error_of(worst) <= tolerance:
        plainly = ", without --state and --last-row" if "state" in model.info or last_row else ""
        raise Error(
            f"{_quoted(worst)} differs, but not in a new compile of it alone{plainly}; was the artifact "
            "compiled from this model, and with these options?"
        )
    blame = ""
    if precision != "fp32":
        exact = compile([worst], "fp32")
        if relative_error(exact.run(feed)[worst], expected[worst]) <= exact.info["tolerance"]:
            blame = f"--precision {precision} costs this model too much, and fp32 gives the right results; "
    first = _first_difference(reference.graph, worst, lambda name: error_of(name) > tolerance)
    node = next((node for node in reference.graph.node if first in node.output), onnx.NodeProto())
    raise Error(
        f"{blame}the first tensor that differs by more than {tolerance:.0e} is {_quoted(first)}, "
        f"from the node {_quoted(node.name or first)} ({_quoted(node.op_type)[1:-1]}): "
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


def _first_difference(graph: onnx.GraphProto, wrong: str, differs: Callable[[str], bool]) -> str:
    """A tensor that differs while its node's inputs do not.

    Each is compiled as the only output, since showing all at once would undo the fusion that may be at fault.
    Bisection passes over what comes before a right tensor, and the walk at the end makes sure.
    """
    reads = {name: list(_reads_of(node)) for node in graph.node for name in node.output if name}

    def ancestors(name: str) -> set[str]:
        found: set[str] = set()
        pending = [name]
        while pending:
            new = {each for each in reads.get(pending.pop(), ()) if each in reads} - found
            found |= new
            pending += new
        return found

    before = ancestors(wrong)
    suspects = [name for name in reads if name in before]
    while suspects:
        middle = suspects[len(suspects) // 2]
        before = ancestors(middle)
        if differs(middle):
            wrong, suspects = middle, [name for name in suspects if name in before]
        else:
            suspects = [name for name in suspects if name != middle and name not in before]
    while earlier := next((name for name in reads.get(wrong, ()) if name in reads and differs(name)), ""):
        wrong = earlier
    return wrong


def _reads_of(node: onnx.NodeProto) -> Iterable[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads_of(inner)


class _Reference:
    """ONNX Runtime, with the graph as it is written."""

    def __init__(self, path: str) -> None:
        self._path = path
        _child.outline(source_of(path))  # refuses what is not ONNX
        try:
            self._model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise Error(f"{path}: {error}") from None
        self.graph = self._model.graph
        self._folder = _follow_links(self._model, os.path.abspath(path))

    def inputs_from(self, literals: Mapping[str, str]) -> _Tensors:
        """Those that `--value` has built in. An open axis takes all the numbers, and any others are 1."""
        feed = {}
        for each in (each for each in self.graph.input if each.name in literals):
            declared = each.type.tensor_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
            words = literals[each.name].replace("true", "1").replace("false", "0").split(",")
            numbers = np.array([(int if dtype.kind in "biu" else float)(x) for x in words if x], dtype)
            shape = [axis.dim_value if axis.dim_value > 0 else -1 for axis in declared.shape.dim]
            shape = [1 if size < 0 and -1 in shape[i + 1 :] else size for i, size in enumerate(shape)]
            feed[each.name] = numbers.reshape(shape) if shape or numbers.size == 1 else numbers
        return feed

    def zeros_of(self, shapes: Mapping[str, Sequence[int]]) -> _Tensors:
        """In the file's types, as a state may keep narrower ones."""
        types = {each.name: each.type.tensor_type.elem_type for each in self.graph.input}
        return {
            name: np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(types[name]))
            for name, shape in shapes.items()
        }

    def run(self, outputs: list[str], feed: _Tensors) -> _Tensors:
        del self.graph.output[:]
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_mem_reuse = False  # it takes sizes of one name for equal
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", self._folder)
        try:
            session = onnxruntime.InferenceSession(
                self._model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            return dict(zip(outputs, session.run(outputs, feed), strict=True))
        except Exception as error:  # its exceptions have no base of their own
            raise Error(f"{self._path}: ONNX Runtime cannot run this: {_quoted(str(error))}") from None


def _follow_links(model: onnx.ModelProto, path: str) -> str:
    """Names the external data from a folder that holds it all, and returns that.

    ONNX Runtime is given the model as bytes, so it would not follow the links of a cache.
    """
    entries = [
        each for tensor in _tensors_in(model) for each in tensor.external_data if each.key == "location"
    ]
    files = {}
    for location in {entry.value for entry in entries}:
        if not (file := external_file(path, location)):
            return os.path.dirname(path)  # for ONNX Runtime to refuse, if it is read
        files[location] = os.path.realpath(file)
    folder: str = os.path.commonpath([os.path.dirname(file) for file in files.values() or [path]])
    for entry in entries:
        entry.value = os.path.relpath(files[entry.value], folder)
    return folder


def _tensors_in(message: Message) -> Iterable[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors_in(part)


def _size_to_try(symbol: Mapping[str, Any]) -> int:
    """An open dimension's usual size, but not 1, which hides mistakes; or a range's geometric middle."""
    middle = (
        max(symbol["usual"], 2) if "usual" in symbol else math.sqrt(max(symbol["min"], 1) * symbol["max"])
    )
    size: int = min(max(round(middle), symbol["min"]), symbol["max"])
    return size - int(size - symbol["min"]) % int(symbol["step"])


def _callers_inputs(info: Mapping[str, Any]) -> list[Any]:
    kept = kept_among(info, "inputs")
    return [each for each in info["inputs"] if each not in kept]


def _lengths_in(info: Mapping[str, Any]) -> list[str]:
    """The symbols that count a state's rows."""
    kept = zip(kept_among(info, "inputs"), info.get("state", {}).get("tensors", []), strict=True)
    return [tensor["shape"][layout["row_axis"]] for tensor, layout in kept if layout["has_length"]]


def _fresh_shapes(info: Mapping[str, Any], feed: _Tensors) -> dict[str, list[int]]:
    """Of the inputs that a new state stands for, in a run that the model has taken."""
    if "state" not in info:
        return {}
    sizes = {symbol["name"]: symbol["min"] for symbol in info["symbols"]}
    for tensor in _callers_inputs(info):
        axes = zip(tensor["shape"], feed[tensor["name"]].shape, strict=True)
        sizes |= {axis: size for axis, size in axes if isinstance(axis, str)}
    sizes |= {each["name"]: evaluate(each["equals"], sizes) for each in info["symbols"] if "equals" in each}
    return {
        tensor["name"]: [evaluate(size, sizes) for size in tensor["shape"]]
        for tensor in kept_among(info, "inputs")
    }


def _seeded_inputs(info: Mapping[str, Any]) -> _Tensors:
    """Wide integers are 0 or 1, which suits both ids and masks.

    Beside a state, a lone flag is false: it says whether the state is filled, as `use_cache_branch` does.
    """
    symbols = [symbol for symbol in info["symbols"] if not symbol["from_data"]]
    sizes = {symbol["name"]: _size_to_try(symbol) for symbol in symbols}
    sizes |= dict.fromkeys(_lengths_in(info), 0)
    sizes |= {each["name"]: evaluate(each["equals"], sizes) for each in symbols if "equals" in each}
    fed = [axis for tensor in _callers_inputs(info) for axis in tensor["shape"]]
    if shown := [f"{_quoted(name)} = {size}" for name, size in sizes.items() if name in fed]:
        print(f"With {', '.join(shown)}:")

    random = np.random.default_rng(0)
    feed = {}
    for tensor in _callers_inputs(info):
        shape, dtype = [evaluate(size, sizes) for size in tensor["shape"]], tensor["dtype"]
        if "float" in dtype:
            values = np.asarray(random.standard_normal(shape))
        else:
            values = np.asarray(random.integers(128 if dtype.endswith("int8") else 2, size=shape))
            values.flat[:1] = not ("state" in info and dtype == "bool" and values.size == 1)
        feed[tensor["name"]] = values.astype(dtype)
    return feed


def _read_npz(path: str) -> _Tensors:
    try:
        require_file(path)
        with np.load(path) as arrays:
            return {name: np.array(arrays[name], order="C") for name in arrays}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise Error(f"{path}: cannot read this as an .npz file: {error}") from None


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable())
