"""precision.py and its parts, on small networks."""

import json
import math

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.experiments.floor import precision_of_product, weight_bytes
from eval_tuner.narrow.direct import compile_direct
from eval_tuner.narrow.races import DIRECT, FP32, ONNX_RUNTIME, OPENVINO, OURS, Race
from eval_tuner.narrow.samples import paragraphs
from eval_tuner.narrow.tables import summary_table
from eval_tuner.narrow.trained import divergences
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.speed_chart import Panel, store_panel
from helpers.one_node import floats, parse
from helpers.scripts import script


def two_convolutions():
    graph = """g (float[1, 64, 28, 28] x) => (float[1, 64, 28, 28] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, w) b = Relu(a) y = Conv(b, v) }"""
    return parse(graph, w=floats(64, 64, 3, 3), v=floats(64, 64, 1, 1))


@pytest.fixture
def small_alexnet(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached_model("alexnet", lambda path: onnx.save(two_convolutions(), path))


def cells_of(table):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return {row[0]: row[1:] for row in reversed(rows) if row}


@pytest.mark.usefixtures("small_alexnet")
def test_a_quantised_network_is_made_from_its_original_and_alike_each_time():
    workload = find_workload("alexnet-per-tensor")
    assert workload.original == find_workload("alexnet")
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(workload.path).graph.node}
    first = workload.path.read_bytes()
    workload.path.unlink()
    assert find_workload("alexnet-per-tensor").path.read_bytes() == first


@pytest.mark.usefixtures("small_alexnet")
def test_each_network_goes_to_its_parts_and_its_result_is_stored(tmp_path):
    flags = ["--networks", "alexnet", "alexnet-per-tensor", "--save", tmp_path / "out"]
    quick = ["--threads", "1", "--rounds", "1", "--turn", "0.001", "--no_peers"]
    measured = script("eval_tuner/precision.py", *flags, *quick, "--parts", "quantized", "int8")
    assert measured.returncode == 0, measured.stderr
    race = Race(**json.loads((tmp_path / "out/quantized/alexnet-per-tensor.json").read_text()))
    assert list(race.seconds) == [OURS, FP32, DIRECT]
    assert 1e-3 < race.errors[OURS] < 0.1  # against the float model, not the file

    stored = script("eval_tuner/precision.py", *flags, "--stored")
    assert stored.stdout == measured.stdout
    assert stored.returncode == 1  # it has nothing for bf16
    assert "alexnet is no network" in script("eval_tuner/precision.py", *flags, "--parts", "trained").stderr


def test_direct_convolutions_do_all_the_multiplications(tmp_path):
    onnx.save(two_convolutions(), path := tmp_path / "m.onnx")
    artifact = tmp_path / "m.sshot"
    assert compile_direct(Workload("m", path), artifact)
    direct, usual = (
        sum(kernel["flops"] for kernel in model.info["kernels"])
        for model in (sureshot.load(artifact), sureshot.compile(path))
    )
    assert usual < 2 * 28 * 28 * 64 * 64 * (9 + 1) <= direct


def test_a_speed_is_over_the_faster_peer_at_each_count_of_threads():
    seconds = {OURS: [2, 1], ONNX_RUNTIME: [4, 9], OPENVINO: [5, 8], FP32: [2, 1]}
    errors = {OURS: 0.01, ONNX_RUNTIME: 0.02}
    first = Race("a", "", [1, 2], seconds | {DIRECT: [6, 3]}, errors, 1.1, "")
    second = Race("b", "", [1, 2], {OURS: [1, 1], ONNX_RUNTIME: [9, 9], FP32: [12, 12]}, errors, 1, "")
    cells = cells_of(summary_table({"both": [first, second]}))
    assert cells["a"] == ["4.00", "1.00", "3.00", "1.0e-02", "0.50", "1.10"]
    assert cells["geometric mean, both"][:3] == ["6.00", "3.46", "6.00"]


def test_a_panel_of_the_chart_leaves_the_others(tmp_path):
    old, new = Panel("old", [1], {"a": [1.5]}), Panel("new", [1, 2], {"b": [2.0, 3.0]})
    store_panel(tmp_path / "speed.json", "int8", old)
    store_panel(tmp_path / "speed.json", "fp32", old)
    assert list(store_panel(tmp_path / "speed.json", "int8", new).items()) == [("fp32", old), ("int8", new)]


def test_the_divergence_is_from_the_float_model_s_distribution():
    ours, theirs = np.log([[0.25, 0.75]]) + 1000, np.log([[0.5, 0.5]])
    assert divergences(ours, theirs) == pytest.approx([0.5 * math.log(2) + 0.5 * math.log(2 / 3)])


def test_there_is_enough_real_text():
    assert len(set(paragraphs(48, fewest_words=12))) == 48
    assert len(set(paragraphs(4, fewest_words=96))) == 4


def test_a_floor_goes_by_a_kernel_s_types():
    def kernel(weights, total):
        inputs = [{"constant": each, "type": weights, "shape": [8, 4]} for each in (False, True)]
        return {"inputs": inputs, "stages": [{"reduced": [2], "body": [["load", weights], ["mul", total]]}]}

    kernels = [kernel("float32", "float32"), kernel("bfloat16", "float32"), kernel("int8", "int32")]
    assert [precision_of_product(each) for each in kernels] == ["fp32", "bf16", "int8"]
    assert [weight_bytes(each) for each in kernels] == [128, 64, 32]
