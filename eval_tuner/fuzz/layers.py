"""The layers of random graphs. Each takes a float32 tensor and the earlier ones, and gives one or more."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from eval_tuner.fuzz.sketchpad import Sketchpad, Value, require

Layer = Callable[[Sketchpad, Value, Sequence[Value]], Value | list[Value]]
LAYERS: list[Layer] = []


def layer(weight: int = 1, empty: bool = False) -> Callable[[Layer], Layer]:
    """`empty` lets it take tensors without elements. ONNX Runtime is no reference for the others there."""

    def register(function: Layer) -> Layer:
        def checked(pad: Sketchpad, x: Value, earlier: Sequence[Value]) -> Value | list[Value]:
            require(empty or x.array.size)
            return function(pad, x, earlier)

        LAYERS.extend([checked] * weight)
        return function

    return register


def _replaced(shape: Sequence[int], axis: int, size: int) -> list[int]:
    sizes = list(shape)
    sizes[axis] = size
    return sizes


def _partner(pad: Sketchpad, x: Value, earlier: Sequence[Value]) -> Value:
    """A tensor that broadcasts to x."""
    if pad.one_in(2):
        return pad.among([other for other in earlier if other.shape == x.shape])
    return pad.parameter([1 if pad.one_in(3) else size for size in x.shape][pad.between(0, x.rank) :])


@layer(3, empty=True)
def unary(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    if pad.one_in(3):
        return pad.apply(pad.among(["Relu", "Neg", "Abs", "Identity"]), x, exact=True)
    if x.is_exact and pad.one_in(4):
        return pad.apply(pad.among(["Floor", "Round", "Sign"]), x, exact=True)
    names = "Tanh Sigmoid Erf Gelu Softplus Elu HardSwish LeakyRelu Sin Cos Atan Asinh Mish Celu Softsign"
    return pad.apply(pad.among(names.split()), x)


@layer(4, empty=True)
def binary(pad: Sketchpad, x: Value, earlier: Sequence[Value]) -> Value:
    other = _partner(pad, x, earlier)
    op = pad.among(["Add", "Add", "Sub", "Mul", "Max", "Min"])
    return pad.apply(op, *pad.among([(x, other), (other, x)]), exact=op in ("Max", "Min"))


@layer()
def choose(pad: Sketchpad, x: Value, earlier: Sequence[Value]) -> Value:
    a, b = (
        pad.parameter(value.shape) if not value.is_exact else value
        for value in (x, _partner(pad, x, earlier))
    )
    return pad.apply("Where", pad.apply("Less", a, b, exact=True), x, _partner(pad, x, earlier), exact=True)


@layer()
def through_another_type(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    require(x.is_exact)
    to = pad.among(
        [
            TensorProto.FLOAT16,
            TensorProto.INT32,
            TensorProto.DOUBLE,
            TensorProto.INT8,
            TensorProto.INT64,
            TensorProto.BOOL,
        ]
    )
    y = pad.apply("Cast", x, exact=True, to=to)
    if y.array.dtype.kind == "i":
        y = pad.apply(
            pad.among(["Mod", "Div", "BitwiseXor"]),
            y,
            np.array(pad.among([-3, 2]), y.array.dtype),
            exact=True,
        )
    return pad.apply("Cast", y, exact=True, to=TensorProto.FLOAT)


@layer(4)
def dense(pad: Sketchpad, x: Value, _: Sequence[Value]) -> list[Value]:
    """Perhaps several that share their input."""
    require(x.rank)
    depth, has_bias, op = x.shape[-1], pad.one_in(2), pad.among(["Identity", "Relu", "Tanh"])
    results = []
    for _branch in range(pad.among([1, 1, 2, 3])):
        width = pad.among([depth, pad.size()])
        if pad.one_in(3):
            weights = pad.apply("Transpose", pad.parameter([width, depth], depth))
        else:
            weights = pad.parameter([depth, width], depth)
        y = pad.apply("MatMul", x, weights)
        y = pad.apply("Add", y, pad.parameter([width])) if has_bias else y
        results.append(pad.apply("Neg" if pad.one_in(6) else op, y))
    return results


@layer()
def shared_dense(pad: Sketchpad, x: Value, earlier: Sequence[Value]) -> list[Value]:
    """Several that share their weights."""
    require(x.rank >= 2)
    weights = pad.parameter([x.shape[-1], pad.size()], x.shape[-1])
    if pad.one_in(2):
        operands = [
            pad.apply("Gather", x, pad.between(0, x.shape[0] - 1) if pad.one_in(4) else i)
            for i in range(min(x.shape[0], 3))
        ]
    else:
        operands = [
            x,
            pad.apply("Tanh", x),
            pad.among([other for other in earlier if other.shape == x.shape]),
        ]
    return [pad.apply("MatMul", operand, weights) for operand in operands]


@layer()
def einsum(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    require(1 <= x.rank <= 4)
    sizes = dict(zip("abcd", x.shape, strict=False)) | {"e": pad.size()}
    other = [letter for letter in pad.random.permutation(list(sizes)) if pad.one_in(2)]
    kept = [
        letter for letter in pad.random.permutation(sorted({*"abcd"[: x.rank], *other})) if not pad.one_in(3)
    ]
    terms = math.prod(size for letter, size in sizes.items() if letter not in kept)
    equation = f"{'abcd'[: x.rank]},{''.join(other)}->{''.join(kept)}"
    return pad.apply(
        "Einsum", x, pad.parameter([sizes[letter] for letter in other], terms), equation=equation
    )


def _window(pad: Sketchpad, x: Value, dilates: bool = True) -> dict[str, Any]:
    require(3 <= x.rank <= 5)
    taps = [pad.among([1, 2, 3, 3, 4]) for _ in x.shape[2:]]
    window: dict[str, Any] = {"kernel_shape": taps, "strides": [pad.among([1, 1, 2, 3]) for _ in taps]}
    if pad.one_in(5):
        require(all(stride <= size for stride, size in zip(window["strides"], taps, strict=True)))
        return window | {"auto_pad": pad.among(["SAME_UPPER", "SAME_LOWER"])}
    dilations = [pad.among([1, 1, 1, 2]) if dilates else 1 for _ in taps]
    return window | {"dilations": dilations, "pads": [pad.between(0, size // 2) for size in taps * 2]}


def _groups(pad: Sketchpad, channels: int) -> int:
    return pad.among([groups for groups in (1, 1, 1, 2, 3, channels) if channels % groups == 0])


@layer(4)
def conv(pad: Sketchpad, x: Value, _: Sequence[Value]) -> list[Value]:
    """Perhaps several that share their input."""
    window = _window(pad, x)
    groups = _groups(pad, x.shape[1])
    results = []
    for _branch in range(pad.among([1, 1, 2])):
        shape = [
            groups * (pad.size() if groups < 3 else pad.between(1, 2)),
            x.shape[1] // groups,
            *window["kernel_shape"],
        ]
        bias = None if pad.one_in(3) else pad.parameter(shape[:1])
        y = pad.apply("Conv", x, pad.parameter(shape, math.prod(shape[1:])), bias, group=groups, **window)
        results.append(_batch_norm(pad, y) if pad.one_in(3) else y)
    return results


@layer()
def conv_transpose(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    window = _window(pad, x)
    groups = _groups(pad, x.shape[1])
    if "pads" in window:
        window["output_padding"] = [pad.between(0, stride - 1) for stride in window["strides"]]
    shape = [x.shape[1], pad.between(1, 4), *window["kernel_shape"]]
    bias = None if pad.one_in(2) else pad.parameter([shape[1] * groups])
    y = pad.apply("ConvTranspose", x, pad.parameter(shape, x.shape[1]), bias, group=groups, **window)
    return _batch_norm(pad, y) if pad.one_in(3) else y


def _batch_norm(pad: Sketchpad, x: Value) -> Value:
    require(x.rank >= 2)
    scale, shift, mean, spread = (pad.parameter(x.shape[1:2]) for _ in range(4))
    return pad.apply("BatchNormalization", x, scale, shift, mean, pad.apply("Abs", spread), epsilon=0.5)


@layer(2)
def pool(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    window = _window(pad, x)
    reach = zip(window["kernel_shape"], window.get("dilations", [1] * x.rank), x.shape[2:], strict=False)
    require(all((size - 1) * dilation < extent for size, dilation, extent in reach))
    if "pads" in window:
        window["ceil_mode"] = pad.between(0, 1)
    if pad.one_in(2):
        return pad.apply("MaxPool", x, exact=True, **window)
    return pad.apply("AveragePool", x, count_include_pad=pad.between(0, 1), **window)


@layer()
def resize(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    require(x.rank == 4)
    mode = pad.among(["nearest", "linear", "cubic"])
    sizes = [*x.shape[:2], *(pad.among([2 * size, size, pad.size() + 1]) for size in x.shape[2:])]
    coordinates = pad.among(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])
    rounding = pad.among(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    return pad.apply(
        "Resize",
        x,
        None,
        None,
        sizes,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
    )


@layer()
def grid_sample(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    require(x.rank == 4 and min(x.shape[2:]) > 1)
    grid = pad.parameter([x.shape[0], pad.size(), pad.size(), 2], 2)
    padding = pad.among(["zeros", "border", "reflection"])
    return pad.apply(
        "GridSample",
        x,
        grid,
        mode=pad.among(["linear", "cubic"]),
        padding_mode=padding,
        align_corners=pad.between(0, 1),
    )


@layer(3)
def normalize(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    axis = pad.axis(x)
    match pad.between(0, 3):
        case 0:
            return _batch_norm(pad, x)
        case 1:
            scale, shift = (pad.parameter(x.shape[axis:]) for _ in range(2))
            return pad.apply("LayerNormalization", x, scale, shift, axis=axis, epsilon=0.5)
        case _:
            return pad.apply(pad.among(["Softmax", "LogSoftmax"]), x, axis=axis)


@layer(2)
def reduce(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    axes = sorted({pad.axis(x) % x.rank for _ in range(pad.between(1, 2))})
    op = pad.among(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceLogSumExp"])
    return pad.apply(op, x, axes, exact=op in ("ReduceMax", "ReduceMin"), keepdims=pad.between(0, 1))


@layer()
def cumulate(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    return pad.apply("CumSum", x, pad.axis(x), exclusive=pad.between(0, 1), reverse=pad.between(0, 1))


@layer()
def top(pad: Sketchpad, x: Value, _: Sequence[Value]) -> list[Value]:
    axis = pad.axis(x)
    values, positions = pad.apply_all(
        "TopK", [x, [pad.between(1, x.shape[axis])]], 2, True, axis=axis, largest=pad.between(0, 1)
    )
    if not x.is_exact:
        return [values]
    return [values, pad.apply("GatherElements", pad.parameter(x.shape), positions, exact=True, axis=axis)]


@layer(3, empty=True)
def transpose(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    require(x.rank)
    return pad.apply("Transpose", x, exact=True, perm=pad.random.permutation(x.rank).tolist())


@layer(3)
def reshape(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    shape, rest = [], x.array.size
    for _axis in range(pad.between(0, 3)):
        shape.append(pad.among([size for size in range(1, 34) if rest % size == 0]))
        rest //= shape[-1]
    shape.insert(pad.between(0, len(shape)), -1)
    return pad.apply("Reshape", x, shape, exact=True)


@layer(2, empty=True)
def cut(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value | list[Value]:
    axis = pad.axis(x)
    extent = x.shape[axis]
    if pad.one_in(2):
        first = pad.between(0, extent)
        return pad.apply_all("Split", [x, [first, extent - first]], 2, True, axis=axis)
    step = pad.among([1, 1, 2, 3, -1, -2])
    start, end = [pad.between(-extent - 1, extent // 2), pad.between(extent // 2, extent + 1)][
        :: 1 if step > 0 else -1
    ]
    return pad.apply("Slice", x, [start], [end], [axis], [step], exact=True)


@layer(3, empty=True)
def concat(pad: Sketchpad, x: Value, earlier: Sequence[Value]) -> Value:
    axis = pad.axis(x)
    fitting = [
        y for y in earlier if y.rank == x.rank and _replaced(y.shape, axis, 0) == _replaced(x.shape, axis, 0)
    ]
    parts = [x, *(pad.among(fitting) for _ in range(pad.between(1, 2)))]
    if pad.one_in(3):
        parts.insert(pad.between(0, 1), pad.parameter(_replaced(x.shape, axis, pad.between(0, 3))))
    return pad.apply("Concat", *parts, exact=True, axis=axis)


@layer()
def widen(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    require(x.rank)
    match pad.between(0, 3):
        case 0:
            return pad.apply("Tile", x, [pad.among([1, 1, 2, 3]) for _ in x.shape], exact=True)
        case 1:
            return pad.apply("Expand", x, [2, *(3 if size == 1 else 1 for size in x.shape)][-5:], exact=True)
        case _:
            pads = [pad.between(0, min(2, size - 1)) if pad.one_in(2) else 0 for size in x.shape * 2]
            mode = pad.among(["constant", "constant", "edge", "reflect", "wrap"])
            return pad.apply("Pad", x, pads, np.array(pad.between(0, 1), np.float32), exact=True, mode=mode)


@layer()
def gather(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    axis = pad.axis(x)
    if pad.one_in(2):
        return pad.apply(
            "Gather",
            x,
            pad.indices([pad.size() for _ in range(pad.between(0, 1))], x.shape[axis]),
            exact=True,
            axis=axis,
        )
    indices = pad.indices(_replaced(x.shape, axis, pad.size()), x.shape[axis])
    return pad.apply("GatherElements", x, indices, exact=True, axis=axis)


@layer()
def scatter(pad: Sketchpad, x: Value, _: Sequence[Value]) -> Value:
    axis, reduction = pad.axis(x), pad.among(["none", "add", "max", "mul"])
    if pad.one_in(2):
        indices = pad.indices([pad.size(), 1], x.shape[0])
        return pad.apply(
            "ScatterND", x, indices, pad.parameter([indices.shape[0], *x.shape[1:]]), reduction=reduction
        )
    indices = pad.indices([pad.between(1, size) for size in _replaced(x.shape, axis, 9)], x.shape[axis])
    return pad.apply(
        "ScatterElements", x, indices, pad.parameter(indices.shape), axis=axis, reduction=reduction
    )


@layer()
def recurrent(pad: Sketchpad, x: Value, _: Sequence[Value]) -> list[Value]:
    require(x.rank == 3 and x.shape[0] <= 9)
    op, gates = pad.among([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, count = pad.among([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    (steps, batch, depth), width = x.shape, pad.size()
    weights = [pad.parameter([count, gates * width, size], size) for size in (depth, width)]
    bias = None if pad.one_in(2) else pad.parameter([count, 2 * gates * width], 4)
    lengths = (
        None
        if pad.one_in(2)
        else pad.given(pad.random.integers(1, steps + 1, batch, np.int32), pad.one_in(2))
    )
    initial = None if pad.one_in(2) else pad.parameter([count, batch, width])
    extra = {"linear_before_reset": pad.between(0, 1)} if op == "GRU" else {}
    return pad.apply_all(
        op, [x, *weights, bias, lengths, initial], 2, False, direction=direction, hidden_size=width, **extra
    )
