"""The benchmark's own parts: a fault in one of them would misjudge the compiler."""

import math
import time
from functools import partial

import numpy as np
import onnx
import onnx.parser
import pytest

import sureshot
from eval_tuner.checking.accuracy import check_depends_on_input, relative_error, worst_error
from eval_tuner.checking.inputs import seeded_input
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.cache import cached_model, models_directory
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.rivals.footprint import peak_growth_bytes
from eval_tuner.timing import latency
from scripting.tables import markdown_table


def save_model(path, graph):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), path)
    return path


def test_a_cached_file_appears_whole_and_is_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fail_midway(path):
        path.write_text("half")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        cached_model("net", fail_midway)
    assert list(models_directory().iterdir()) == []

    path = cached_model("net", lambda path: path.write_text("whole"))
    assert cached_model("net", fail_midway) == path == tmp_path / "sureshot/models/net.onnx"
    assert path.read_text() == "whole"


def test_an_unknown_network_gets_the_list():
    with pytest.raises(sureshot.Error, match=r"resnet50 is neither a file nor one of .*resnet-50"):
        find_workload("resnet50")


def test_inputs_follow_their_seed():
    first, again, other = (seeded_input("x", (1, 3, 30, 17), np.float32, seed) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == ((1, 3, 30, 17), np.float32)
    assert np.array_equal(first, again)
    assert relative_error(first, other) > 0.5


def test_the_attention_mask_has_padding():
    assert seeded_input("attention_mask", (2, 128), np.int64, 0).tolist() == [[1] * 112 + [0] * 16] * 2


def test_open_dimensions_come_from_the_options(tmp_path):
    path = save_model(tmp_path / "m.onnx", "m (float[seq, 3] x) => (float[seq, 3] y) { y = Relu(x) }")
    with pytest.raises(sureshot.Error, match="add --dim seq=N"):
        Workload("m", path).inputs()

    by_dim, by_shape = Workload("m", path, dims={"seq": 5}), Workload("m", path, shapes={"x": (5, 3)})
    assert by_dim.inputs()["x"].shape == by_shape.inputs()["x"].shape == (5, 3)
    assert by_dim.compile_options() + by_shape.compile_options() == ["--dim=seq=5", "--shape=x=5x3"]


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3, 4.5], [3, 4], 0.1),
        ([0, 0], [0, 0], 0),
        ([1, math.nan, -math.inf], [1, math.nan, -math.inf], 0),
        ([1, math.nan], [1, 2], math.inf),
        ([1, 2], [1, math.nan], math.inf),
        ([[1, 2]], [1, 2], math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(actual, expected) == pytest.approx(error)


def test_the_worst_output_counts():
    assert worst_error({"a": [100], "b": [3]}, {"a": [100], "b": [2]}) == 0.5
    assert worst_error({"a": [100]}, {"a": [100], "b": [2]}) == math.inf


def test_a_network_that_ignores_its_input_is_caught():
    check_depends_on_input({"y": [1, 2]}, {"y": [2, 1]})
    with pytest.raises(AssertionError, match='"y"'):
        check_depends_on_input({"y": [1, 2]}, {"y": [1, 2.01]})


def test_rivals_take_turns_after_a_pause_and_an_untimed_run(monkeypatch):
    log = []
    now = 0

    def rival(name, seconds):
        nonlocal now
        now += 100 if log[-1] == "." else seconds
        log.append(name)

    monkeypatch.setattr(time, "perf_counter", lambda: now)
    monkeypatch.setattr(time, "sleep", lambda _: log.append("."))
    assert latency.median_latencies([partial(rival, "a", 1), partial(rival, "b", 2)], rounds=2) == [1, 2]
    assert "".join(log) == ".aaa.bbb.aaa.bbb"


def test_the_footprint_counts_intermediate_results(tmp_path):
    graph = """m (float[4096, 1] x) => (float[1, 1] y) {
        row = Transpose(x)
        square = Add(x, row)
        y = ReduceMax(square)
    }"""
    workload = Workload("m", save_model(tmp_path / "m.onnx", graph))
    growth = peak_growth_bytes(partial(Reference, workload.path), workload.inputs())
    assert 1 <= growth / (4096 * 4096 * 4) < 3


def test_tables_are_markdown():
    assert markdown_table(["network", "ms"], [["bert", "286.0"]]).splitlines() == [
        "| network |    ms |",
        "| ------- | ----: |",
        "| bert    | 286.0 |",
    ]
