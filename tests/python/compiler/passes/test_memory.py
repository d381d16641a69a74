"""`--optimize memory` on a CPU, as a user meets it. test_uploads.py has CUDA's half."""

import json

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.workload import Workload
from eval_tuner.synthetic import any_size
from helpers.cli import command
from helpers.one_node import floats, i64, parse

INVERTED = """
    g (float[{}, 3, {}, {}] x) => (y) {{
        a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, stem)
        b = Conv(a, expand)
        c = Relu(b)
        d = Conv<pads = [1, 1, 1, 1], strides = [2, 2], group = 96>(c, depthwise)
        e = Conv(d, project)
        f = Conv<pads = [2, 2, 2, 2], dilations = [2, 2]>(e, last)
        y = Add(e, f)
    }}"""


def inverted(*sizes):
    weights = {
        "stem": (16, 3, 3, 3),
        "expand": (96, 16, 1, 1),
        "depthwise": (96, 1, 3, 3),
        "project": (24, 96, 1, 1),
        "last": (24, 24, 3, 3),
    }
    model = parse(INVERTED.format(*sizes), **{name: floats(*shape) / 4 for name, shape in weights.items()})
    return model, {"x": floats(sizes[0], 3, *sizes[1:])}


def planned_bytes(model):
    return model.info["arena_bytes"] + 2 * model.info["scratch_bytes_per_thread"]


def chains_in(model):
    return [kernel for kernel in model.info["kernels"] if kernel["schedule"]["sketch"] == "chain"]


@pytest.mark.parametrize("sizes", [(1, 224, 224), (3, 197, 101), (1, 301, 67)], ids=str)
def test_strips_save_memory_and_give_the_same_on_any_number_of_threads(sizes, tmp_path):
    source, inputs = inverted(*sizes)
    lean = sureshot.compile(source, optimize="memory")
    assert chains_in(lean)
    assert planned_bytes(lean) < planned_bytes(sureshot.compile(source)) / 2

    lean.save(tmp_path / "model.sshot")
    alone, shared = (sureshot.load(tmp_path / "model.sshot", threads=n).run(inputs) for n in (1, 3))
    assert worst_error(alone, Reference(source.SerializeToString()).run(inputs)) <= TOLERANCE
    np.testing.assert_array_equal(alone["y"], shared["y"])


def test_attention_scores_never_exist_whole():
    text = """g (float[8, 512, 32] q, float[8, 32, 512] k, float[8, 512, 32] v) => (y) {
        scores = MatMul(q, k) shares = Softmax(scores) y = MatMul(shares, v) }"""
    source, inputs = (
        parse(text),
        {"q": floats(8, 512, 32), "k": floats(8, 32, 512) / 5, "v": -floats(8, 512, 32)},
    )
    lean = sureshot.compile(source, optimize="memory")
    assert planned_bytes(lean) < 8 * 512 * 512 * 4 / 8
    assert worst_error(lean.run(inputs), Reference(source.SerializeToString()).run(inputs)) <= TOLERANCE


def test_an_index_out_of_range_in_a_chain_names_its_node():
    text = """g (int64[4096] ids) => (y) {
        rows = Gather(table, ids) shares = Softmax(rows) wide = MatMul(shares, up) y = MatMul(wide, down) }"""
    lean = sureshot.compile(
        parse(text, table=floats(9, 64), up=floats(64, 256), down=floats(256, 8)), optimize="memory"
    )
    assert any("rows" in chain["nodes"] for chain in chains_in(lean))
    with pytest.raises(sureshot.Error, match=r'out of range.*"rows"'):
        lean.run({"ids": np.arange(4096) // 455})
    assert np.isfinite(lean.run({"ids": np.arange(4096) % 9})["y"]).all()


def test_weights_keep_their_size():
    lean = sureshot.compile(
        parse("g (float[1, 2048] x) => (y) { y = MatMul(x, w) }", w=floats(2048, 1024)), optimize="memory"
    )
    assert lean.info["weights_bytes"] == 2048 * 1024 * 4


def test_strips_at_a_border_share_the_weights_of_the_others():
    text = """g (float[1, 3, 96, 96] x) => (y) {
        a = Conv(x, first) b = Pad<mode = "edge">(a, pads) y = Conv(b, second) }"""
    weights = {"first": floats(64, 3, 3, 3), "second": floats(64, 64, 3, 3)}
    lean = sureshot.compile(parse(text, pads=i64([0, 0, 1, 1] * 2), **weights), optimize="memory")
    assert chains_in(lean)
    assert lean.info["weights_bytes"] == sum(each.nbytes for each in weights.values())


@pytest.mark.parametrize("goal", ["speed", "memory"])
@pytest.mark.parametrize("width", [64, 37])
def test_tied_embeddings_are_stored_once(width, goal):
    text = """g (int64[2, 9] ids) => (y) {
        rows = Gather(table, ids) shares = Softmax(rows)
        columns = Transpose(table) y = MatMul(shares, columns) }"""
    source, table = parse(text, table=floats(5003, width)), floats(5003, width)
    model, inputs = sureshot.compile(source, optimize=goal), {"ids": np.arange(-1, 17).reshape(2, 9) * 311}
    assert model.info["weights_bytes"] < 1.05 * table.nbytes
    assert worst_error(model.run(inputs), Reference(source.SerializeToString()).run(inputs)) <= TOLERANCE
    with pytest.raises(sureshot.Error, match="out of range"):
        model.run({"ids": np.full((2, 9), 5003)})


def test_the_command_gives_the_same_bytes_and_profiles_a_chain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(inverted(1, 224, 224)[0], "model.onnx")
    for name in ("first", "second"):
        command("compile", "model.onnx", "--optimize", "memory", "-o", name, "--dump", "stages")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert "chain_" in command("bench", "first", "--profile").stdout
    info = json.loads(command("inspect", "first", "--json").stdout)
    assert info["arena_bytes"] <= 1.02 * info["arena_lower_bound_bytes"]


@pytest.mark.parametrize("goal", ["speed", "memory"])
@pytest.mark.parametrize("kind", ["transformer", "dense"])
def test_the_benchmarks_synthetic_models(kind, goal, tmp_path):
    path = tmp_path / "model.onnx"
    any_size.write_transformer(path, 2, 128) if kind == "transformer" else any_size.write_dense_network(
        path, 2
    )
    inputs = Workload(kind, path).inputs()
    assert (
        worst_error(sureshot.compile(path, optimize=goal).run(inputs), Reference(path).run(inputs))
        <= TOLERANCE
    )
