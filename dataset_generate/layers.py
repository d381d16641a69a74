"""Seeded stretches of made-up networks, whose kernels are the ones to time.

They go through the compiler's own importer and passes, so their kernels have the prologues, epilogues and
strides that those of real networks have. No real network is among them.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MOST_MULTIPLY_ADDS = 350e6  # in one layer; larger ones behave alike and only take longer to time


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]


class Network:
    """An ONNX graph in the making. Its weights are all one value, which takes no room in the file."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, *shape: int) -> Tensor:
        name = f"input{len(self._inputs)}"
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return Tensor(name, shape)

    def constant(self, value: float | Sequence[int]) -> Tensor:
        array = np.array(value, dtype=np.float32 if isinstance(value, float) else np.int64)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return Tensor(self._constants[-1].name, array.shape)

    def weights(self, *shape: int) -> Tensor:
        value = numpy_helper.from_array(np.array([0.5], dtype=np.float32))
        return self.node("ConstantOfShape", self.constant(shape), shape=shape, value=value)

    def node(
        self, operator: str, *inputs: Tensor, shape: Sequence[int] | None = None, **attributes: Any
    ) -> Tensor:
        """The result has the first input's shape unless another is given."""
        name = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, [x.name for x in inputs], [name], **attributes))
        return Tensor(name, inputs[0].shape if shape is None else tuple(shape))

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.node("Reshape", x, self.constant(shape), shape=shape)

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self.node("Transpose", x, shape=[x.shape[axis] for axis in order], perm=order)

    def about(self, low: float, high: float) -> int:
        """A size between two, uniform in its logarithm."""
        return round(math.exp(self.rng.uniform(math.log(low), math.log(max(low, high)))))

    def width(self, low: float, high: float) -> int:
        """A number of channels: mostly a round one, as designers choose."""
        size = self.about(low, high)
        power = 2 ** round(math.log2(size))
        multiple = self.rng.choices([1, 8, 16, 32, power], weights=[1, 3, 3, 5, 6])[0]
        return max(round(size / multiple), 1) * multiple

    def finish(self, output: Tensor) -> bytes:
        result = helper.make_tensor_value_info(output.name, TensorProto.FLOAT, output.shape)
        graph = helper.make_graph(self._nodes, "sample", self._inputs, [result], self._constants)
        return bytes(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()
        )


def _activate(net: Network, x: Tensor) -> Tensor:
    match net.rng.choices(["Relu", "Clip", "SiLU", "HardSwish", "Gelu", None], weights=[8, 3, 2, 1, 1, 3])[0]:
        case None:
            return x
        case "Clip":
            return net.node("Clip", x, net.constant(0.0), net.constant(6.0))
        case "SiLU":
            return net.node("Mul", x, net.node("Sigmoid", x))
        case operator:
            return net.node(operator, x)


def _slid(x: Tensor, channels: int, stride: int) -> list[int]:
    return [x.shape[0], channels, *(math.ceil(side / stride) for side in x.shape[2:])]


def _convolve(
    net: Network, x: Tensor, channels: int, window: Sequence[int], stride: int = 1, groups: int = 1
) -> Tensor:
    dilation = 2 if stride == 1 and net.rng.random() < 0.05 else 1
    return net.node(
        "Conv",
        x,
        net.weights(channels, x.shape[1] // groups, *window),
        net.weights(channels),
        shape=_slid(x, channels, stride),
        strides=[stride] * 2,
        dilations=[dilation] * 2,
        pads=[side // 2 * dilation for side in window] * 2,
        group=groups,
    )


def _stride(net: Network, x: Tensor) -> int:
    return 2 if x.shape[2] >= 12 and net.rng.random() < 0.25 else 1


def _affordable(net: Network, x: Tensor, taps: int, stride: int = 1) -> int:
    """Output channels for a convolution, within what is worth timing and what activations come to."""
    pixels = math.prod(_slid(x, 1, stride))
    most = min(
        MOST_MULTIPLY_ADDS / (pixels * x.shape[1] * taps), 1.3e6 / pixels, 3e6 / (x.shape[1] * taps), 2048
    )
    return net.width(max(most / 16, 12), max(most, 16))


def _plain(net: Network, x: Tensor) -> Tensor:
    window = net.rng.choices([(1, 1), (3, 3), (5, 5), (1, 7), (3, 1)], weights=[10, 9, 1, 1, 1])[0]
    stride = _stride(net, x)
    return _activate(net, _convolve(net, x, _affordable(net, x, math.prod(window), stride), window, stride))


def _residual(net: Network, x: Tensor) -> Tensor:
    inner = _activate(net, _convolve(net, x, _affordable(net, x, 1), (1, 1)))
    return _activate(net, net.node("Add", _convolve(net, inner, x.shape[1], (1, 1)), x))


def _grouped(net: Network, x: Tensor) -> Tensor:
    """Mostly depthwise."""
    channels = x.shape[1]
    groups = channels if net.rng.random() < 0.85 else math.gcd(channels, net.rng.choice([4, 8, 32]))
    side = net.rng.choices([3, 5, 7], weights=[6, 2, 1])[0] if groups == channels else 3
    return _activate(net, _convolve(net, x, channels, (side, side), _stride(net, x), groups))


def _dense(net: Network, x: Tensor) -> Tensor:
    """Normalises before it convolves, and appends its result to its input."""
    y = net.node("Relu", net.node("BatchNormalization", x, *(net.weights(x.shape[1]) for _ in range(4))))
    y = net.node("Relu", _convolve(net, y, min(_affordable(net, y, 1), net.width(48, 256)), (1, 1)))
    y = _convolve(net, y, net.width(16, 64), (3, 3))
    return net.node("Concat", x, y, shape=_slid(x, x.shape[1] + y.shape[1], 1), axis=1)


def _pool(net: Network, x: Tensor) -> Tensor:
    side, stride = net.rng.choice([(3, 2), (2, 2), (3, 1)])
    operator = net.rng.choice(["MaxPool", "AveragePool"])
    shape = _slid(x, x.shape[1], stride)
    return net.node(
        operator, x, shape=shape, kernel_shape=[side] * 2, strides=[stride] * 2, auto_pad="SAME_LOWER"
    )


def _squeeze(net: Network, x: Tensor) -> Tensor:
    return net.node("GlobalAveragePool", x, shape=[*x.shape[:2], 1, 1])


def _excite(net: Network, x: Tensor) -> Tensor:
    gate = net.node("Relu", _convolve(net, _squeeze(net, x), max(x.shape[1] // 8, 4), (1, 1)))
    return net.node("Mul", x, net.node("Sigmoid", _convolve(net, gate, x.shape[1], (1, 1))))


def _linear(net: Network, x: Tensor, width: int) -> Tensor:
    product = net.node("MatMul", x, net.weights(x.shape[-1], width), shape=[*x.shape[:-1], width])
    return net.node("Add", product, net.weights(width))


def _vision(net: Network) -> Tensor:
    batch = net.rng.choices([1, 2, 4, 8], weights=[17, 1, 1, 1])[0]
    if net.rng.random() < 0.15:
        side, window = net.about(96, 300 / math.sqrt(batch)), net.rng.choice([3, 3, 5, 7])
        x = _activate(
            net, _convolve(net, net.input(batch, 3, side, side), net.width(16, 96), (window,) * 2, 2)
        )
    else:
        side = net.about(6, 80 / math.sqrt(batch))
        x = net.transpose(net.input(batch, side, side, net.width(900 / side, 12000 / side)), 0, 3, 1, 2)

    blocks: list[Callable[[Network, Tensor], Tensor]] = [_plain, _residual, _grouped, _dense, _pool, _excite]
    for block in net.rng.choices(blocks, weights=[10, 4, 7, 2, 2, 1], k=4):
        x = block(net, x)
    if net.rng.random() < 0.2:
        return _linear(net, net.reshape(_squeeze(net, x), batch, x.shape[1]), net.width(100, 4000))
    return net.transpose(x, 0, 2, 3, 1)


def _normalize(net: Network, x: Tensor) -> Tensor:
    return net.node("LayerNormalization", x, net.weights(x.shape[-1]), net.weights(x.shape[-1]))


def _transformer(net: Network) -> Tensor:
    batch, heads, size = (
        net.rng.choice([1, 1, 1, 2]),
        net.rng.randint(3, 16),
        net.rng.choice([32, 48, 64, 64]),
    )
    hidden = heads * size
    tokens = net.width(12, min(MOST_MULTIPLY_ADDS / (batch * 4 * hidden**2) * 1.5, 400))
    x = _normalize(net, net.input(batch, tokens, hidden))

    def per_head(*order: int) -> Tensor:
        return net.transpose(net.reshape(_linear(net, x, hidden), batch, tokens, heads, size), *order)

    scores = net.node(
        "MatMul", per_head(0, 2, 1, 3), per_head(0, 2, 3, 1), shape=[batch, heads, tokens, tokens]
    )
    scores = net.node("Add", net.node("Mul", scores, net.constant(0.125)), net.input(batch, 1, 1, tokens))
    mixed = net.node(
        "MatMul", net.node("Softmax", scores), per_head(0, 2, 1, 3), shape=[batch, heads, tokens, size]
    )
    mixed = net.reshape(net.transpose(mixed, 0, 2, 1, 3), batch, tokens, hidden)
    x = _normalize(net, net.node("Add", _linear(net, mixed, hidden), x))
    inner = net.node("Gelu", _linear(net, x, 4 * hidden))
    return net.node("Add", _linear(net, inner, hidden), x)


def _elementwise(net: Network) -> Tensor:
    """What fusion leaves over: maps, transposes and reductions."""
    shape = (net.about(1, 16), net.width(8, 200), net.width(8, 400))
    x = _activate(net, net.node("Add", net.input(*shape), net.input(*net.rng.choice([shape, shape[2:]]))))
    match net.rng.randrange(4):
        case 0:
            return net.transpose(x, *net.rng.choice([(0, 2, 1), (1, 0, 2)]))
        case 1:
            axis = net.rng.choice([1, 2])
            kept = [1 if i == axis else size for i, size in enumerate(shape)]
            return net.node(net.rng.choice(["ReduceMean", "ReduceMax"]), x, net.constant([axis]), shape=kept)
        case _:
            return x


def random_model(rng: random.Random) -> bytes:
    """A serialised ONNX model of a few layers."""
    net = Network(rng)
    kind = rng.choices([_vision, _transformer, _elementwise], weights=[12, 2, 5])[0]
    return net.finish(kind(net))
