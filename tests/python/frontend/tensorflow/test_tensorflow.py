"""Frozen TensorFlow graphs, without TensorFlow. test_tensorflow_operators.py compares with it."""

import itertools
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sureshot
from eval_tuner.checking.accuracy import difference
from helpers.cli import command
from helpers.graphdef import Graph, field, shape_of, unrolled_lstm
from helpers.one_node import floats
from helpers.places import SHARED

DATA = SHARED / "data/tensorflow"


def refusal(model, **options):
    with pytest.raises(sureshot.Error) as caught:
        sureshot.compile(model, **options)
    return str(caught.value)


def run(op, x, *operands, **attributes):
    graph = Graph()
    graph.add(op, graph.placeholder("x", x.shape, x.dtype), *operands, name="y", **attributes)
    return sureshot.compile(graph).run({"x": x})["y:0"]


@pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data/tensorflow is not there")
def test_real_graphs_match_tensorflow():
    complaints = {}
    for path in DATA.glob("*.pb"):
        inputs, expected = (dict(np.load(path.with_suffix(suffix))) for suffix in (".in.npz", ".out.npz"))
        model = sureshot.compile(path, shapes={name: x.shape for name, x in inputs.items()})
        complaints[path.stem] = difference(model.run(inputs), expected)
    assert len(complaints) >= 45
    assert {name: text for name, text in complaints.items() if text} == {}


def test_strided_slice_is_numpy_indexing():
    x = floats(3, 4, 5)
    entries = [
        1,
        -1,
        None,
        ...,
        slice(None),
        slice(1, None, 2),
        slice(None, -2),
        slice(None, None, -1),
        slice(3, 0, -2),
        slice(-9, None, -1),
        slice(9, -9, -1),
        slice(2, 1),
    ]
    everything = [
        index
        for count in (1, 2, 3)
        for index in itertools.product(entries, repeat=count)
        if index.count(...) < 2
    ]
    graph, expected = Graph(), {}
    graph.placeholder("x", x.shape)
    for index in everything[::7]:
        parts = [
            each if isinstance(each, slice) else slice(each if isinstance(each, int) else 0, 0)
            for each in index
        ]
        masks = {
            "begin_mask": [part.start is None for part in parts],
            "end_mask": [part.stop is None for part in parts],
            "ellipsis_mask": [each is ... for each in index],
            "new_axis_mask": [each is None for each in index],
            "shrink_axis_mask": [isinstance(each, int) for each in index],
        }
        bounds = np.array([(part.start or 0, part.stop or 0, part.step or 1) for part in parts], np.int32).T
        name = graph.add(
            "StridedSlice",
            "x",
            *bounds,
            **{key: sum(bit << i for i, bit in enumerate(bits)) for key, bits in masks.items()},
        )
        expected[f"{name}:0"] = x[index]
    results = sureshot.compile(graph).run({"x": x})
    assert list(results) == list(expected)
    assert difference(results, expected) == ""


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_floor_division_of_negatives(dtype):
    a, b = np.array([7, -7, 7, -7, 6], dtype), np.array([2, 2, -2, -2, -3], dtype)
    assert_array_equal(run("FloorDiv", a, b), a // b)
    assert_array_equal(run("FloorMod", a, b), a % b)
    assert_array_equal(run("TruncateDiv", a, b), np.trunc(a / b))


def test_both_layouts_give_the_same():
    x, w, parameter = floats(2, 7, 6, 4), floats(3, 2, 4, 4), abs(floats(4))
    for op, operands, attributes in [
        ("Conv2D", [w], {"strides": [1, 2, 1, 1], "padding": "SAME"}),
        (
            "DepthwiseConv2dNative",
            [w],
            {"strides": [1, 1, 1, 1], "dilations": [1, 2, 3, 1], "padding": "VALID"},
        ),
        ("AvgPool", [], {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1], "padding": "SAME"}),
        ("BiasAdd", [parameter], {}),
        ("FusedBatchNormV3", [parameter] * 4, {"is_training": False}),
        ("DepthToSpace", [], {"block_size": 2}),
    ]:
        moved = {
            key: [value[i] for i in (0, 3, 1, 2)] if isinstance(value, list) else value
            for key, value in attributes.items()
        }
        first = run(op, x.transpose(0, 3, 1, 2).copy(), *operands, data_format="NCHW", **moved)
        assert_allclose(first.transpose(0, 2, 3, 1), run(op, x, *operands, **attributes), atol=1e-5)


def conditional(flag, op_when_training):
    """y = op(x) + 1 if training, and else x * 2, as tf.cond leaves it."""
    graph = Graph()
    x, training = graph.placeholder("x", [3]), flag(graph)
    pivot = graph.add("Switch", training, training)
    when_not, when_so = graph.add("Identity", pivot), graph.add("Identity", f"{pivot}:1")
    graph.add("Identity", f"{pivot}:1", name="unread_pivot")
    data = graph.add("Switch", x, training)
    trains = graph.add(
        "AddV2", graph.add(op_when_training, f"{data}:1"), graph.constant(np.float32(1), f"^{when_so}")
    )
    infers = graph.add("Mul", data, graph.constant(np.float32(2), f"^{when_not}"))
    graph.add("Identity", graph.add("Merge", infers, trains, N=2), name="y")
    return graph


@pytest.mark.parametrize(
    "flag",
    [
        lambda graph: graph.constant(False),
        lambda graph: graph.add("PlaceholderWithDefault", np.array(False), shape=()),
    ],
    ids=["constant", "default"],
)
def test_the_branch_for_training_is_not_read(flag):
    results = sureshot.compile(conditional(flag, "RandomUniform")).run({"x": floats(3)})
    assert list(results) == ["y:0"]
    assert_array_equal(results["y:0"], floats(3) * 2)


@pytest.mark.parametrize(
    "flag",
    [
        lambda graph: graph.placeholder("training", [], bool),
        lambda graph: graph.add(
            "PlaceholderWithDefault", np.array(False), name="training", shape=(), dtype=np.dtype(bool)
        ),
    ],
    ids=["placeholder", "default"],
)
def test_a_flag_may_be_built_in(flag):
    model = sureshot.compile(conditional(flag, "Neg"), values={"training": True})
    for given in ({}, {"training": True}, {"training:0": True}):
        assert_array_equal(model.run({"x": floats(3), **given})["y:0"], 1 - floats(3))
    with pytest.raises(sureshot.Error, match="was built in as 1"):
        model.run({"x": floats(3), "training": False})


def test_a_flag_that_is_an_input_chooses_when_running():
    model = sureshot.compile(conditional(lambda graph: graph.placeholder("training", [], bool), "Neg"))
    for training, expected in ((False, floats(3) * 2), (True, 1 - floats(3))):
        assert_array_equal(model.run({"x": floats(3), "training": training})["y:0"], expected)


def test_control_inputs_carry_no_data():
    graph = Graph()
    x = graph.placeholder("x", [3])
    check = graph.add("Assert", graph.add("Frobnicate", x), x)
    graph.add("Neg", x, f"^{graph.add('NoOp', f'^{check}')}", "^removed", name="y")
    graph.constant(np.float32(3))
    assert list(sureshot.compile(graph).run({"x:0": floats(3)})) == ["y:0"]


def test_a_constant_repeats_its_last_value():
    def listed(*values):
        return field(
            8, field(1, 1) + field(2, shape_of([2, 2])) + b"".join(field(5, value) for value in values)
        )

    graph = Graph()
    for values in [(), (1.5,), (1.0, 2.0)]:
        graph.add("Identity", graph.add("Const", value=listed(*values)))
    assert_array_equal(
        np.reshape(list(sureshot.compile(graph).run({}).values()), (3, 4)), [[0] * 4, [1.5] * 4, [1, 2, 2, 2]]
    )


def test_a_negative_index_is_an_error():
    graph = Graph()
    graph.add("GatherV2", floats(3), graph.placeholder("at", [1], np.int32), np.int32(0))
    with pytest.raises(sureshot.Error, match="out of range"):
        sureshot.compile(graph).run({"at": np.array([-1], np.int32)})


def test_an_unrolled_lstm_runs_by_diagonals_with_its_weights_once():
    graph, x, expected = unrolled_lstm(layers=3, steps=4, width=64)
    model = sureshot.compile(graph)
    assert_allclose(model.run({"x": x})["y:0"], expected, rtol=1e-4, atol=1e-5)
    assert len({kernel["step"] for kernel in model.info["kernels"]}) <= 2 * (3 + 4)
    assert model.info["weights_bytes"] < 1.1 * 3 * 8 * 64 * 64 * 4


@pytest.mark.parametrize("name", ["a:b", "a:1", "^a"])
def test_a_name_that_reads_as_a_reference(name):
    graph = Graph()
    graph.add("Unknown", graph.add("Neg", graph.placeholder("x", [3]), name=name))
    assert "TensorFlow does not allow" in refusal(graph)


def test_the_command_takes_short_names_and_follows_its_own_advice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = Graph()
    halves = graph.add("Split", np.int32(1), graph.placeholder("x", [-1, 4]), num_split=2, name="halves")
    graph.add("Where", f"{halves}:1")
    Path("frozen.pb").write_bytes(graph.SerializeToString())
    message = command("compile", "frozen.pb", "--shape", "x=3x4", status=1).stderr
    assert "Where (1 node" in message
    command("compile", "frozen.pb", "--shape", "x=3x4", *shlex.split(message.split("there, add")[1]))
    assert_array_equal(
        sureshot.load("frozen.sshot").run({"x": floats(3, 4)})["halves:1"], floats(3, 4)[:, 2:]
    )


def test_a_loop_without_a_condition_is_refused_by_name():
    graph = Graph()
    merged = graph.add("Merge", graph.add("Enter", graph.placeholder("x", [3])), "next")
    graph.add("NextIteration", merged, name="next")
    graph.add("Exit", merged)
    assert "NextIteration" in refusal(graph)


def test_what_is_not_frozen_is_told_how_to_freeze(tmp_path):
    graph = Graph()
    graph.add("Neg", graph.add("VariableV2", name="w"))
    meta_graph = field(1, field(2, field(1, field(1, "Neg")))) + field(2, graph.SerializeToString())
    (tmp_path / "saved_model.pb").write_bytes(field(1, 1) + field(2, meta_graph))
    (tmp_path / "model.meta").write_bytes(meta_graph)
    (tmp_path / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3"}')
    for model, what in [
        (graph, 'the variable "w"'),
        (tmp_path, "SavedModel"),
        (tmp_path / "saved_model.pb", "SavedModel"),
        (tmp_path / "model.meta", "MetaGraph"),
        (tmp_path / "model.h5", "Keras"),
        (tmp_path / "model.keras", "Keras"),
    ]:
        assert what in refusal(model)
        assert "convert_variables_to_constants" in refusal(model)


def test_damaged_graphs_are_accepted_or_refused(tmp_path):
    whole = conditional(lambda graph: graph.constant(False), "Neg").SerializeToString()
    random, refused = np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        (tmp_path / "frozen.pb").write_bytes(damaged)
        try:
            sureshot.compile(tmp_path / "frozen.pb")
        except sureshot.Error:
            refused += 1
    assert refused > 100
    (tmp_path / "frozen.pb").write_bytes(whole[:-9])
    assert "truncated" in refusal(tmp_path / "frozen.pb")


def test_a_range_of_floats_is_counted_in_their_own_type():
    graph = Graph()
    steps = graph.add("Range", *np.array([[0], [1], [0.01]], np.float32).reshape(3))
    graph.add("Mul", graph.placeholder("x", [1]), steps, name="y")
    assert sureshot.compile(graph).info["outputs"][0]["shape"] == [100]
