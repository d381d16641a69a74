"""ONNX Runtime's GroupQueryAttention."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import sureshot
from eval_tuner.checking.reference import Reference
from helpers.comparing import message
from helpers.cuda import emulated, needs_nvrtc
from helpers.group_query import HEADS, KEY_HEADS, group_query, rotary_tables, step
from helpers.one_node import assert_same, floats

# The new tokens of each step, and the entries' lengths after it.
ALONE = [(5, [5]), (1, [6]), (7, [13]), (1, [14]), (21, [35]), (1, [36])]
PADDED = [(6, [6, 2, 4]), (1, [7, 3, 5]), (1, [8, 4, 6]), (1, [9, 5, 7])]
ROTARY = {"do_rotary": 1, "constants": rotary_tables(40, 8)}


def converse(model, compiled, steps, capacity=0, tolerance=2e-5):
    """Each engine is given its own present as its next past. Rows past an entry's length mean nothing."""
    reference = Reference(model.SerializeToString())
    caches = [{}, {}]
    for tokens, lengths in steps:
        feed = step(model, tokens, lengths, capacity=capacity)
        ours, theirs = (
            engine.run(feed | cache) for engine, cache in zip([compiled, reference], caches, strict=True)
        )
        caches = [
            {f"past_{kind}": each[f"present_{kind}"] for kind in ["key", "value"]} for each in [ours, theirs]
        ]
        for name, result in ours.items():
            assert result.shape == theirs[name].shape
            for entry, length in enumerate(lengths):
                assert_same(
                    result[entry][..., :length, :], theirs[name][entry][..., :length, :], atol=tolerance
                )


CASES = {
    "packed, with rotary": {"packed": True, **ROTARY},
    "interleaved": {"rotary_interleaved": 1, "scale": 0.4, **ROTARY},
    "partial": {"width": 64, "do_rotary": 1, "constants": rotary_tables(40, 24)},
    "given positions": {"extras": ["position_ids"], **ROTARY},
    "window and softcap": {"local_window_size": 3, "softcap": 0.9, "extras": ["bias"]},
    "sinks": {"constants": {"sinks": np.array([-90, 0.5, 3, 90])}, "local_window_size": 8},
    "smooth": {"smooth_softmax": 1, "qk_output": 2},
    "scores": {"qk_output": 1, "softcap": 2.0, "extras": ["bias"], "local_window_size": 4},
    "not causal": {"causal": 0},
}


@pytest.mark.parametrize("settings", CASES.values(), ids=CASES)
def test_conversations(settings):
    model = group_query(**settings)
    compiled = sureshot.compile(model)
    for steps in [ALONE, PADDED]:
        for capacity in [0, 38]:
            converse(model, compiled, steps, capacity)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [({}, 2e-5), ({"dtype": np.float16}, 4e-3), ({"sliding_window_cache": 1}, 2e-5)],
    ids=["float32", "float16", "sliding"],
)
def test_a_state_grows_in_place(settings, tolerance):
    common = {"local_window_size": 4, "dtype": settings.get("dtype", np.float32), **ROTARY}
    model = group_query(**common)
    compiled = sureshot.compile(group_query(**common | settings), state={"present_*": "past_*"})
    assert all(write["in_place"] for write in compiled.info["state"]["writes"])
    reference = Reference(model.SerializeToString())
    for steps in [ALONE, PADDED]:
        state, cache = compiled.new_state(), {}
        for tokens, lengths in steps:
            feed = step(model, tokens, lengths)
            expected = reference.run(feed | cache)
            cache = {"past_key": expected["present_key"], "past_value": expected["present_value"]}
            y = compiled.run({name: feed[name] for name in feed if name not in cache}, state=state)["y"]
            for entry, length in enumerate(lengths):
                assert_same(y[entry, :length], expected["y"][entry, :length], atol=tolerance)


def test_tables_that_a_branch_chooses():
    """As in Phi-3, whose angles change once the sequence is long."""
    short, long = rotary_tables(10, 8), {name: x[::-1] for name, x in rotary_tables(4000, 8).items()}
    model = group_query(constants=short, do_rotary=1)
    del model.graph.initializer[:]
    model.graph.initializer.append(numpy_helper.from_array(np.array(10, np.int32), "limit"))

    def arm(tables, name):
        nodes = [
            helper.make_node("Constant", [], [name + x], value=numpy_helper.from_array(tables[x]))
            for x in tables
        ]
        return helper.make_graph(
            nodes, name, [], [helper.make_empty_tensor_value_info(name + x) for x in tables]
        )

    arms = {"then_branch": arm(long, "long_"), "else_branch": arm(short, "short_")}
    model.graph.node.insert(0, helper.make_node("If", ["is_long"], ["cos", "sin"], **arms))
    model.graph.node.insert(0, helper.make_node("Greater", ["total", "limit"], ["is_long"]))
    compiled = sureshot.compile(model)
    converse(model, compiled, ALONE)
    assert not any("If" in str(kernel["nodes"]) for kernel in compiled.info["kernels"])


@needs_nvrtc
def test_on_a_gpu(tmp_path):
    model = group_query(
        constants={"sinks": floats(HEADS), **ROTARY["constants"]}, do_rotary=1, local_window_size=5
    )
    compiled = emulated(model, tmp_path)
    converse(model, compiled, ALONE)
    converse(model, compiled, PADDED, capacity=12)


def test_with_ranges():
    model = group_query(**ROTARY)
    compiled = sureshot.compile(model, dims={"batch": (1, 3), "tokens": (1, 21), "past": (0, 38)})
    converse(model, compiled, ALONE)
    converse(model, compiled, PADDED, capacity=38)


def test_with_fixed_sizes():
    model = group_query(**ROTARY)
    compiled = sureshot.compile(model, dims={"batch": 1, "tokens": 1, "past": 12}, values={"total": 12})
    assert [output["shape"] for output in compiled.info["outputs"][1:]] == [[1, KEY_HEADS, 12, 16]] * 2
    for length in [1, 7, 12]:
        feed = step(model, 1, [length], total=12, capacity=12)
        expected = Reference(model.SerializeToString()).run(feed)
        results = compiled.run({name: feed[name] for name in feed if name != "total"})
        assert_same(results["y"], expected["y"], atol=2e-5)


def test_layers_share_their_kernels_and_wait_once():
    model = group_query(constants={"sinks": floats(HEADS), **ROTARY["constants"]}, do_rotary=1)
    second = model.graph.node.add()
    second.CopyFrom(model.graph.node[0])
    second.name = "next"
    second.input[3:5] = ["next_key", "next_value"]
    second.output[:] = ["z", "next_present_key", "next_present_value"]
    for name in second.input[3:5]:
        model.graph.input.append(helper.make_value_info(name, model.graph.input[3].type))
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in second.output)
    state = {"present_*": "past_*", "next_present_*": "next_*"}
    kernels = sureshot.compile(model, state=state, values={"total": 30}).info["kernels"]
    assert max(kernel.get("segment", 0) for kernel in kernels) == 1
    later = [kernel for kernel in kernels if kernel.get("segment")]
    first, second = ({k["entry"] for k in later if k["nodes"] == [name]} for name in ["layer", "next"])
    assert first == second
    assert len({kernel["step"] for kernel in later}) == 2  # they write their caches, and then attend


def test_halves():
    model = group_query(dtype=np.float16, **ROTARY)
    converse(model, sureshot.compile(model), PADDED, tolerance=4e-3)


def test_a_cache_that_slides():
    model = group_query(["bias"], sliding_window_cache=1, local_window_size=4, **ROTARY)
    compiled, reference = sureshot.compile(model), Reference(model.SerializeToString())
    for capacity in [4, 7]:
        for tokens, lengths in [*ALONE, (1, [3, 8, 9, 30])]:
            feed = step(model, tokens, lengths, capacity=capacity)
            ours, theirs = compiled.run(feed), reference.run(feed)
            assert_same(ours["y"], theirs["y"], atol=2e-5)
            for entry, rows in enumerate(lengths):
                while rows > capacity:
                    rows -= capacity - 4 + 1
                for name in ["present_key", "present_value"]:
                    assert_same(ours[name][entry, :, :rows], theirs[name][entry, :, :rows], atol=2e-5)


def test_chunks_that_are_padded():
    model = group_query(["query_seqlens"], local_window_size=6, **ROTARY)
    lengths, counts = [9, 2, 7, 12], [4, 2, 0, 1]
    feed = step(model, 4, lengths, capacity=16) | {"query_seqlens": np.array(counts, np.int32)}
    compiled = sureshot.compile(model)
    ours, theirs = compiled.run(feed), Reference(model.SerializeToString()).run(feed)
    for entry, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        assert_same(ours["y"][entry, :count], theirs["y"][entry, :count], atol=2e-5)
        assert_same(
            ours["present_key"][entry, :, :length], theirs["present_key"][entry, :, :length], atol=2e-5
        )
    for wrong in [[5, 2, 0, 1], [4, 3, 0, 1], [4, 2, -1, 1]]:
        assert "outside the cache" in message(
            compiled.run, feed | {"query_seqlens": np.array(wrong, np.int32)}
        )


def test_the_cache_of_another_layer():
    model = group_query(**ROTARY)
    for info in model.graph.input[1:3]:
        info.type.tensor_type.shape.dim[1].dim_value = 0
    compiled, reference = sureshot.compile(model), Reference(model.SerializeToString())
    for tokens, lengths in [(5, [5]), (3, [8]), (1, [9, 4])]:
        feed = step(model, tokens, lengths, capacity=max(lengths))
        assert_same(compiled.run(feed)["y"], reference.run(feed)["y"], atol=2e-5)


def test_no_past():
    model = group_query(**ROTARY)
    model.graph.node[0].input[3:5] = ["", ""]
    del model.graph.input[3:5]
    feed = step(model, 6, [6, 6])
    expected = Reference(model.SerializeToString()).run(feed)
    for name, result in sureshot.compile(model).run(feed).items():
        assert_same(result, expected[name], atol=2e-5)


def test_norms_of_queries_and_keys():
    """ONNX Runtime has them only on a GPU, so it is given queries and keys that are normalised already."""
    gains = {"query": floats(16), "key": floats(17)[1:]}
    constants = {"q_norm": gains["query"], "k_norm": gains["key"], **ROTARY["constants"]}
    model = group_query(constants=constants, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=0.1)
    feed = step(model, 3, [8], capacity=5)
    normalised = dict(feed)
    for name, heads, epsilon in [("query", HEADS, 0.5), ("key", KEY_HEADS, 0.1)]:
        x = feed[name].reshape(1, 3, heads, 16)
        normalised[name] = (x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * gains[name]).reshape(
            1, 3, -1
        )
    expected = Reference(group_query(**ROTARY).SerializeToString()).run(normalised)
    for name, result in sureshot.compile(model).run(feed).items():
        assert_same(result, expected[name], atol=2e-5)


@pytest.fixture(scope="module")
def rotary():
    model = group_query(**ROTARY)
    return model, sureshot.compile(model)


def test_rows_that_hold_no_token_may_hold_anything(rotary):
    model, compiled = rotary
    feed = step(model, 1, [9, 3], capacity=20)
    expected = compiled.run(feed)["y"]
    for name in ["past_key", "past_value"]:
        feed[name][0, :, 8:] = feed[name][1, :, 2:] = np.nan
    np.testing.assert_array_equal(compiled.run(feed)["y"], expected)


@pytest.mark.parametrize(
    ("tokens", "lengths", "total", "capacity", "words"),
    [
        (1, [5, 0], 5, 4, "outside the cache"),
        (1, [-(2**31) + 1], 5, 4, "outside the cache"),
        (1, [5, 2**31 - 1], 5, 8, "outside the cache"),
        (1, [6], 5, 4, "outside the cache"),
        (1, [9], 9, 4, "outside the cache"),
        (3, [2], 2, 4, "less than the number of new tokens"),
        (1, [41], 41, 40, "longer than the rotary tables"),
        (1, [5], -1, 4, "negative"),
    ],
)
def test_lengths_outside_the_cache_fail_the_run(rotary, tokens, lengths, total, capacity, words):
    model, compiled = rotary
    text = message(compiled.run, step(model, tokens, lengths, total, capacity))
    assert 'node "layer"' in text
    assert words in text


def test_positions_outside_the_tables_fail_the_run():
    model = group_query(["position_ids"], **ROTARY)
    compiled = sureshot.compile(model)
    for position in [-1, 40]:
        feed = step(model, 1, [5], capacity=4) | {"position_ids": np.array([[position]])}
        assert "out of range" in message(compiled.run, feed)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kv_num_heads": 3}, "multiple of kv_num_heads"),
        ({"local_window_size": 0}, "local_window_size"),
        ({"local_window_size": -5}, "local_window_size"),
        ({"local_window_size": 4, "causal": 0}, "local_window_size"),
        ({"sliding_window_cache": 1}, "needs a local_window_size"),
        ({"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
        ({"do_rotary": 1}, "input 7 is missing"),
        ({"do_rotary": 1, "constants": rotary_tables(40, 9)}, "do not have 9 pairs"),
    ],
)
def test_refusals(settings, words):
    assert words in message(sureshot.compile, group_query(**settings))
