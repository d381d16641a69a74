"""Operators, in the cases that are easy to get wrong: against ONNX Runtime, NumPy or known values."""

import itertools

import numpy as np
import onnx
import pytest

import sureshot
from helpers.one_node import assert_same, check, f32, floats, i64, parse, run

INT64 = np.iinfo(np.int64)
INF, NAN = np.inf, np.nan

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
    {"kernel_shape": [2, 1], "strides": [2, 5], "auto_pad": "VALID", "ceil_mode": 1},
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
    ("x", "w", "attributes"),
    [
        ((1, 4, 5, 6), (4, 3, 3, 3), {"strides": [2, 3], "output_padding": [1, 2], "pads": [1, 0, 2, 1]}),
        ((2, 4, 5, 6), (4, 3, 4, 2), {"strides": [2, 2], "group": 2, "dilations": [2, 3]}),
        ((1, 4, 5, 6), (4, 1, 4, 4), {"strides": [2, 2], "group": 4, "pads": [1, 1, 1, 1]}),
        ((1, 2, 4, 4), (2, 3, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
        ((1, 2, 4, 4), (2, 3, 3, 4), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
        ((1, 2, 4, 4), (2, 3, 3, 3), {"strides": [2, 2], "output_shape": [8, 6]}),
        ((1, 2, 4, 4), (2, 3, 3, 3), {"strides": [2, 2], "output_shape": [8, 7], "auto_pad": "SAME_UPPER"}),
        ((1, 2, 4, 4), (2, 3, 3, 3), {"strides": [3, 2], "output_shape": [13, 9], "output_padding": [1, 1]}),
        ((1, 2, 3, 4), (2, 3, 2, 3), {"strides": [5, 2], "auto_pad": "SAME_UPPER"}),
        ((1, 2, 3), (2, 3, 2), {"strides": [5], "auto_pad": "SAME_LOWER", "output_padding": [1]}),
        ((1, 3, 7), (3, 2, 1), {"strides": [3], "pads": [4, 5]}),
        ((1, 2, 3, 3, 2), (2, 2, 2, 3, 2), {"strides": [2, 1, 2]}),
    ],
    ids=str,
)
def test_conv_transpose(x, w, attributes):
    check(
        "ConvTranspose", [floats(*x)], [floats(*w), floats(w[1] * attributes.get("group", 1))], **attributes
    )


@pytest.mark.parametrize(
    ("a", "b"),
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 2)), ((3, 0), (0, 2))],
    ids=str,
)
def test_matmul_broadcasts_like_numpy(a, b):
    assert_same(run("MatMul", [floats(*a), floats(*b)]), np.asarray(floats(*a) @ floats(*b)))


COORDINATES = ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"]


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("coordinates", [*COORDINATES, "tf_half_pixel_for_nn"])
def test_nearest_resize(coordinates, rounding):
    modes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    shrink = 0.7 if coordinates == "half_pixel_symmetric" else 0.75  # for its ties, see the next test
    check("Resize", [floats(1, 2, 5, 6)], [None, f32([1, 1, 2, shrink])], **modes)
    check("Resize", [floats(1, 2, 5, 6)], [None, None, i64([1, 2, 1, 14])], **modes)


@pytest.mark.parametrize(
    ("rounding", "sources"), [("round_prefer_floor", [0, 2, 3, 4]), ("round_prefer_ceil", [1, 2, 3, 5])]
)
def test_ties_of_a_symmetric_resize(rounding, sources):
    """The coordinates are 1/2, 11/6, 19/6 and 9/2. ONNX Runtime's first comes out as 0.49999997."""
    modes = f'coordinate_transformation_mode = "half_pixel_symmetric", nearest_mode = "{rounding}"'
    model = parse(f"g (float[6] x) => (y) {{ y = Resize<{modes}>(x, , scales) }}", scales=f32([0.75]))
    assert sureshot.compile(model).run({"x": f32(range(6))})["y"].tolist() == sources


@pytest.mark.parametrize(
    "mode", [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "exclude_outside": 1}], ids=str
)
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_interpolating_resize(coordinates, mode):
    mode = mode | {"coordinate_transformation_mode": coordinates}
    check("Resize", [floats(1, 2, 5, 6)], [None, f32([1, 1, 1.7, 0.75])], **mode)
    check("Resize", [floats(1, 2, 5, 6)], [None, None, i64([1, 2, 1, 14])], **mode)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_of_a_region_by_scales_that_give_no_whole_size(mode):
    operands = [f32([0, 0, 0.1, -0.2, 1, 1, 0.8, 1.3]), f32([1, 1, 1.7, 0.75])]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    check("Resize", [floats(1, 2, 5, 6)], operands, mode=mode, **crop)


@pytest.mark.parametrize("scales", [(0.6, 0.3), (1.5, 0.75), (0.5, 2.6)], ids=str)
def test_nearest_resize_of_opset_10(scales):
    check("Resize", [floats(1, 2, 7, 9)], [f32([1, 1, *scales])], opset=10)


def test_a_linear_resize_of_opset_10_rounds_integers_once():
    x, scales = np.random.default_rng(0).integers(0, 256, (1, 2, 7, 9), np.uint8), f32([1, 1, 2, 2])
    exact = run("Resize", [x.astype(np.float32)], [scales], opset=10, mode="linear")
    assert_same(run("Resize", [x], [scales], opset=10, mode="linear"), exact.round().astype(np.uint8))


@pytest.mark.parametrize("onesided", [0, 1])
def test_stft_of_a_signal_without_an_axis_of_parts(onesided):
    check("STFT", [floats(2, 40)], [i64(5), floats(16), i64(16)], onesided=onesided)


def test_each_bin_of_a_flat_signal_has_a_phase():
    window = f32(np.hanning(21)[:-1])
    bins = run("STFT", [np.repeat(floats(1, 500), 20, axis=1)], [i64(20), window, i64(20)])
    assert (bins != 0).any(axis=-1).all()


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("length", [5, 12, 16])
def test_inverse_dft(length, parts):
    check("DFT", [floats(2, 12, 3, parts)], [i64(length), i64(1)], inverse=1)


def test_squeeze_with_an_empty_list_of_axes():
    check("Squeeze", [floats(1, 3, 1)], [i64([])])


def test_max_unpool_counts_its_indices_in_the_given_shape():
    operands = [i64([[[[6, 8], [16, 23]], [[25, 28], [41, 49]]]]), i64([1, 2, 5, 5])]
    check("MaxUnpool", [floats(1, 2, 2, 2)], operands, kernel_shape=[2, 2], strides=[2, 2])


def test_resize_of_a_region_that_is_an_input():
    crop = {
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 9.0,
        "mode": "linear",
    }
    check(
        "Resize",
        [floats(1, 1, 5, 6), f32([0, 0, 0.2, -0.3, 1, 1, 1.4, 0.7])],
        [None, i64([1, 1, 4, 7])],
        **crop,
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_in_old_opsets(mode):
    check("Resize", [floats(1, 2, 5, 6)], [f32([1, 1, 2, 1.5])], opset=10, mode=mode)
    check("Upsample", [floats(1, 2, 5, 6)], opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 3.0])


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, {}),
        ("GRU", 3, {"linear_before_reset": 0}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.7}),
    ],
    ids=str,
)
def test_recurrent_layers_stop_at_each_length(op, gates, attributes, direction):
    count = 2 if direction == "bidirectional" else 1
    weights = [floats(count, gates * 5, 3), floats(count, gates * 5, 5) / 2, floats(count, gates * 10)]
    states = [floats(count, 4, 5)] + ([-floats(count, 4, 5), floats(count, 15)] if op == "LSTM" else [])
    for lengths in (None, np.array([6, 1, 4, 0], np.int32)):
        check(
            op,
            [floats(6, 4, 3)],
            [*weights, lengths, *states],
            outputs=3 if op == "LSTM" else 2,
            hidden_size=5,
            direction=direction,
            **attributes,
        )


def test_recurrent_activations_take_their_parameters_in_order():
    activations = {
        "activations": ["HardSigmoid", "LeakyRelu", "Softsign"],
        "activation_alpha": [0.3, 0.1],
        "activation_beta": [0.4],
    }
    check("LSTM", [floats(3, 2, 3)], [floats(1, 8, 3), floats(1, 8, 2)], hidden_size=2, **activations)


@pytest.mark.parametrize(
    ("extent", "count"), [(1, 1), (7, 0), (33, 33), (1000, 1), (1000, 37), (70_001, 300)]
)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_keeps_ties_in_order(extent, count, largest):
    check("TopK", [np.round(floats(2, extent) * 20)], [i64([count])], outputs=2, largest=largest)


def test_top_k_takes_nan_for_the_greatest():
    assert_same(run("TopK", [f32([1, NAN, INF, -INF, NAN])], [i64([4])]), f32([NAN, NAN, INF, 1]))


@pytest.mark.parametrize("extent", [1, 16, 17, 257, 100_000])
def test_cumulative_sum_of_any_length(extent):
    x = (floats(extent, 2) * 100).astype(np.int64)
    assert_same(run("CumSum", [x], [i64(0)]), np.cumsum(x, 0))
    check("CumSum", [x], [i64(0)], exclusive=1, reverse=1)


def test_cumulative_sum_is_not_spoilt_by_what_comes_later():
    x = f32([1] * 20 + [INF, NAN])
    assert_same(run("CumSum", [x], [i64(0)]), np.cumsum(x))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatter_with_many_updates_to_one_place(reduction):
    indices = np.random.default_rng(0).integers(-500, 500, (5000, 1))
    x, updates = (floats(500, 3) * 9).astype(np.int64), (floats(5000, 3) * 3).astype(np.int64)
    expected = x.copy()
    for index, update in zip(indices[:, 0], updates, strict=True):
        function = {
            "none": lambda _, b: b,
            "add": np.add,
            "mul": np.multiply,
            "min": np.minimum,
            "max": np.maximum,
        }
        expected[index] = function[reduction](expected[index], update)
    assert_same(run("ScatterND", [x, indices, updates], reduction=reduction), expected)
    assert_same(run("ScatterND", [x], [indices, updates], reduction=reduction), expected)


@pytest.mark.parametrize("op", ["ScatterElements", "ScatterND"])
def test_scatter_refuses_an_index_out_of_range(op):
    indices = i64([0, 3]) if op == "ScatterElements" else i64([[0], [3]])
    with pytest.raises(sureshot.Error, match="out of range"):
        run(op, [floats(3), indices, floats(2)])
    with pytest.raises(sureshot.Error, match="out of range"):
        run(op, [floats(3)], [indices, floats(2)])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ba,cb", [(3, 4), (5, 3)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...i->...", [(3, 2, 3)]),
        ("ab,bc,cd,d->a", [(2, 3), (3, 4), (4, 5), (5,)]),
        ("Ab, b -> bA", [(2, 3), (1,)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [np.asarray(floats(*shape)) for shape in shapes]
    assert_same(
        run("Einsum", operands, equation=equation), np.asarray(np.einsum(equation, *operands)), atol=1e-5
    )


@pytest.mark.parametrize("storage_order", [0, 1])
def test_max_pool_indices_count_through_the_batch(storage_order):
    check(
        "MaxPool", [np.round(floats(2, 3, 5, 6))], outputs=2, storage_order=storage_order, **POOL_WINDOWS[0]
    )


def test_sampling_operators():
    x, boxes = floats(2, 4, 6, 7), f32([[0, 1, 5, 4], [-3, -3, 20, 2], [2, 2, 2.2, 2.1]])
    for opset in (10, 16):
        check(
            "RoiAlign",
            [x, boxes, i64([1, 0, 1])],
            opset=opset,
            sampling_ratio=2,
            output_height=2,
            output_width=3,
        )
    check(
        "GridSample",
        [floats(1, 2, 3, 4, 5), floats(1, 2, 3, 2, 3) * 2],
        opset=20,
        mode="nearest",
        padding_mode="reflection",
    )
    check("Col2Im", [floats(2, 12, 8)], [i64([5, 7]), i64([2, 3])], strides=[3, 2], pads=[0, 1, 1, 1])
    offsets = [floats(2, 24, 5, 3), floats(6), floats(2, 12, 5, 3)]
    check("DeformConv", [x, floats(6, 2, 2, 3), *offsets], opset=19, group=2, offset_group=2, strides=[1, 2])


def test_determinant_needs_pivots():
    x = np.stack([floats(5, 5), np.eye(5, dtype=np.float32)[::-1], np.zeros((5, 5), np.float32)])
    assert_same(run("Det", [x]), np.linalg.det(x))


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
        ("BatchNormalization", [floats(1, 2)] + [floats(2)] * 4, {"opset": 9, "outputs": 3}, "training mode"),
        ("Cast", [floats(2)], {"to": onnx.TensorProto.STRING}, "string is not supported"),
        ("Conv", [floats(1, 3, 4, 4), floats(2, 2, 1, 1)], {}, r"expect 2 channels, but .* \[1, 3, 4, 4\]"),
        ("Einsum", [floats(2, 3)], {"equation": "ij->ik"}, "does not fit its 1 operands"),
        ("Einsum", [floats(2), floats(3)], {"equation": "i,i"}, "do not broadcast"),
        ("Exp", [i64([2])], {}, "only floats"),
        ("LayerNormalization", [floats(2)] * 2, {"outputs": 4}, 'output 3, "y3", is not supported'),
        ("MaxPool", [floats(1, 1, 4)], {"kernel_shape": [2], "strides": [0]}, "must be positive"),
        ("MaxPool", [floats(1, 1, 4)], {"kernel_shape": [-(2**63)]}, "must be positive"),
        ("Relu", [floats(2)], {"slope": 0.5}, 'attribute "slope" is not supported'),
        ("Relu", [floats(2), floats(2)], {}, 'input 1, "x1", is not supported'),
        ("Unsqueeze", [floats(2), i64([0])], {}, '"x1" must be known when compiling'),
        ("Resize", [floats(2)], {"mode": "lanczos"}, 'mode = "lanczos" is not supported'),
        ("Softmax", [floats(2)], {"axis": 1}, "rank 1 has no axis 1"),
    ],
)
def test_refusals_name_the_node_and_the_fault(op, inputs, attributes, message):
    with pytest.raises(sureshot.Error, match=rf'node "y0" \({op}\): .*{message}'):
        run(op, inputs, **attributes)


@pytest.mark.parametrize("node", ["GatherND(x, at)", "ScatterND(x, at, one)"])
def test_a_constant_tuple_out_of_range_is_refused(node):
    model = parse(f"g (float[4, 2] x) => (y) {{ y = {node} }}", at=i64([[3, 2]]), one=f32([1]))
    with pytest.raises(sureshot.Error, match="index 2 is out of range"):
        sureshot.compile(model)
