"""A seeded decoder, in the form that onnxruntime-genai's builder gives Llama and Phi-3.

Its 4-bit weights are random bytes. To quantise billions of floats would take minutes, and much memory.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

DATA = "weights.data"
BLOCK = 32
CODE_DEVIATION = 4.6  # of uniform nibbles
PAGE = 4096
EPSILON = 1e-5


@dataclass(frozen=True)
class Shape:
    layers: int
    heads: int
    key_heads: int
    head_size: int
    feed_forward: int
    vocabulary: int
    context: int
    window: int = -1
    #: That of 4-bit products, where 4 lets activations become bytes. With none, weights are floats.
    accuracy_level: int | None = None

    @property
    def width(self) -> int:
        return self.heads * self.head_size


SMOLLM2 = Shape(30, 9, 3, 64, feed_forward=1536, vocabulary=49152, context=8192)
PHI_3_MINI = Shape(32, 32, 32, 96, 8192, vocabulary=32064, context=4096, window=2047, accuracy_level=4)


def _caches(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.{kind}" for kind in ("key", "value")]


class _Writer:
    """Weights go to the file as they are made."""

    def __init__(self, shape: Shape, data: BinaryIO) -> None:
        self.shape, self._data, self._random = shape, data, np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        offset = self._data.seek(-self._data.tell() % PAGE, 1)
        self._data.write(array.data)
        tensor = TensorProto(name=f"weight.{len(self.weights)}", data_location=TensorProto.EXTERNAL)
        tensor.data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor.dims.extend(array.shape)
        for key, value in (("location", DATA), ("offset", offset), ("length", array.nbytes)):
            tensor.external_data.add(key=key, value=str(value))
        self.weights.append(tensor)
        return str(tensor.name)

    def uniform(self, low: float, high: float, *sizes: int) -> str:
        """Numbers that bfloat16 holds, like those of a published checkpoint and the scales of its blocks."""
        numbers = self._random.random(sizes, np.float32) * np.float32(high - low) + np.float32(low)
        return self.constant((numbers.view(np.uint32) & 0xFFFF0000).view(np.float32))

    def node(self, operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> list[str]:
        names = [f"{operator}.{len(self.nodes)}.{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def product(self, x: str, depth: int, columns: int) -> str:
        bound = (3 / depth) ** 0.5  # of uniform numbers that keep the size of x
        if (level := self.shape.accuracy_level) is None:
            return self.node("MatMul", x, self.uniform(-bound, bound, depth, columns))[0]
        blocks, scale = depth // BLOCK, bound / CODE_DEVIATION
        codes = self._random.bit_generator.random_raw(columns * depth // 16).view(np.uint8)
        weights = (
            self.constant(codes.reshape(columns, blocks, -1)),
            self.uniform(-scale, scale, columns, blocks),
        )
        settings = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK, "accuracy_level": level}
        return self.node("MatMulNBits", x, *weights, domain="com.microsoft", **settings)[0]

    def gains(self) -> str:
        return self.uniform(0.5, 1.5, self.shape.width)

    def add_and_normalize(self, stream: str, x: str) -> tuple[str, str]:
        operator, settings = (
            "SkipSimplifiedLayerNormalization",
            {"domain": "com.microsoft", "epsilon": EPSILON},
        )
        normal, _, _, stream = self.node(operator, stream, x, self.gains(), outputs=4, **settings)
        self.nodes[-1].output[1] = self.nodes[-1].output[2] = ""
        return stream, normal

    def attention(self, x: str, layer: int, *lengths_and_tables: str) -> str:
        shape = self.shape
        mixed, *_ = self.node(
            "GroupQueryAttention",
            *(self.product(x, shape.width, (shape.heads + 2 * shape.key_heads) * shape.head_size), "", ""),
            *_caches("past_key_values", layer),
            *lengths_and_tables,
            domain="com.microsoft",
            num_heads=shape.heads,
            kv_num_heads=shape.key_heads,
            local_window_size=shape.window,
            do_rotary=1,
        )
        self.nodes[-1].output.extend(_caches("present", layer))
        return self.product(mixed, shape.width, shape.width)

    def feed_forward(self, x: str) -> str:
        gate, up = (self.product(x, self.shape.width, self.shape.feed_forward) for _ in range(2))
        (gated,) = self.node("Mul", *self.node("Mul", gate, *self.node("Sigmoid", gate)), up)
        return self.product(gated, self.shape.feed_forward, self.shape.width)

    def lengths(self) -> list[str]:
        """Each row's last position, and the mask's length."""
        one, ones = (self.node("Constant", **value)[0] for value in ({"value_int": 1}, {"value_ints": [1]}))
        (last,) = self.node("Sub", *self.node("ReduceSum", "attention_mask", ones, keepdims=0), ones)
        (total,) = self.node("Gather", *self.node("Shape", "attention_mask"), one)
        return [self.node("Cast", each, to=TensorProto.INT32)[0] for each in (last, total)]

    def decoder(self) -> None:
        shape, lengths = self.shape, self.lengths()
        rates = 10000 ** -np.linspace(0, 1, shape.head_size // 2, endpoint=False)
        angles = np.outer(np.arange(shape.context), rates)
        tables = [self.constant(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)]
        (stream,) = self.node("Gather", self.uniform(-1, 1, shape.vocabulary, shape.width), "input_ids")
        (x,) = self.node("SimplifiedLayerNormalization", stream, self.gains(), epsilon=EPSILON, axis=-1)
        for layer in range(shape.layers):
            stream, x = self.add_and_normalize(stream, self.attention(x, layer, *lengths, *tables))
            stream, x = self.add_and_normalize(stream, self.feed_forward(x))
        self.product(x, shape.width, shape.vocabulary)
        self.nodes[-1].output[0] = "logits"


def _ports(shape: Shape) -> tuple[list[onnx.ValueInfoProto], list[onnx.ValueInfoProto]]:
    def port(name: str, element: int, *sizes: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, element, ["batch_size", *sizes])

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        names = (name for layer in range(shape.layers) for name in _caches(prefix, layer))
        return [port(name, TensorProto.FLOAT, shape.key_heads, length, shape.head_size) for name in names]

    inputs = [
        port("input_ids", TensorProto.INT64, "sequence_length"),
        port("attention_mask", TensorProto.INT64, "total_sequence_length"),
        *caches("past_key_values", "past_sequence_length"),
    ]
    logits = port("logits", TensorProto.FLOAT, "sequence_length", shape.vocabulary)
    return inputs, [logits, *caches("present", "total_sequence_length")]


def _genai_config(shape: Shape, file: str) -> dict[str, Any]:
    decoder = {
        "filename": file,
        "head_size": shape.head_size,
        "hidden_size": shape.width,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.key_heads,
        "num_hidden_layers": shape.layers,
    }
    model = {
        "type": "phi3",
        "context_length": shape.context,
        "vocab_size": shape.vocabulary,
        "decoder": decoder,
    }
    return {
        "model": model | {"eos_token_id": 0, "pad_token_id": 0},
        "search": {"past_present_share_buffer": True},
    }


def write(shape: Shape, path: Path) -> None:
    """Its weights, and what onnxruntime-genai needs to run it, go beside it."""
    path.parent.mkdir(exist_ok=True)
    with path.with_name(DATA).open("wb") as data:
        (writer := _Writer(shape, data)).decoder()
    graph = helper.make_graph(writer.nodes, "decoder", *_ports(shape), writer.weights)
    opsets = [helper.make_opsetid("", 22), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    path.with_name("genai_config.json").write_text(json.dumps(_genai_config(shape, path.name)))


def read_weights(path: Path) -> Iterator[NDArray[np.float32]]:
    """In the order of their use, with each product's as floats of the shape [depth, columns]."""
    arrays = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    for array in arrays:
        if array.dtype == np.uint8:
            codes = np.stack([array & 15, array >> 4], axis=-1).reshape(len(array), -1, BLOCK)
            yield ((codes.astype(np.float32) - 8) * next(arrays)[..., None]).reshape(len(array), -1).T
        else:
            yield array
