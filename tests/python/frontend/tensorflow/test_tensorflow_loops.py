"""While loops and lists, in both of the forms that frozen graphs have them in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sureshot
from helpers.graphdef import Graph
from helpers.one_node import floats

ZERO, ONE = np.int32(0), np.int32(1)
FLOAT = np.dtype(np.float32)
ANY = np.array([-1, 3], np.int32)
W = floats(3, 3) / 2


@pytest.fixture(params=[Graph.functional_loop, Graph.lowered_loop], ids=["functional", "lowered"])
def loop(request):
    return request.param


def counts(graph, time, steps, *_):
    return graph.add("Less", time, steps)


def steps_of(graph, x):
    return graph.add("GatherV2", graph.add("Shape", x), ZERO, ZERO)


def states_of(x):
    states = [np.zeros(x.shape[1:], np.float32)]
    for row in x:
        states.append(np.tanh(states[-1] @ W + row))
    return np.array(states)[1:]


def recurrent_layer(loop, write=None):
    """As Keras writes one."""

    def body(graph, time, steps, inputs, outputs, state):
        row = graph.add("TensorListGetItem", inputs, time, ANY, element_dtype=FLOAT)
        state = graph.add("Tanh", graph.add("AddV2", graph.add("MatMul", state, W), row))
        position = time if write is None else write(graph, time, steps)
        outputs = graph.add("TensorListSetItem", outputs, position, state, element_dtype=FLOAT)
        return graph.add("AddV2", time, ONE), steps, graph.add("Identity", inputs), outputs, state

    graph = Graph()
    x = graph.placeholder("x", [-1, -1, 3])
    steps = steps_of(graph, x)
    inputs = graph.add("TensorListFromTensor", x, ANY, element_dtype=FLOAT)
    outputs = graph.add("TensorListReserve", ANY, steps, element_dtype=FLOAT)
    zeros = graph.add("ZerosLike", graph.add("Sum", x, ZERO))
    outputs = loop(graph, counts, body, ZERO, steps, inputs, outputs, zeros)[3]
    graph.add("TensorListStack", outputs, ANY, element_dtype=FLOAT, num_elements=-1, name="y")
    return graph


def test_a_recurrent_layer_takes_any_batch_and_length(loop):
    model = sureshot.compile(recurrent_layer(loop))
    assert [output["name"] for output in model.info["outputs"]] == ["y:0"]
    assert model.info["outputs"][0]["shape"] == model.info["inputs"][0]["shape"]
    for x in (floats(1, 1, 3), floats(30, 4, 3), floats(0, 2, 3)):
        assert_allclose(model.run({"x": x})["y:0"], states_of(x), atol=1e-5)
    long = floats(300_000, 1, 3)  # copying the list on each trip would take minutes
    assert_allclose(model.run({"x": long})["y:0"][:50], states_of(long[:50]), atol=1e-5)


def test_a_list_that_is_written_backwards(loop):
    graph = recurrent_layer(
        loop, lambda graph, time, steps: graph.add("Sub", graph.add("Sub", steps, time), ONE)
    )
    x = floats(11, 2, 3)
    for options in ({}, {"shapes": {"x": x.shape}}):
        assert_allclose(
            sureshot.compile(graph, **options).run({"x": x})["y:0"], states_of(x)[::-1], atol=1e-5
        )


def test_nested_loops_that_the_data_ends(loop):
    def inner(graph, time, steps, value):
        return graph.add("AddV2", time, ONE), steps, graph.add("Mul", value, np.float32(2))

    def outer(graph, time, value, seen):
        value = loop(graph, counts, inner, ZERO, time, value)[2]
        return graph.add("AddV2", time, ONE), value, graph.add("TensorListPushBack", seen, value)

    graph = Graph()
    seen = graph.add("EmptyTensorList", np.int32(-1), np.int32(-1), element_dtype=FLOAT)
    x = graph.placeholder("x", [])
    trips, _, seen = loop(
        graph, lambda graph, _, value, __: graph.add("Less", value, np.float32(100)), outer, ZERO, x, seen
    )
    graph.add("Identity", trips, name="trips")
    graph.add("TensorListStack", seen, np.int32(-1), element_dtype=FLOAT, name="y")
    model = sureshot.compile(graph)
    for start, expected in ((1, [1, 2, 8, 64, 1024]), (60, [60, 120]), (100, [])):
        results = model.run({"x": np.float32(start)})
        assert_array_equal(results["y:0"], expected)
        assert results["trips:0"] == len(expected)


def test_tensor_arrays():
    def body(graph, time, steps, source, rows, sink, flow):
        row = graph.add("Neg", graph.add("TensorArrayReadV3", source, time, rows))
        return (
            graph.add("AddV2", time, ONE),
            steps,
            source,
            rows,
            sink,
            graph.add("TensorArrayWriteV3", sink, time, row, flow),
        )

    graph = Graph()
    x = graph.placeholder("x", [-1, 3])
    steps = steps_of(graph, x)
    source, sink = (graph.add("TensorArrayV3", steps, dtype=FLOAT) for _ in range(2))
    rows = graph.add("TensorArrayScatterV3", source, graph.add("Range", ZERO, steps, ONE), x, f"{source}:1")
    flow = graph.lowered_loop(counts, body, ZERO, steps, source, rows, sink, f"{sink}:1")[-1]
    every = graph.add("Range", ZERO, graph.add("TensorArraySizeV3", sink, flow), ONE)
    graph.add("TensorArrayGatherV3", sink, every, flow, name="y")
    assert_array_equal(sureshot.compile(graph).run({"x": floats(20, 3)})["y:0"], -floats(20, 3))


def test_a_functional_branch_on_an_input():
    graph = Graph()
    arms = {
        "then_branch": graph.function(lambda graph, x: [graph.add("ConcatV2", x, x, ZERO)], 1),
        "else_branch": graph.function(lambda graph, x: [graph.add("Neg", x)], 1),
    }
    graph.add("StatelessIf", graph.placeholder("p", [], bool), graph.placeholder("x", [3]), name="y", **arms)
    model = sureshot.compile(graph)
    assert_array_equal(model.run({"p": True, "x": floats(3)})["y:0"], np.tile(floats(3), 2))
    assert_array_equal(model.run({"p": False, "x": floats(3)})["y:0"], -floats(3))


def test_a_refusal_lists_operators_in_functions_that_were_never_reached():
    graph = Graph()
    arms = {
        "then_branch": graph.function(lambda graph, x: [graph.add("Twiddle", x)], 1),
        "else_branch": graph.function(lambda graph, x: [graph.add("Wobble", x)], 1),
    }
    x = graph.add("Frobnicate", graph.placeholder("x", [2]))
    graph.add("If", graph.placeholder("c", [], np.bool_), x, **arms)
    with pytest.raises(sureshot.Error, match=r"(?s)Frobnicate \(1 node.*Twiddle \(1 node.*Wobble \(1 node"):
        sureshot.compile(graph)
