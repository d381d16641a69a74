"""Operators, against ONNX's own tests and, for the cases that are easy to get wrong, against ONNX Runtime."""

import itertools
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import sureshot
from eval_tuner import conformance

DOCS = Path(__file__).parents[2] / "docs" / "operators.md"
INT64 = np.iinfo(np.int64)
INF, NAN = np.inf, np.nan


def documented_operators():
    table = DOCS.read_text().split("## Supported")[1].split("##")[0].strip().splitlines()[2:]
    return {name for row in table for name in re.findall(r"\w+", row.split("|")[2])}


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    else:
        np.testing.assert_array_equal(actual, expected)


def test_onnx_cases_are_right_or_refused():
    supported = documented_operators()
    passed, wrong = [], {}
    for case in (case for case in conformance.cases() if case.operators <= supported):
        try:
            compiled = sureshot.compile(case.model)
        except sureshot.Error:
            continue
        if complaint := conformance.difference(compiled.run(case.inputs), case.expected()):
            wrong[case.name] = complaint
        passed.append(case)
    assert wrong == {}
    assert len(passed) >= 1020
    assert set().union(*(case.operators for case in passed)) == supported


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
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feed


def run(*args, **kwargs):
    model, feed = one_node(*args, **kwargs)
    return sureshot.compile(model).run(feed)["y0"]


def check(*args, atol=1e-5, **kwargs):
    """Compares one node with ONNX Runtime."""
    model, feed = one_node(*args, **kwargs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for actual, wanted in zip(sureshot.compile(model).run(feed).values(), expected, strict=True):
        assert_same(actual, wanted, atol=atol)


POOL_WINDOWS = [
    {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1},
    {
        "kernel_shape": [2, 2],
        "strides": [2, 2],
        "pads": [1, 1, 1, 1],
        "ceil_mode": 1,
    },  # starts in the padding
    {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 2, 0, 1]},
    {"kernel_shape": [4, 2], "strides": [2, 2], "auto_pad": "SAME_UPPER"},
    {"kernel_shape": [4, 2], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
    {"kernel_shape": [2, 3], "strides": [3, 2], "auto_pad": "VALID"},
]


@pytest.mark.parametrize("window", POOL_WINDOWS, ids=str)
def test_max_pool_never_chooses_padding(window):
    check("MaxPool", [-1 - abs(floats(2, 3, 7, 8))], opset=22, **window)


@pytest.mark.parametrize("count_include_pad", [0, 1])
@pytest.mark.parametrize("window", POOL_WINDOWS, ids=str)
def test_average_pool_counts_the_right_elements(window, count_include_pad):
    check("AveragePool", [floats(2, 3, 7, 8)], opset=22, count_include_pad=count_include_pad, **window)


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((1, 3, 7, 8), (5, 3, 2, 4), {"auto_pad": "SAME_UPPER", "strides": [2, 3]}),
        ((1, 3, 7, 8), (5, 3, 2, 4), {"auto_pad": "SAME_LOWER", "strides": [2, 3]}),
        ((1, 3, 8, 8), (5, 3, 1, 1), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ((2, 4, 6, 7), (6, 2, 3, 3), {"group": 2, "pads": [0, 2, 3, 1], "dilations": [2, 1]}),
        ((1, 4, 6, 7), (8, 1, 3, 3), {"group": 4, "pads": [1, 1, 1, 1], "strides": [2, 1]}),
        ((1, 2, 3, 3), (3, 2, 1, 1), {"pads": [2, 2, 2, 2]}),
        ((2, 3, 11), (4, 3, 4), {"pads": [3, 0], "dilations": [2]}),
        ((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), {"pads": [1, 0, 1, 0, 2, 1], "strides": [1, 2, 2]}),
    ],
    ids=str,
)
def test_conv(x, w, attributes):
    check("Conv", [floats(*x)], [floats(*w), floats(w[0])], **attributes)


@pytest.mark.parametrize(
    ("a", "b"),
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 2)), ((3, 0), (0, 2))],
    ids=str,
)
def test_matmul_broadcasts_like_numpy(a, b):
    assert_same(run("MatMul", [floats(*a), floats(*b)]), np.asarray(floats(*a) @ floats(*b)))


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
def test_nearest_resize(coordinates, rounding):
    modes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    check("Resize", [floats(1, 2, 5, 6)], [None, f32([1, 1, 2, 0.75])], **modes)
    check("Resize", [floats(1, 2, 5, 6)], [None, None, i64([1, 2, 1, 14])], **modes)


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [
        (1, INT64.max, 1),
        (INT64.min, 3, 2),
        (INT64.max, INT64.min, -1),
        (-2, -100, -3),
        (4, 2, 1),
        (2, 4, -1),
        (1, INT64.max, INT64.max),
        (-1, INT64.min, INT64.min),
    ],
)
def test_slice_clamps_its_bounds(start, end, step):
    x = floats(2, 7)
    assert_same(run("Slice", [x], [i64([start]), i64([end]), i64([-1]), i64([step])]), x[:, start:end:step])


def test_reshape_copies_zeros_and_infers_one_dimension():
    check("Reshape", [floats(2, 3, 4)], [i64([0, -1, 2])])
    check("Reshape", [floats(1, 1)], [i64([])])
    check("Reshape", [floats(0, 3)], [i64([3, 0])], allowzero=1)


@pytest.mark.parametrize("indices", [-1, 2, [0], [[-3, 2], [1, 1]], []], ids=str)
def test_gather_takes_scalar_and_negative_indices(indices):
    check("Gather", [floats(2, 3, 4)], [i64(indices)], axis=1)
    check("Gather", [floats(2, 3, 4), np.array(indices, np.int32)], axis=1)


@pytest.mark.parametrize("index", [3, -4])
def test_gather_refuses_an_index_out_of_range(index):
    with pytest.raises(sureshot.Error, match=f"index {index} is out of range"):
        run("Gather", [floats(3)], [i64([0, index])])
    with pytest.raises(sureshot.Error):
        run("Gather", [floats(3), i64([0, index])])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_may_be_wider_than_the_tensor_or_negative(mode):
    x = floats(3, 5)
    expected = np.pad(x[:, 1:], [(4, 7), (0, 2)], mode)
    assert_same(run("Pad", [x], [i64([4, -1, 7, 2])], mode=mode), expected)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_changes_meaning_at_opset_13(op, opset):
    check(op, [floats(2, 3, 4)], opset=opset)
    check(op, [floats(2, 3, 4)], opset=opset, axis=1)


@pytest.mark.parametrize(
    ("op", "opset", "attributes"),
    [
        ("Clip", 10, {"min": -0.5}),
        ("Pad", 10, {"pads": [0, 1, 2, 1, 0, 0], "value": 1.5}),
        ("ReduceMean", 17, {"axes": [0, -1], "keepdims": 0}),
        ("ReduceSum", 12, {"axes": [2]}),
        ("Slice", 9, {"starts": [1], "ends": [-1], "axes": [2]}),
        ("Split", 12, {"split": [1, 3], "axis": 2, "outputs": 2}),
        ("Squeeze", 12, {"axes": [-2]}),
        ("Unsqueeze", 12, {"axes": [4, 0]}),
    ],
)
def test_attributes_that_later_became_inputs(op, opset, attributes):
    check(op, [floats(2, 1, 4)], opset=opset, **attributes)
    with pytest.raises(sureshot.Error):
        run(op, [floats(2, 1, 4)], opset=opset + 1, **attributes)


def test_scalars():
    check("Add", [f32(2), f32(3)])
    check("ReduceSum", [f32(2)])
    check("Expand", [f32(2)], [i64([2, 3])])
    check("Where", [np.array(True), f32(1), floats(3)])


def test_empty_tensors():
    check("Add", [floats(0, 3), floats(1, 3)])
    check("Concat", [floats(2, 0), floats(2, 3), floats(2, 0), floats(2, 1)], axis=1)
    check("Concat", [floats(0, 2), floats(0, 3)], axis=1)
    check("Split", [floats(3)], [i64([0, 3, 0])], outputs=3)
    for op, identity in [("ReduceSum", 0), ("ReduceProd", 1), ("ReduceMax", -INF), ("ReduceMean", NAN)]:
        assert_same(run(op, [floats(2, 0)], [i64([1])]), f32([[identity], [identity]]))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division_of_negatives(dtype):
    a, b = np.array([7, -7, 7, -7, 0], dtype), np.array([2, 2, -2, -2, -3], dtype)
    assert_same(run("Div", [a, b]), np.array([3, -3, -3, 3, 0], dtype))
    assert_same(run("Mod", [a, b]), np.mod(a, b))
    assert_same(run("Mod", [a, b], fmod=1), np.fmod(a, b))


def test_int64_stays_exact_past_the_precision_of_a_double():
    big = i64([2**53 + 1, -(2**60) - 1])
    assert_same(run("Add", [big], [i64(2**53 + 1)]), big + 2**53 + 1)
    assert_same(run("Equal", [big, big - 1]), np.array([False, False]))
    assert_same(run("ReduceMax", [big]), big[:1])
    assert_same(run("Range", [], [big[0], big[0] + 3, i64(2)]), big[0] + i64([0, 2]))
    assert_same(
        run("Pow", [i64([3, -3, -1, 2, 0]), i64([39, 39, 101, -1, 0])]), i64([3**39, -(3**39), -1, 0, 1])
    )


@pytest.mark.parametrize("x", [f32([0, -0.0, 0.25, -3, NAN]), i64([0, 256, 2**32, -1])], ids=["float", "int"])
def test_cast_to_bool_tests_for_zero(x):
    assert_same(run("Cast", [x], to=onnx.TensorProto.BOOL), x != 0)


def test_pow_has_the_special_cases_of_c():
    values = [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, INF, -INF, NAN]
    x, y = f32(list(itertools.product(values, values))).T.copy()
    with np.errstate(all="ignore"):
        assert_same(run("Pow", [x, y]), np.power(x, y))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.5, 17])
def test_pow_by_a_constant(exponent):
    check("Pow", [f32([-3, -0.5, 0, 0.5, 3])], [f32([[exponent]])])


def test_softmax_of_large_values_and_masked_rows():
    lowest = np.finfo(np.float32).min
    x = f32([[1e4, 1e4, -1e4], [0, -INF, -INF], [lowest, lowest, lowest], [-INF, -INF, -INF]])
    assert_same(run("Softmax", [x]), f32([[0.5, 0.5, 0], [1, 0, 0], [1 / 3] * 3, [NAN] * 3]))


def test_layer_norm_of_a_flat_row_and_of_a_large_mean():
    x = f32([[5] * 8, [10_001, 9_999] * 4])
    y = run("LayerNormalization", [x], [np.ones(8, np.float32)], epsilon=1e-12)
    assert_same(y, f32([[0] * 8, [1, -1] * 4]))


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("Elu", {}, [-1, 100]),
        ("Erf", {}, [-1, 1]),
        ("Gelu", {}, [0, 100]),
        ("Gelu", {"approximate": "tanh"}, [0, 100]),
        ("HardSigmoid", {}, [0, 1]),
        ("HardSwish", {}, [0, 100]),
        ("LeakyRelu", {}, [-1, 100]),
        ("Mish", {}, [0, 100]),
        ("Relu", {}, [0, 100]),
        ("Sigmoid", {}, [0, 1]),
        ("Softplus", {}, [0, 100]),
        ("Tanh", {}, [-1, 1]),
    ],
)
def test_activations_saturate_and_pass_nan_on(op, attributes, expected):
    assert_same(run(op, [f32([-100, 100, NAN])], **attributes), f32([*expected, NAN]))


def test_nan_passes_through_extremes():
    a, b = f32([NAN, 1, 2]), f32([1, NAN, 3])
    assert_same(run("Max", [a, b]), f32([NAN, NAN, 3]))
    assert_same(run("Min", [a, b]), f32([NAN, NAN, 2]))
    assert_same(run("Clip", [a], [f32(0), f32(1.5)]), f32([NAN, 1, 1.5]))
    assert_same(run("ReduceMax", [b]), f32([NAN]))
    assert_same(run("ArgMin", [b]), i64([1]))
    assert_same(run("MaxPool", [a.reshape(1, 1, 3)], kernel_shape=[2]), f32([[[NAN, 2]]]))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [floats(2), floats(3)], {}, r"\[2\] and \[3\] do not broadcast"),
        ("Add", [floats(2), i64([1, 2])], {}, "float32 and int64"),
        ("BatchNormalization", [floats(1, 2)] + [floats(2)] * 4, {"training_mode": 1}, "training mode"),
        ("Cast", [floats(2)], {"to": onnx.TensorProto.FLOAT16}, "float16 is not supported"),
        ("Conv", [floats(1, 3, 4, 4), floats(2, 2, 1, 1)], {}, r"expect 2 channels, but .* \[1, 3, 4, 4\]"),
        ("Exp", [np.ones(2)], {}, "only float32"),
        (
            "MaxPool",
            [floats(1, 1, 4)],
            {"kernel_shape": [2], "outputs": 2},
            'output 1, "y1", is not supported',
        ),
        ("MaxPool", [floats(1, 1, 4)], {"kernel_shape": [2], "strides": [0]}, "must be positive"),
        ("Relu", [floats(2)], {"slope": 0.5}, 'attribute "slope" is not supported'),
        ("Relu", [floats(2), floats(2)], {}, 'input 1, "x1", is not supported'),
        ("Reshape", [floats(2), i64([2])], {}, '"x1" must be known when compiling'),
        ("Resize", [floats(2)], {"mode": "cubic"}, 'mode = "cubic" is not supported'),
        ("Softmax", [floats(2)], {"axis": 1}, "rank 1 has no axis 1"),
    ],
)
def test_refusals_name_the_node_and_the_fault(op, inputs, attributes, message):
    with pytest.raises(sureshot.Error, match=rf'node "y0" \({op}\): .*{message}'):
        run(op, inputs, **attributes)
