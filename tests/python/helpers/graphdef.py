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
        self.functions = []
        self.pivot = []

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
        return self.add("Const", *controls, *self.pivot, value=np.asarray(value))

    def placeholder(self, name, shape, dtype=np.float32):
        return self.add("Placeholder", name=name, dtype=np.dtype(dtype), shape=tuple(shape))

    def function(self, body, count):
        """Adds `body(graph, *arguments)` to the library. Returns an attribute that names it."""
        inner, arguments = Graph(), [f"argument{i}" for i in range(count)]
        inner.functions = self.functions
        results = {f"result{i}": result for i, result in enumerate(body(inner, *arguments))}
        name = f"function{len(self.functions)}"
        ports = [field(2, field(1, each)) for each in arguments] + [
            field(3, field(1, each)) for each in results
        ]
        returns = [field(4, field(1, key) + field(2, value)) for key, value in results.items()]
        signature = field(1, field(1, name) + b"".join(ports))
        self.functions.append(b"".join([signature, *(field(3, node) for node in inner.nodes), *returns]))
        return field(10, field(1, name))

    def functional_loop(self, test, body, *initial):
        cond = self.function(lambda *arguments: [test(*arguments)], len(initial))
        loop = self.add("While", *initial, cond=cond, body=self.function(body, len(initial)))
        return [f"{loop}:{i}" for i in range(len(initial))]

    def lowered_loop(self, test, body, *initial):
        """The same as a frame of nodes. Constants in it wait for one of its variables, as they must."""
        frame, outer = f"frame{len(self.nodes)}", self.pivot
        enters = [self.add("Enter", value, frame_name=frame) for value in initial]
        merges = [self.add("Merge", enter, f"{enter}/next") for enter in enters]
        self.pivot = [f"^{merges[0]}"]
        condition = self.add("LoopCond", test(self, *merges))
        switches = [self.add("Switch", merge, condition) for merge in merges]
        taken = [self.add("Identity", f"{switch}:1") for switch in switches]
        self.pivot = [f"^{taken[0]}"]
        for enter, value in zip(enters, body(self, *taken), strict=True):
            self.add("NextIteration", value, name=f"{enter}/next")
        self.pivot = outer
        return [self.add("Exit", switch) for switch in switches]

    def SerializeToString(self):
        library = field(2, b"".join(field(1, each) for each in self.functions)) if self.functions else b""
        return b"".join(field(1, node) for node in self.nodes) + library + field(4, field(1, 2000))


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
