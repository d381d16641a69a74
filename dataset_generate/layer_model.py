"""Turns a layer into a model in which it compiles to the kernel that it would be inside a real network."""

from dataclasses import replace

import onnx
from onnx import TensorProto

from dataset_generate.layer import Kind, Layer
from dataset_generate.network import Network, Tensor
from dataset_generate.steps import STEPS

VOCABULARY = 1000


def layer_model(layer: Layer, layout: str = "NCHW", attends: bool = False) -> tuple[onnx.ModelProto, str]:
    """The model, and the name of a node in the layer's kernel. `layout` is that of an input image.

    With `attends`, the rest of attention follows a layer of scores, so that all may become one kernel.
    """
    net = Network()
    anchor = _anchor(net, layer, layout)
    result = _apply(net, anchor, layer.epilogue)
    if attends:
        result = _mix(net, net.node("Softmax", result), layer)
    if layer.kind in (Kind.COPY, Kind.TRANSPOSE):
        net.output(result)  # only there does a view move data
    else:
        net.keep(result, layer.output_gap)
    return net.finish(), (result if layer.kind is Kind.MAP else anchor).name


def _apply(net: Network, x: Tensor, steps: tuple[str, ...]) -> Tensor:
    for step in steps:
        x = STEPS[step].build(net, x)
    return x


def _anchor(net: Network, layer: Layer, layout: str) -> Tensor:
    match layer.kind:
        case Kind.CONV | Kind.DEPTHWISE | Kind.MAX_POOL | Kind.AVERAGE_POOL:
            return _slide(net, _image(net, layer, layout), layer)
        case Kind.GLOBAL_POOL:
            x = _image(net, layer, layout)
            return net.node("GlobalAveragePool", x, shape=x.shape_along(0, 1))
        case Kind.MAP:
            return _image(net, layer, layout)
        case Kind.COPY:
            # The caller's tensor cannot be computed in place, as its neighbour is.
            rows, gap = (layer.batch, layer.height * layer.width), layer.output_gap or layer.channels
            parts = net.input([*rows, layer.channels]), net.activation([*rows, gap])
            return net.node("Concat", *parts, shape=[*rows, layer.channels + gap], axis=-1)
        case Kind.TRANSPOSE:
            return net.transpose(_rows(net, layer), 0, 2, 1)
        case Kind.LINEAR:
            x = _merged_heads(net, layer) if layer.groups > 1 else _rows(net, layer)
            weights = net.weights(layer.channels, layer.filters)
            return net.node("MatMul", x, weights, shape=[*x.shape[:-1], layer.filters])
        case Kind.GEMM:
            x = _merged_heads(net, layer) if layer.groups > 1 else _rows(net, layer)
            x = net.reshape(x, x.shape[0] * x.shape[1], layer.channels)
            weights = net.weights(layer.filters, layer.channels)
            return net.node("Gemm", x, weights, shape=[x.shape[0], layer.filters], transB=1)
        case Kind.SCORES:
            queries = _apply(net, _heads(net, layer, layer.height, 0, 2, 1, 3), layer.prologue)
            keys = _heads(net, layer, layer.width, 0, 2, 3, 1)
            return net.node("MatMul", queries, keys, shape=[*queries.shape[:3], layer.width])
        case Kind.MIX:
            shares = net.activation([layer.batch, layer.groups, layer.height, layer.width])
            return _mix(net, _apply(net, shares, layer.prologue), layer)
        case Kind.SOFTMAX:
            return net.node("Softmax", _rows(net, layer))
        case Kind.LAYER_NORM:
            scale, bias = net.vector(layer.channels), net.vector(layer.channels)
            return net.node("LayerNormalization", _rows(net, layer), scale, bias)
        case Kind.RMS_NORM:
            x = _rows(net, layer)
            variance = net.node("Add", _mean(net, net.node("Pow", x, net.constant(2.0))), net.constant(1e-6))
            return net.node("Mul", x, net.node("Div", net.constant(1.0), net.node("Sqrt", variance)))
        case Kind.MEAN:
            return _mean(net, _rows(net, layer))
        case Kind.EMBEDDING:
            ids = net.input([layer.batch, layer.height * layer.width], TensorProto.INT64)
            table = net.input([VOCABULARY, layer.channels])  # a lookup in equal weights would be folded away
            return net.node("Gather", table, ids, shape=[*ids.shape, layer.channels])


def _image(net: Network, layer: Layer, layout: str) -> Tensor:
    shape = (layer.batch, layer.channels, layer.height, layer.width)
    if not layer.reads_image:
        x = net.activation(shape, 1, layer.input_gap)
    elif layout == "NHWC":
        x = net.channels_last_input(shape, 1)
    else:
        x = replace(net.input(shape), channel_axis=1)
    return _apply(net, x, layer.prologue)


def _rows(net: Network, layer: Layer) -> Tensor:
    x = net.activation([layer.batch, layer.height * layer.width, layer.channels], gap=layer.input_gap)
    return _apply(net, x, layer.prologue)


def _heads(net: Network, layer: Layer, tokens: int, *order: int) -> Tensor:
    """A projection's result, viewed head by head."""
    x = net.activation([layer.batch, tokens, layer.channels], gap=layer.input_gap)
    x = net.reshape(x, layer.batch, tokens, layer.groups, layer.channels // layer.groups)
    return net.transpose(x, *order)


def _mix(net: Network, shares: Tensor, layer: Layer) -> Tensor:
    values = _heads(net, layer, layer.width, 0, 2, 1, 3)
    return net.node("MatMul", shares, values, shape=[*shares.shape[:3], values.channels])


def _merged_heads(net: Network, layer: Layer) -> Tensor:
    """Attention's result, viewed token by token."""
    tokens = layer.height * layer.width
    x = net.activation([layer.batch, layer.groups, tokens, layer.channels // layer.groups])
    x = net.reshape(net.transpose(x, 0, 2, 1, 3), layer.batch, tokens, layer.channels)
    return _apply(net, x, layer.prologue)


def _mean(net: Network, x: Tensor) -> Tensor:
    return net.node("ReduceMean", x, net.constant([-1]), shape=[*x.shape[:-1], 1])


def _slide(net: Network, x: Tensor, layer: Layer) -> Tensor:
    window = (layer.window_height, layer.window_width)
    (top, bottom), (left, right) = layer.margins(0), layer.margins(1)
    channels = layer.filters if layer.kind is Kind.CONV else layer.channels
    shape = (layer.batch, channels, *layer.output_sides)
    geometry = {
        "kernel_shape": window,
        "strides": (layer.stride,) * 2,
        "dilations": (layer.dilation,) * 2,
        "pads": (top, left, bottom, right),
    }
    if layer.kind is Kind.MAX_POOL:
        return net.node("MaxPool", x, shape=shape, **geometry)
    if layer.kind is Kind.AVERAGE_POOL:
        return net.node("AveragePool", x, shape=shape, count_include_pad=1, **geometry)
    groups = layer.groups if layer.kind is Kind.CONV else channels
    weights = net.weights(channels, layer.channels // groups, *window)
    return net.node("Conv", x, weights, shape=shape, group=groups, **geometry)
