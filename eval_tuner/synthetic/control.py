"""A small model whose run decides everything: a branch, a loop, and the sizes of its tensors."""

import numpy as np
import onnx

from eval_tuner.checking.inputs import Tensors

WIDTH = 32

_TEXT = f"""
<ir_version: 9, opset_import: ["": 19]>
control (float[rows, {WIDTH}] x, int64 trips, bool is_long) => (float[?, ?, {WIDTH}] steps, int64[3, ?] found)
<float zero = {{0}}, int64[2] thrice = {{3, 1}}> {{
  start = If(is_long) <
    then_branch = long () => (float[?, {WIDTH}] tiled) {{ tiled = Tile(x, thrice) }},
    else_branch = short () => (float[?, {WIDTH}] plain) {{ plain = Relu(x) }}>
  last, steps = Loop(trips, , start) <
    body = trip (int64 i, bool go, float[?, {WIDTH}] old)
        => (bool more, float[?, {WIDTH}] new, float[?, {WIDTH}] step) {{
      more = Identity(go)
      product = MatMul(old, weights)
      new = Tanh(product)
      step = Identity(new)
    }}>
  is_positive = Greater(steps, zero)
  found = NonZero(is_positive)
}}"""


def control_model() -> onnx.ModelProto:
    model = onnx.parser.parse_model(_TEXT)
    weights = np.random.default_rng(0).normal(0, WIDTH**-0.5, (WIDTH, WIDTH)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    return model


def control_feed(rows: int, trips: int, is_long: bool) -> Tensors:
    return {"x": np.ones((rows, WIDTH), np.float32), "trips": np.array(trips), "is_long": np.array(is_long)}
