"""Writes TensorFlow graphs without TensorFlow, in protobuf's wire format."""

import struct

import numpy as np

TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 9, "bool": 10, "float16": 19}


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def shape_of(dims):
    return b"".join(field(2, field(1, size)) for size in dims)


def attribute(value):
    """A tuple is a shape, and bytes are a whole AttrValue."""
    match value:
        case bytes():
            return value
        case bool() | int() | float() | str():
            return field({bool: 5, int: 3, float: 4, str: 2}[type(value)], value)
        case list():
            return field(1, b"".join(field(3, each) for each in value))
        case tuple():
            return field(7, shape_of(value))
        case np.dtype():
            return field(6, TYPES[value.name])
    return field(
        8, field(1, TYPES[value.dtype.name]) + field(2, shape_of(value.shape)) + field(4, value.tobytes())
    )


class Graph:
    def __init__(self):
        self.nodes = []

    def add(self, op, *inputs, name=None, **attributes):
        """An input is a name, or the value of a constant. Returns the node's name."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = name or f"{op}_{len(self.nodes)}"
        entries = [field(5, field(1, key) + field(2, attribute(value))) for key, value in attributes.items()]
        self.nodes.append(
            field(1, name) + field(2, op) + b"".join([*(field(3, each) for each in names), *entries])
        )
        return name

    def constant(self, value, *controls):
        return self.add("Const", *controls, value=np.asarray(value))

    def placeholder(self, name, shape, dtype=np.float32):
        return self.add("Placeholder", name=name, dtype=np.dtype(dtype), shape=tuple(shape))

    def SerializeToString(self):
        return b"".join(field(1, node) for node in self.nodes) + field(4, field(1, 2000))


def unrolled_lstm(layers, steps, width):
    """With two products for each gate. Returns the graph, an input, and its result."""
    random = np.random.default_rng(0)
    weights = (random.standard_normal((layers, 4, 2, width, width)) * 2 / width**0.5).astype(np.float32)
    x = random.standard_normal((steps, 1, width)).astype(np.float32)
    graph = Graph()
    constants = (
        np.array([graph.constant(w) for w in weights.reshape(-1, width, width)])
        .reshape(layers, 4, 2)
        .tolist()
    )

    def run(apply, inputs, matrices):
        states = [(np.zeros_like(x[0]),) * 2] * layers
        for value in inputs:
            for layer, (c, h) in enumerate(states):
                i, j, f, o = (
                    apply("AddV2", apply("MatMul", value, w), apply("MatMul", h, u))
                    for w, u in matrices[layer]
                )
                c = apply(
                    "AddV2",
                    apply("Mul", c, apply("Sigmoid", f)),
                    apply("Mul", apply("Sigmoid", i), apply("Tanh", j)),
                )
                value = apply("Mul", apply("Tanh", c), apply("Sigmoid", o))
                states[layer] = c, value
        return value

    parts = graph.add("Unpack", graph.placeholder("x", x.shape), num=steps)
    graph.add("Identity", run(graph.add, [f"{parts}:{step}" for step in range(steps)], constants), name="y")
    functions = {
        "AddV2": np.add,
        "Mul": np.multiply,
        "MatMul": np.matmul,
        "Tanh": np.tanh,
        "Sigmoid": lambda v: 1 / (1 + np.exp(-v)),
    }
    return graph, x, run(lambda op, *operands: functions[op](*operands), x, weights)
