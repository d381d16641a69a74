"""Finds a model's layers. The compiler says which nodes share a kernel; the nodes give kinds and sizes."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx import NodeProto, helper

from dataset_generate.layer import ATTENTION, WEIGHTED, Kind, Layer, Padding
from dataset_generate.shaped_graph import Shape, ShapedGraph
from dataset_generate.steps import STEPS
from sureshot import tuner

ARITHMETIC = ("Add", "Sub", "Mul", "Div")
VIEWS = ("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Identity")
COPIES = ("Slice", "Split", "Concat", "Pad")
ROW_PADDING = 16  # a gap of up to a cache line is the compiler's own doing, and comes back by itself


def extract_layers(
    path: Path, shapes: Mapping[str, Shape] | None = None, dims: Mapping[str, int] | None = None
) -> Counter[Layer]:
    """How often each layer runs. Kernels of no known kind are left out."""
    layers: Counter[Layer] = Counter()
    for kernel, layer in kernels_as_layers(path, shapes or {}, dims or {}):
        if layer:
            layers[layer] += kernel.count
    return layers


def kernels_as_layers(
    path: Path, shapes: Mapping[str, Shape], dims: Mapping[str, int]
) -> list[tuple[tuner.Kernel, Layer | None]]:
    kernels = tuner.kernels(path, shapes=shapes, dims=dims, as_written=True)
    graph = ShapedGraph(path, shapes, dims)
    return [
        (kernel, _layer(graph, graph.nodes_named(kernel.nodes), kernel.description)) for kernel in kernels
    ]


def _layer(graph: ShapedGraph, nodes: list[NodeProto], description: Mapping[str, Any]) -> Layer | None:
    if not nodes or not graph.is_float(nodes[-1].output[0]):
        return None
    if anchors := [(node, layer) for node in nodes if (layer := _bare_layer(graph, node))]:
        # Of several, the anchor does the kernel's work: the others lend it a lookup, or only their bias.
        work = math.prod(description["extents"])
        anchor, bare = min(reversed(anchors), key=lambda each: abs(each[1].multiply_adds - work))
        constants = sum(operand["constant"] for operand in description["inputs"])
        has_bias = anchor.op_type in ("Conv", "Gemm") and any(anchor.input[2:]) and constants > 1
        return _with_gaps(_with_fused_steps(graph, nodes, anchor, bare, has_bias), description)
    if any(stage["reduced"] for stage in description["stages"]):
        return None
    is_copy = all(node.op_type in COPIES for node in nodes)
    layer = _copy(description["output"]) if is_copy else _map(graph, nodes)
    return layer and _with_gaps(layer, description)


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _rows(kind: Kind, shape: Shape) -> Layer:
    return Layer(kind, height=math.prod(shape[:-1]), channels=math.prod(shape[-1:]))


def _image(kind: Kind, shape: Shape) -> Layer:
    height, width = (1, *shape[2:])[-2:]
    return Layer(kind, shape[0], height, width, shape[1])


def _bare_layer(graph: ShapedGraph, node: NodeProto) -> Layer | None:
    """The layer that a node is the anchor of, if any."""
    if not node.input:
        return None
    x, y = graph.shapes[node.input[0]], graph.shapes[node.output[0]]
    is_image = len(x) in (3, 4)
    match node.op_type:
        case "Conv" | "MaxPool" | "AveragePool" if is_image:
            return _sliding(graph, node)
        case "MatMul" | "Gemm":
            return _product(graph, node)
        case "GlobalAveragePool" | "GlobalMaxPool" if is_image:
            return _image(Kind.GLOBAL_POOL, x)
        case "ReduceMean" | "ReduceSum" | "ReduceMax":
            if len(x) == 4 and y in (x[:2], (*x[:2], 1, 1)):
                return _image(Kind.GLOBAL_POOL, x)
            return _rows(Kind.MEAN, x) if y in (x[:-1], (*x[:-1], 1)) else None
        case "Softmax" | "LogSoftmax":
            length = x[_attributes(node).get("axis", -1)]
            return _rows(Kind.SOFTMAX, (math.prod(x) // length, length))
        case "LayerNormalization":
            return _rows(Kind.LAYER_NORM, x)
        case "RMSNormalization":
            return _rows(Kind.RMS_NORM, x)
        case "Gather" if graph.is_constant(node.input[0]) and len(x) == 2:
            return _rows(Kind.EMBEDDING, y)
    return None


def _sliding(graph: ShapedGraph, node: NodeProto) -> Layer:
    x, y = graph.shapes[node.input[0]], graph.shapes[node.output[0]]
    attributes = _attributes(node)
    window = attributes.get("kernel_shape") or graph.shapes[node.input[1]][2:]
    groups = attributes.get("group", 1)
    if node.op_type != "Conv":
        layer = _image(Kind.MAX_POOL if node.op_type == "MaxPool" else Kind.AVERAGE_POOL, x)
    elif 1 < groups == x[1] == y[1]:
        layer = _image(Kind.DEPTHWISE, x)
    else:
        layer = replace(_image(Kind.CONV, x), filters=y[1], groups=groups)
    layer = replace(
        layer,
        window_height=(1, *window)[-2],
        window_width=window[-1],
        stride=attributes.get("strides", [1])[-1],
        dilation=attributes.get("dilations", [1])[-1],
    )
    if layer.output_sides == (1, *y[2:])[-2:]:
        return layer
    pads_before = any(attributes.get("pads", [])[: len(window)]) or layer.stride == 1
    return replace(layer, padding=Padding.SAME if pads_before else Padding.END)


def _product(graph: ShapedGraph, node: NodeProto) -> Layer:
    a, b, y = (graph.shapes[name] for name in (*node.input[:2], node.output[0]))
    attributes = _attributes(node)
    depth = a[0] if attributes.get("transA") else a[-1]
    if len(b) <= 2:
        filters = y[-1] if len(b) == 2 else 1
        kind = Kind.GEMM if attributes.get("transB") else Kind.LINEAR
        heads = _merged_heads(graph, node.input[0])
        return Layer(kind, height=math.prod(y) // filters, channels=depth, filters=filters, groups=heads)

    heads, queries = math.prod(y[:-2]), y[-2]
    source = graph.source(node.input[0], through=(*VIEWS, "Cast", "Dropout"))
    if source and source.op_type == "Softmax":
        return Layer(Kind.MIX, height=queries, width=depth, channels=heads * y[-1], groups=heads)
    return Layer(Kind.SCORES, height=queries, width=y[-1], channels=heads * depth, groups=heads)


def _merged_heads(graph: ShapedGraph, name: str) -> int:
    """The number of heads, if the tensor is a view that puts those of a batched product side by side."""
    source = graph.source(name, through=VIEWS)
    if not source or source.op_type != "MatMul" or len(graph.shapes[source.input[1]]) <= 2:
        return 1
    heads, rest = divmod(graph.shapes[name][-1], graph.shapes[source.output[0]][-1])
    return 1 if rest else heads


def _with_fused_steps(
    graph: ShapedGraph, nodes: list[NodeProto], anchor: NodeProto, layer: Layer, has_bias: bool
) -> Layer:
    before = graph.ancestors(anchor, among=nodes)
    after = graph.descendants(anchor, among=nodes)
    operators = [node.op_type for node in nodes]
    if layer.kind is Kind.MEAN and "Sqrt" in operators:
        # A norm that is spelled out: the arithmetic around its means is its own.
        if operators.count("ReduceMean") > 1:
            return replace(layer, kind=Kind.LAYER_NORM)
        return replace(layer, kind=Kind.RMS_NORM, epilogue=("scale",))

    channels = layer.width if layer.kind is Kind.SCORES else _output_channels(layer)
    return replace(
        layer,
        prologue=_steps(graph, before, [], layer.channels),
        epilogue=("bias",) * has_bias + _steps(graph, after, [anchor], channels),
    )


def _copy(output: Mapping[str, Any]) -> Layer:
    """Its channels are the longest run that it writes in one piece."""
    run = 1
    for stride, size in sorted(zip(output["strides"], output["shape"], strict=True)):
        run *= size if stride == run else 1
    return _rows(Kind.COPY, (math.prod(output["shape"]) // run, run))


def _map(graph: ShapedGraph, nodes: list[NodeProto]) -> Layer | None:
    shape = graph.shapes[nodes[-1].output[0]]
    layer = _image(Kind.MAP, shape) if len(shape) == 4 and graph.has_images else _rows(Kind.MAP, shape)
    if steps := _steps(graph, nodes, [], layer.channels):
        return replace(layer, epilogue=steps)
    return replace(layer, kind=Kind.TRANSPOSE) if all(node.op_type in VIEWS for node in nodes) else None


def _steps(
    graph: ShapedGraph, chain: Sequence[NodeProto], start: Sequence[NodeProto], channels: int
) -> tuple[str, ...]:
    """Names a chain of nodes that continues from `start`. Those that no step spells are passed over."""
    own = {node.output[0] for node in (*start, *chain)}
    words = []
    for node in chain:
        if not own.intersection(graph.origin(name, VIEWS) for name in node.input) and node.input:
            own.add(graph.origin(max(node.input, key=graph.prominence), VIEWS))
        words.append(_spell(graph, node, own, channels))
    steps = "|".join(f"(?P<{name}>{step.spelling})" for name, step in STEPS.items())
    return tuple(str(found.lastgroup) for found in re.finditer(rf"(?<!\S)(?:{steps})(?!\S)", " ".join(words)))


def _spell(graph: ShapedGraph, node: NodeProto, own: set[str], channels: int) -> str:
    if node.op_type not in ARITHMETIC:
        return str(node.op_type)
    others = [name for name in node.input if graph.origin(name, VIEWS) not in own]
    if not others:
        return f"{node.op_type}:own"
    size = math.prod(graph.shapes[others[0]])
    result = graph.shapes[node.output[0]]
    if size == 1:
        operand = "scalar"
    elif graph.is_constant(others[0]) and size == channels:
        operand = "weights"
    elif size == math.prod(result):
        operand = "full"
    else:
        operand = "pixel" if size in (channels, result[0] * channels) else "shared"
    return f"{node.op_type}:{operand}"


def _output_channels(layer: Layer) -> int:
    return layer.filters if layer.kind in WEIGHTED else layer.channels


def _with_gaps(layer: Layer, description: Mapping[str, Any]) -> Layer:
    """A kernel's inputs are flat, so the pitch of their pixels shows only in the span of memory."""
    tokens = layer.height if layer.kind is Kind.SCORES else layer.width
    pixels = layer.batch * (tokens if layer.kind in ATTENTION else layer.height * layer.width)
    spans = [math.prod(operand["shape"]) for operand in description["inputs"] if not operand["constant"]]
    if layer.kind is Kind.MIX:
        spans = spans[1:]  # the values', not the probabilities'
    if span := next((span for span in spans if span >= pixels * layer.channels), 0):
        layer = replace(layer, input_gap=_gap(span, pixels, layer.channels))
    if layer.kind in (*ATTENTION, Kind.GLOBAL_POOL, Kind.MEAN):
        return layer
    output = description["output"]
    span = 1 + sum(
        (size - 1) * stride for size, stride in zip(output["shape"], output["strides"], strict=True)
    )
    return replace(
        layer, output_gap=_gap(span, layer.batch * math.prod(layer.output_sides), _output_channels(layer))
    )


def _gap(span: int, pixels: int, channels: int) -> int:
    """A part of a concatenation spans no gap after its last pixel; a slice spans all that it is cut from."""
    spare = span - pixels * channels
    gap = next((spare // gaps for gaps in (pixels - 1, pixels) if pixels > 1 and spare % gaps == 0), 0)
    return gap if gap > ROW_PADDING else 0
