"""Models of one node, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import sureshot


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    else:
        np.testing.assert_array_equal(actual, expected)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def one_node(op, inputs, constants=(), opset=21, outputs=1, **attributes):
    """A model of one node, whose operands are the fed `inputs` and then the `constants`; and its feed."""
    feed = {f"x{i}": x for i, x in enumerate(inputs)}
    fixed = {f"c{i}": c for i, c in enumerate(constants)}
    operands = [*feed, *(name if c is not None else "" for name, c in fixed.items())]
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, operands, results, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(c, name) for name, c in fixed.items() if c is not None],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def run(*args, **kwargs):
    model, feed = one_node(*args, **kwargs)
    return sureshot.compile(model).run(feed)["y0"]


def check(*args, atol=1e-5, **kwargs):
    """Compares one node with ONNX Runtime."""
    check_model(*one_node(*args, **kwargs), atol=atol)


def check_model(model, feed, atol=1e-5):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for actual, wanted in zip(sureshot.compile(model).run(feed).values(), expected, strict=True):
        assert_same(actual, wanted, atol=atol)


def parse(text, opset=21, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model
