"""A real network from end to end: the demo's DenseNet-121, through the scripts that report on it."""

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.networks.workload import Workload
from eval_tuner.rivals.contest import Contest
from eval_tuner.synthetic.densenet import write_densenet
from eval_tuner.timing.compiling import compile_seconds
from helpers.scripts import script


@pytest.fixture(scope="module")
def densenet(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "densenet.onnx"
    write_densenet(path)
    return Workload("densenet", path)


def test_no_weight_is_trivial_or_equal_to_another(densenet):
    model = onnx.load(densenet.path)
    onnx.checker.check_model(model)
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer]
    assert all(np.ptp(weight) > 0 for weight in weights)
    assert len({weight.tobytes() for weight in weights}) == len(weights)


def test_it_compiles_to_the_right_answer_in_a_tight_arena(densenet, tmp_path):
    artifact = tmp_path / "densenet.sshot"
    compile_seconds(densenet, artifact)
    assert Contest(densenet, artifact).error(threads=2) <= 1e-4

    info = sureshot.load(artifact).info
    assert 0 < info["arena_lower_bound_bytes"] <= info["arena_bytes"] <= 1.1 * info["arena_lower_bound_bytes"]


def test_the_demo_reports_on_it(densenet):
    result = script("eval_tuner/demo.py", densenet.path, "--threads=1")
    assert result.returncode == 0, result.stderr
    plain, narrow = (
        dict(line.split()[:2] for line in part.splitlines()[1:])
        for part in result.stdout.split("with --precision int8")
    )
    assert [*plain] == ["compile", "error", "latency", "arena", "weights", "peak"]
    assert [*narrow] == ["compile", "error", "latency", "weights"]
    assert float(narrow["weights"]) < float(plain["weights"])


def test_the_benchmark_reports_on_it_though_another_network_fails(densenet, tmp_path):
    result = script(
        "eval_tuner/benchmark.py", tmp_path / "missing.onnx", densenet.path, "--threads=1", "--rounds=1"
    )
    assert result.returncode == 1
    assert "missing.onnx is neither a file" in result.stderr

    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()]
    compiled, loaded, timed = (row for row in rows if row[:1] == ["densenet"])
    assert compiled[2:4] == ["yes", "0"]  # the same bytes twice, and no timing taken
    assert float(loaded[3]) > 0
    assert float(timed[3]) > 0
