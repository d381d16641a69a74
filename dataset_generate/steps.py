"""The elementwise steps that prologues and epilogues are made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from dataset_generate.network import Network, Tensor

Builder = Callable[[Network, Tensor], Tensor]


@dataclass(frozen=True)
class Step:
    """`spelling` is a regular expression over a chain of ONNX nodes, as `extraction` spells them.

    A node is its operator, and for arithmetic what its other operand is: `own` (a value of the same chain), a
    `scalar`, `weights`, or an activation that is `full`, the same for each `pixel`, or otherwise `shared`.
    """

    spelling: str
    build: Builder


def _unary(operator: str, **attributes: float) -> Builder:
    return lambda net, x: net.node(operator, x, shape=x.shape, **attributes)


def _scalar(operator: str, value: float) -> Builder:
    return lambda net, x: net.node(operator, x, net.constant(value))


def _weights(operator: str) -> Builder:
    return lambda net, x: net.node(operator, x, net.vector(*x.shape_along(x.channel_axis)[1:]))


def _full(operator: str) -> Builder:
    return lambda net, x: net.node(operator, x, net.activation(x.shape, x.channel_axis))


def _per_channel(net: Network, x: Tensor) -> Tensor:
    return net.activation(x.shape_along(0, x.channel_axis), x.channel_axis)


def _causal_mask(net: Network, x: Tensor) -> Tensor:
    return net.node("Add", x, net.activation(x.shape_along(0, -2, -1), x.channel_axis))


def _batch_norm(net: Network, x: Tensor) -> Tensor:
    if x.channel_axis != 1:
        return _weights("Add")(net, _weights("Mul")(net, x))
    return net.node("BatchNormalization", x, *(net.vector(x.channels) for _ in range(4)))


def _relu6(net: Network, x: Tensor) -> Tensor:
    return net.node("Clip", x, net.constant(0.0), net.constant(6.0))


def _gelu(net: Network, x: Tensor) -> Tensor:
    erf = net.node("Erf", net.node("Div", x, net.constant(math.sqrt(2))))
    return net.node("Mul", net.node("Mul", x, net.node("Add", erf, net.constant(1.0))), net.constant(0.5))


#: Where two spellings match, the first wins.
STEPS = {
    "gelu": Step("Gelu|(Div|Mul):scalar Erf Add:scalar (Mul:own Mul:scalar|Mul:scalar Mul:own)", _gelu),
    "gelu_tanh": Step(
        "(Mul:scalar )?(Pow|Mul:own Mul:own) Mul:scalar Add:own Mul:scalar Tanh Add:scalar"
        "( Mul:scalar)? Mul:own( Mul:scalar)?",
        lambda net, x: net.node("Gelu", x, approximate="tanh"),
    ),
    "silu": Step("Swish|Sigmoid Mul:own", lambda net, x: net.node("Mul", x, net.node("Sigmoid", x))),
    "hard_swish": Step("HardSwish|HardSigmoid Mul:own", _unary("HardSwish")),
    "hard_sigmoid": Step("HardSigmoid", _unary("HardSigmoid", alpha=1 / 6)),
    "sigmoid": Step("Sigmoid", _unary("Sigmoid")),
    "tanh": Step("Tanh", _unary("Tanh")),
    "relu": Step("Relu", _unary("Relu")),
    "relu6": Step("Clip", _relu6),
    "leaky_relu": Step("LeakyRelu|PRelu", _unary("LeakyRelu")),
    "batch_norm": Step("BatchNormalization", _batch_norm),
    "bias": Step("(Add|Sub):weights", _weights("Add")),
    "scale": Step("(Mul|Div):weights", _weights("Mul")),
    "offset": Step("(Add|Sub):scalar", _scalar("Add", 1.0)),
    "factor": Step("(Mul|Div):scalar", _scalar("Mul", 0.125)),
    "residual": Step("(Add|Sub):full", _full("Add")),
    "product": Step("(Mul|Div):full", _full("Mul")),
    "gate": Step("(Mul|Div):pixel", lambda net, x: net.node("Mul", _per_channel(net, x), x, shape=x.shape)),
    "mask": Step("(Add|Sub):pixel", lambda net, x: net.node("Add", x, _per_channel(net, x))),
    "causal_mask": Step("(Add|Sub):shared", _causal_mask),
}
