"""A state gives what ONNX Runtime does when its caller feeds the outputs back."""

import copy
import gc
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sureshot
from helpers.comparing import message
from helpers.cuda import emulated, needs_nvrtc
from helpers.one_node import assert_same, floats, i64, parse
from helpers.stateful import (
    PAIRS,
    ByHand,
    decoder,
    empty_caches,
    recurrent,
    static_cache,
    tokens,
    two_caches,
)


@pytest.fixture(scope="module")
def model():
    return sureshot.compile(decoder(), state=PAIRS)


def test_a_cache_grows_and_is_cut_copied_and_reset(build):
    model = build(decoder(), state=PAIRS)
    state, theirs = model.new_state(), ByHand(decoder(), empty_caches(2))
    for past, count in ((0, 3), (3, 1), (4, 1), (5, 70), (75, 1)):
        theirs.check(model, state, tokens(past, count, batch=2))

    assert "index" in message(model.run, tokens(76, 200, batch=2) | {"picks": i64([0, 1, 99])}, state=state)
    other, before = state.copy(), dict(theirs.past)
    state.truncate(4), theirs.truncate(4)
    theirs.check(model, state, tokens(4, 2, batch=2))
    theirs.past = before
    theirs.check(model, other, tokens(76, 1, batch=2))

    state.reset()
    theirs.past = empty_caches(1)
    theirs.check(model, state, tokens(0, 2))
    theirs.check(model, state, tokens(2, 1))


def test_a_static_cache_is_overwritten_and_a_failed_run_is_undone(build):
    model = build(static_cache(), state=PAIRS)
    state, theirs = model.new_state(), ByHand(static_cache(), {"key": np.zeros((2, 2, 8, 4), np.float32)})

    def feed(count, at, picks=(0, 3)):
        return {"x": floats(2, 2, count, 4) + sum(at), "at": i64(at), "picks": i64(picks)}

    for count, at in ((3, [0, 0]), (1, [3, 3]), (2, [1, 6])):
        theirs.check(model, state, feed(count, at))
    for wrong in (feed(4, [0, 1], picks=(0, 9)), feed(3, [0, 6])):
        message(model.run, wrong, state=state)
    theirs.check(model, state.copy(), feed(1, [7, 5]))
    assert "length" in message(state.truncate, 1)


def test_a_recurrent_state_starts_at_zeros(build):
    model = build(recurrent(), state=PAIRS)
    state = model.new_state()
    for batch in (2, 3):
        theirs = ByHand(recurrent(), {"lstm": np.zeros((2, batch, 4), np.float32)})
        for frames in (1, 3, 2):
            theirs.check(model, state, {"x": floats(frames, batch, 3)})
        assert "state" in message(model.run, {"x": floats(1, batch + 1, 3)}, state=state)
        assert "length" in message(state.truncate, 0)
        theirs.check(model, state, {"x": floats(1, batch, 3)})
        state.reset()


def test_the_arms_of_a_branch_keep_two_caches(build):
    model = build(two_caches(), state=PAIRS)
    empty = np.zeros((1, 2, 0, 4), np.float32)
    state, theirs = model.new_state(), ByHand(two_caches(), {"own": empty, "encoder": empty})

    def feed(count, frames, later):
        return {"x": floats(1, 2, count, 4), "heard": floats(1, 2, frames, 4), "later": np.array([later])}

    for sizes in ((3, 6, False), (1, 1, True), (2, 1, True)):
        theirs.check(model, state, feed(*sizes))
    state.truncate(2), theirs.truncate(2, ["own"])
    for sizes in ((1, 1, True), (2, 9, False), (1, 1, True)):
        theirs.check(model, state, feed(*sizes))


def test_states_run_in_parallel(model):
    def generate(seed):
        state = model.new_state()
        return [model.run(tokens(past, 1, seed=seed), state=state)["logits"] for past in range(40)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(generate, range(4)))
    for seed, each in enumerate(results):
        np.testing.assert_array_equal(each, generate(seed))


def test_threads_that_share_a_state_are_served_or_refused():
    text = """g (float[300, 300] x, float[1] "past.runs") => (y, runs, "present.runs") {
        y = MatMul(x, x) "present.runs" = Add("past.runs", one) runs = Neg("past.runs") }"""
    model = sureshot.compile(parse(text, one=np.float32([1])), state=PAIRS)
    state, feed = model.new_state(), {"x": floats(300, 300)}

    def count(_):
        try:
            return -model.run(feed, state=state)["runs"].item()
        except sureshot.Error as error:
            assert "state" in str(error)
            return None

    with ThreadPoolExecutor(4) as pool:
        served = sorted(each for each in pool.map(count, range(60)) if each is not None)
    assert served and served == list(range(len(served)))


@pytest.mark.parametrize("duplicate", [sureshot.State.copy, copy.copy, copy.deepcopy])
def test_a_copy_goes_its_own_way(model, duplicate):
    state = model.new_state()
    model.run(tokens(0, 3), state=state)
    first, second = (model.run(tokens(3, 1), state=each)["logits"] for each in (duplicate(state), state))
    np.testing.assert_array_equal(first, second)


@needs_nvrtc
def test_tensors_stay_on_the_gpu_and_a_state_outlives_its_model(tmp_path):
    text = """g (float[1, 4] x, float[n, 4] "past.rows") => (y, "present.rows") {
        "present.rows" = Concat <axis = 0> ("past.rows", x) y = ReduceSum("present.rows", axis) }"""
    model = emulated(parse(text, axis=i64([0])), tmp_path, state=PAIRS)
    state, y = model.new_state(), floats(1, 4)
    for _ in range(3):
        y = model.run({"x": y}, on_gpu=True, state=state)["y"]
        assert isinstance(y, sureshot.GpuTensor)
    assert_same(model.run({"x": y}, on_gpu=False, state=state)["y"], 8 * floats(1, 4))
    del model, y
    gc.collect()
    state = state.copy()
    state.truncate(2)
    assert "2" in message(state.truncate, 3)


def test_mistakes_are_refused_and_change_nothing(model):
    state, theirs = model.new_state(), ByHand(decoder(), empty_caches())
    assert re.search("axis 2 of the state's .* is 0", message(model.run, tokens(5, 1), state=state))
    theirs.check(model, state, tokens(0, 3))
    plain = sureshot.compile(parse("g (float[4] x) => (y) { y = Relu(x) }"))
    other = sureshot.compile(recurrent(), state=PAIRS)

    assert "new_state" in message(model.run, tokens(3, 1))
    assert "new_state() has made, not dict" in message(model.run, tokens(3, 1), state={})
    assert "another model" in message(model.run, tokens(3, 1), state=other.new_state())
    assert "state" in message(plain.run, {"x": floats(4)}, state=state)
    assert "--state" in message(plain.new_state)
    assert "past.key" in message(model.run, tokens(3, 1) | {"past.key": floats(1, 2, 3, 4)}, state=state)
    for feed in (tokens(2, 1), tokens(3, 1, batch=2)):
        assert "state" in message(model.run, feed, state=state)
    for length in (-1, 4, 2**64):
        assert str(length) in message(state.truncate, length)
    theirs.check(model, state, tokens(3, 1))

    assert "a dict from outputs to inputs" in message(sureshot.compile, decoder(), state="present.*=past.*")


def test_the_last_row_alone(model):
    short = sureshot.compile(decoder(), state=PAIRS, last_row="logits")
    states = model.new_state(), short.new_state()
    for feed in (tokens(0, 5, batch=2), tokens(5, 1, batch=2)):
        whole = model.run(feed, state=states[0])["logits"]
        assert_same(short.run(feed, state=states[1])["logits"], whole[:, -1:], atol=1e-4)


def test_a_state_cannot_keep_a_last_row():
    words = message(sureshot.compile, decoder(), state=PAIRS, last_row="present.key")
    assert '"present.key" cannot feed "past.key": --last-row' in words


def test_a_session_hides_the_pairs(cache, compiles):
    session = sureshot.InferenceSession(decoder().SerializeToString(), state=PAIRS)
    assert [each.name for each in session.get_inputs()] == ["ids", "mask", "picks"]
    assert [each.name for each in session.get_outputs()] == ["logits"]
    state, theirs = session.new_state(), ByHand(decoder(), empty_caches())
    for feed in (tokens(0, 3), tokens(3, 1)):
        (logits,) = session.run(None, feed | {"picks": [0, 5, 7]}, state=state)
        assert_same(logits, theirs.run(feed)["logits"], atol=1e-4)

    assert "new_state" in message(session.run, None, tokens(4, 1))
    assert "no output" in message(session.run, ["present.key"], tokens(4, 1), state=state)
    # A mask of one position would broadcast, for which a session without a state compiles again.
    assert "state" in message(session.run, None, tokens(0, 1), state=state)
    assert len(compiles) == 1


def test_a_session_with_a_state_needs_one_compile_for_all_runs(cache, model):
    text = """g (float[2, 3] x, int64[1] axes, float[1] "past.n") => (y, "present.n") {
        y = ReduceSum <keepdims = 0> (x, axes) "present.n" = Exp("past.n") }"""
    source = parse(text).SerializeToString()
    assert "axes" in message(sureshot.InferenceSession, source, state=PAIRS)
    plain = sureshot.InferenceSession(source)
    assert "the session has no state" in message(plain.new_state)
    assert "the session has no state" in message(plain.run, None, {}, state=model.new_state())
