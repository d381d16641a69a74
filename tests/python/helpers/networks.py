"""Models of several layers, with their inputs."""

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

from helpers.one_node import floats, i64, parse
from helpers.small_models import seeded

HOSTILE_NAME = 'a*/b"\\\n#error x ??/ é @PREFIX@\\'


def parsed(text, **shapes):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')
    for seed, (name, shape) in enumerate(shapes.items()):
        terms = np.prod(shape[1:]) if len(shape) == 4 else shape[0] if len(shape) == 2 else 1
        model.graph.initializer.append(
            numpy_helper.from_array(seeded(*shape, seed=seed) / np.float32(terms**0.5), name)
        )
    return model


def vision():
    text = """vision (float[1, 3, 32, 32] x) => (float[1, 10] y) {
        a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, first)
        b = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a)
        variance = Abs (spread)
        c = BatchNormalization <epsilon = 1.0> (b, scale, shift, shift, variance)
        d = Relu (c)
        e = Conv <pads = [1, 1, 1, 1]> (d, growth)
        f = Concat <axis = 1> (b, e)
        g = Conv <group = 48, pads = [1, 1, 1, 1]> (f, depthwise)
        h = Add (f, g)
        i = GlobalAveragePool (h)
        j = Flatten (i)
        y = MatMul (j, classes)
    }"""
    each = {"scale": (32,), "shift": (32,), "spread": (32,)}
    model = parsed(
        text, first=(32, 3, 3, 3), growth=(16, 32, 3, 3), depthwise=(48, 1, 3, 3), classes=(48, 10), **each
    )
    return model, {"x": seeded(1, 3, 32, 32)}


def language():
    text = """language (int64[24] ids) => (float[24, 64] y) {
        x = Gather (table, ids)
        queries = MatMul (x, mixing)
        keys = Transpose (x)
        scores = MatMul (queries, keys)
        masked = Add (scores, mask)
        weights = Softmax (masked)
        mixed = MatMul (weights, x)
        sum = Add (mixed, x)
        normal = LayerNormalization (sum, scale)
        inner = MatMul (normal, up)
        gated = Gelu (inner)
        y = MatMul (gated, down)
    }"""
    model = parsed(text, table=(50, 64), mixing=(64, 64), scale=(64,), up=(64, 512), down=(512, 64))
    mask = np.triu(np.full((24, 24), np.finfo(np.float32).min), 1)
    model.graph.initializer.append(numpy_helper.from_array(mask, "mask"))
    return model, {"ids": np.arange(24) * 2}


def encoder():
    """A layer of a transformer, with the shape arithmetic of an export."""
    return parse(
        """g (float[batch, seq, 32] x, int64[batch, seq] mask) => (y, pooled) {
        shape = Shape(x) b = Gather(shape, zero) s = Gather(shape, one)
        steps = Range(zero, s, one) places = Gather(table, steps) h = Add(x, places)
        bs = Unsqueeze(b, first) ss = Unsqueeze(s, first) split = Concat<axis = 0>(bs, ss, heads)
        flat = Reshape(h, rows) p = MatMul(flat, w) q4 = Reshape(p, split)
        q = Transpose<perm = [0, 2, 1, 3]>(q4) k = Transpose<perm = [0, 2, 3, 1]>(q4) scores = MatMul(q, k)
        real = Cast<to = 1>(mask) penalty = Log(real) wide = Unsqueeze(penalty, middle)
        square = Concat<axis = 0>(bs, only, ss, ss) all = Expand(wide, square)
        masked = Add(scores, all) shares = Softmax(masked) mixed = MatMul(shares, q)
        tokens = Transpose<perm = [0, 2, 1, 3]>(mixed) y = Reshape(tokens, shape)
        sum = ReduceSum(y, only) count = Cast<to = 1>(s) pooled = Div(sum, count) }""",
        zero=i64(0), one=i64(1), first=i64([0]), only=i64([1]), middle=i64([1, 2]), heads=i64([4, -1]),
        rows=i64([-1, 32]), table=floats(100, 32), w=floats(32, 32) / 12,
    )  # fmt: skip


def text(batch, seq):
    mask = np.ones((batch, seq), np.int64)
    mask[-1, 1 + seq // 2 :] = 0
    return {"x": floats(batch, seq, 32), "mask": mask}


def chain(length):
    model = parse(f"g (float[3] t0) => (y) {{ y = Neg(t{length}) }}", one=np.float32(1))
    model.graph.node.extend(helper.make_node("Add", [f"t{i}", "one"], [f"t{i + 1}"]) for i in range(length))
    return model
