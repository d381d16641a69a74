"""One compile of a model, compared with ONNX Runtime on several inputs."""

import numpy as np
import onnxruntime
import pytest

import sureshot
from helpers.one_node import assert_same, f32, i64, parse

#: The initializers that a model's text may name.
CONSTANTS = {
    **{
        name: i64(value)
        for name, value in {"zero": 0, "one": 1, "two": 2, "last": -1, "forever": 2**63 - 1}.items()
    },
    "axis0": i64([0]),
    "axis1": i64([1]),
    "yes": np.array(True),
    "nought": f32(0),
    "half": f32(0.5),
}


def model_of(text, **weights):
    return parse(text, **{**CONSTANTS, **weights})


def agree(model, *feeds, build=sureshot.compile):
    """Returns the compiled model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    reference = onnxruntime.InferenceSession(model.SerializeToString(), options)
    compiled = build(model)
    for feed in feeds:
        for actual, wanted in zip(compiled.run(feed).values(), reference.run(None, feed), strict=True):
            assert_same(actual, wanted, rtol=1e-4, atol=1e-5)
    return compiled


def refusal(model, **options):
    with pytest.raises(sureshot.Error) as caught:
        sureshot.compile(model, **options)
    return str(caught.value)


def launches(compiled):
    return len(compiled.info["kernels"])
