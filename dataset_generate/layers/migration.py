"""Reads a prior of version 1, which is CSV. Each row names a kind of layer and its sizes.

A row becomes a model, of which the compiler makes a layer. The format is closed: nothing new goes here.
"""

import csv
import io
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import sureshot
from sureshot.tuner._layer import Layer, layers_of

HEADER = (
    "network,count,kind,batch,height,width,channels,filters,groups,window_height,window_width,stride,dilation,"
    "padding,input_gap,output_gap,prologue,epilogue"
)
POOLS = {"max_pool": "MaxPool", "average_pool": "AveragePool"}
WINDOWS = ("conv", "depthwise", *POOLS)
IMAGES = (*WINDOWS, "global_pool", "map")
SEQUENCES = "linear gemm scores mix softmax layer_norm rms_norm mean copy transpose embedding"

#: Operators, each with its other operand if it has one: see `_Model.apply`.
STEPS = {
    "gelu": "Div:scalar Erf Add:scalar Mul:own Mul:scalar",
    "gelu_tanh": "Mul:own Mul:own Mul:scalar Add:own Mul:scalar Tanh Add:scalar Mul:own Mul:scalar",
    "silu": "Sigmoid Mul:own",
    "hard_swish": "HardSwish",
    "hard_sigmoid": "HardSigmoid",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "relu": "Relu",
    "relu6": "Relu Min:scalar",
    "leaky_relu": "LeakyRelu",
    "batch_norm": "Mul:weights Add:weights",
    "bias": "Add:weights",
    "scale": "Mul:weights",
    "offset": "Add:scalar",
    "factor": "Mul:scalar",
    "residual": "Add:full",
    "product": "Mul:full",
    "gate": "Mul:channels",
    "mask": "Add:channels",
    "causal_mask": "Add:pixels",
}
WORDS = {
    "kind": (*IMAGES, *SEQUENCES.split()),
    "padding": ("none", "same", "end"),
    "prologue": tuple(STEPS),
    "epilogue": tuple(STEPS),
}


def read_csv(path: Path, content: bytes) -> dict[str, Counter[Layer]]:
    try:
        reader = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), strict=True)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise sureshot.Error(f"{path}:{line}: the text is not UTF-8") from error
    lines = (cells for cells in reader if any(cell.strip() for cell in cells))
    networks: dict[str, Counter[Layer]] = {}
    try:
        if ",".join(cell.strip() for cell in next(lines, ())) != HEADER:
            raise ValueError(
                f"a prior is what prior.py writes, or a table that starts with the line {HEADER}"
            )
        for cells in lines:
            row = _parse_row(cells)
            networks.setdefault(row.network, Counter())[_layer_of(row)] += row.count
    except (ValueError, csv.Error, sureshot.Error) as error:
        raise sureshot.Error(f"{path}:{max(reader.line_num, 1)}: {error}") from error
    return networks


def _parse_row(cells: list[str]) -> SimpleNamespace:
    columns = HEADER.split(",")
    if len(cells) != len(columns):
        raise ValueError(f"the row has {len(cells)} cells, not {len(columns)}")
    row: dict[str, Any] = {"network": cells[0].removeprefix("'")}  # which kept it from being a formula
    if not row["network"]:
        raise ValueError("the row names no network")
    for column, cell in zip(columns[1:], map(str.strip, cells[1:]), strict=True):
        if column in WORDS:
            row[column] = cell
            for word in [cell] if column == "kind" else cell.split():
                if word not in WORDS[column]:
                    raise ValueError(f'{column} has "{word}", which is none of {", ".join(WORDS[column])}')
            continue
        least = 0 if column.endswith("_gap") else 1
        if cell and not (cell.isdecimal() and least <= int(cell) < 2**31):
            raise ValueError(f'{column} is "{cell}", not a whole number from {least} to {2**31 - 1}')
        row[column] = int(cell or least)
    if row["channels"] % row["groups"]:
        raise ValueError(f"{row['channels']} channels do not divide into {row['groups']} groups")
    return SimpleNamespace(**row)


def _layer_of(row: SimpleNamespace) -> Layer:
    model = _Model(row)
    anchor, shape = model.anchor()
    result = model.apply(anchor, shape, row.epilogue)
    if row.kind in ("copy", "transpose"):  # only as an output does a view move data
        model.outputs.append(result)
    elif row.output_gap:
        beside = model.activation(model.with_channels(shape, row.output_gap))
        model.keep(model.node("Concat", result, beside, axis=model.axis))
    else:
        model.keep(result)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model.finish(), path := Path(folder) / "row.onnx")
        for layer in layers_of(path):
            if (result if row.kind == "map" else anchor) in layer.nodes:
                return layer
    raise ValueError("the layer computes nothing")


class _Model:
    """A row's layer between cheap neighbours. A tensor is a name, which its node has too."""

    def __init__(self, row: SimpleNamespace) -> None:
        self.row = row
        self.axis = 1 if row.kind in IMAGES else -1  # of the channels, which are last in memory either way
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[str] = []

    def anchor(self) -> tuple[str, list[int]]:
        """The node that does the layer's work, and its shape."""
        row, node = self.row, self.node
        batch, channels, heads = row.batch, row.channels, row.groups
        image = [batch, channels, row.height, row.width]
        rows = [batch, row.height * row.width, channels]
        scores = [batch, heads, row.height, row.width]

        def split(tokens: int, *order: int) -> str:
            x = self.activation([batch, tokens, channels], row.input_gap)
            return node(
                "Transpose", node("Reshape", x, self.constant([batch, tokens, heads, -1])), perm=order
            )

        match row.kind:
            case "scores":
                queries = self.apply(
                    split(row.height, 0, 2, 1, 3), [*scores[:3], channels // heads], row.prologue
                )
                return node("MatMul", queries, split(row.width, 0, 2, 3, 1)), scores
            case "mix":
                shares = self.apply(self.activation(scores), scores, row.prologue)
                return node("MatMul", shares, split(row.width, 0, 2, 1, 3)), [*scores[:3], channels // heads]
            case "copy":
                shape = self.with_channels(rows, row.output_gap or channels)
                joined = node("Concat", self.input(rows), self.activation(shape), axis=-1)
                return joined, self.with_channels(rows, channels + shape[-1])
            case "embedding":
                return node(
                    "Gather",
                    self.weights(1000, channels, in_full=True),
                    self.input(rows[:2], TensorProto.INT64),
                ), rows
            case "conv" if channels <= 3:
                x = self.input(image)
            case "linear" | "gemm" if heads > 1:
                x = node(
                    "Transpose",
                    self.activation([batch, heads, rows[1], channels // heads]),
                    perm=[0, 2, 1, 3],
                )
                x = node("Reshape", x, self.constant(rows))
            case _:
                x = self.activation(image if row.kind in IMAGES else rows, row.input_gap)

        x = self.apply(x, image if row.kind in IMAGES else rows, row.prologue)
        match row.kind:
            case "map":
                return x, image
            case "global_pool":
                return node("GlobalAveragePool", x), [batch, channels, 1, 1]
            case "linear":
                return node("MatMul", x, self.weights(channels, row.filters)), [*rows[:2], row.filters]
            case "gemm":
                x = node("Flatten", x, axis=2)
                return node("Gemm", x, self.weights(row.filters, channels), transB=1), [
                    batch * rows[1],
                    row.filters,
                ]
            case "transpose":
                return node("Transpose", x, perm=[0, 2, 1]), [batch, channels, rows[1]]
            case "softmax":
                return node("Softmax", x), rows
            case "layer_norm":
                return node(
                    "LayerNormalization", x, *(self.weights(channels, in_full=True) for _ in range(2))
                ), rows
            case "rms_norm":
                return node("RMSNormalization", x, self.constant(1.0)), rows
            case "mean":
                return node("ReduceMean", x, self.constant([-1])), [*rows[:2], 1]
        return self.slide(x)

    def slide(self, x: str) -> tuple[str, list[int]]:
        row = self.row
        window, before, after, sides = [row.window_height, row.window_width], [], [], []
        for side, taps in zip((row.height, row.width), window, strict=True):
            overhang = (taps - 1) * row.dilation
            padding = {"same": overhang, "end": max(overhang - (side - 1) % row.stride, 0)}.get(
                row.padding, 0
            )
            before.append(padding // 2 if row.padding == "same" else 0)
            after.append(padding - before[-1])
            sides.append((side + padding - overhang - 1) // row.stride + 1)
        if min(sides) < 1:
            raise ValueError(f"the window does not fit into {row.height} x {row.width} pixels")
        options = {"kernel_shape": window, "strides": [row.stride] * 2, "dilations": [row.dilation] * 2}
        options["pads"] = before + after
        filters, groups = (row.filters, row.groups) if row.kind == "conv" else (row.channels, row.channels)
        if row.kind in POOLS:
            extra = {"count_include_pad": 1} if row.kind == "average_pool" else {}
            y = self.node(POOLS[row.kind], x, **options, **extra)
        else:
            y = self.node(
                "Conv", x, self.weights(filters, row.channels // groups, *window), group=groups, **options
            )
        return y, [row.batch, filters, *sides]

    def apply(self, x: str, shape: list[int], steps: str) -> str:
        def along(*axes: int) -> list[int]:
            return [size if i in axes or i - len(shape) in axes else 1 for i, size in enumerate(shape)]

        others = {
            "scalar": lambda: self.constant(0.5),
            "weights": lambda: self.weights(*along(self.axis), in_full=True),
            "full": lambda: self.activation(shape),
            "channels": lambda: self.activation(along(0, self.axis)),
            "pixels": lambda: self.activation(along(0, -2, -1)),
        }
        for step in steps.split():
            own = x
            for operator, _, other in (part.partition(":") for part in STEPS[step].split()):
                x = self.node(operator, x, *([own] if other == "own" else [others[other]()] if other else []))
        return x

    def with_channels(self, shape: list[int], channels: int) -> list[int]:
        return [channels if i == self.axis % len(shape) else size for i, size in enumerate(shape)]

    def activation(self, shape: list[int], gap: int = 0) -> str:
        """A tensor that an earlier kernel has left in memory, with `gap` other channels beside its own."""
        wide = self.with_channels(shape, shape[self.axis] + gap)
        if self.axis == 1:
            x = self.node("Transpose", self.input([wide[0], *wide[2:], wide[1]]), perm=[0, 3, 1, 2])
        else:
            x = self.input(wide)
        self.keep(x := self.node("Neg", x))
        return self.node("Slice", x, *(self.constant([n]) for n in (0, shape[self.axis], self.axis)))

    def keep(self, x: str) -> None:
        """As an output `x` would be row-major, and with one reader it would be fused away."""
        self.outputs += [self.node(reader, x) for reader in ("Abs", "Sign")]

    def weights(self, *shape: int, in_full: bool = False) -> str:
        """One value takes no room in the file, but only a product's factor stays a tensor then."""
        if in_full:
            return self.node("Constant", value=numpy_helper.from_array(np.full(shape, 0.5, np.float32)))
        return self.node("Expand", self.constant(0.5), self.constant(list(shape)))

    def constant(self, value: float | list[int]) -> str:
        return self.node("Constant", **{"value_float" if isinstance(value, float) else "value_ints": value})

    def input(self, shape: list[int], element: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(f"input{len(self.inputs)}", element, shape))
        return self.inputs[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def finish(self) -> onnx.ModelProto:
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "row", self.inputs, outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])
