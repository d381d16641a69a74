"""Sampling and training, from the scripts to a compile that uses their predictor."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from dataset_generate.records import SHIPPED, read_lines
from small_models import convolutions, dense, dense_result, seeded

import sureshot
from eval_tuner import results
from eval_tuner.cache import cached_model
from eval_tuner.networks import find_workload

ROOT = Path(__file__).resolve().parents[2]


def script(name, *arguments):
    command = [sys.executable, ROOT / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    result = script("dataset_generate/sampling.py", "--save", folder, "--minutes", "0.05", "--n_trial", "8")
    assert result.returncode == 0, result.stderr
    return folder


def test_sampling_writes_versioned_timings_without_features(dataset):
    (lines,) = read_lines(dataset).values()
    records = [json.loads(line) for line in lines]
    assert len(records) >= 4
    for record in records:
        assert record.keys() == {"version", "kernel", "schedule", "target", "threads", "us"}
        assert record["us"] > 0


@pytest.mark.filterwarnings("ignore:the predictor was not trained")  # so few records may miss a sketch
def test_a_compile_uses_the_predictor_that_training_wrote(dataset, tmp_path):
    result = script("train_model/train.py", "--dataset_dir", dataset, "-o", tmp_path / "mine")
    assert result.returncode == 0, result.stderr
    (lines,) = read_lines(dataset).values()

    weights, x = seeded(40, 24), seeded(7, 40, seed=1)
    model = sureshot.compile(dense(weights, 7), predictor=tmp_path / "mine")
    assert f"trained on {len(lines)} timings" in model.info["predictor"]
    np.testing.assert_allclose(model.run({"x": x})["y"], dense_result(x, weights), atol=1e-5)


def test_training_names_the_line_that_is_cut_off_and_writes_nothing(dataset, tmp_path):
    (lines,) = read_lines(dataset).values()
    (tmp_path / "cut.jsonl").write_text(f"{lines[0]}\n{lines[1][:100]}")
    result = script("train_model/train.py", "--dataset_dir", tmp_path, "-o", tmp_path / "mine")
    assert result.returncode == 1
    assert "cut.jsonl: line 2" in result.stderr
    assert not (tmp_path / "mine").exists()


def test_every_compile_uses_the_predictor_of_the_shipped_records():
    count = sum("cuda" not in line for lines in read_lines(SHIPPED).values() for line in lines)
    assert count >= 20_000
    assert f"trained on {count} timings" in sureshot.compile(dense(seeded(4, 4), 2)).info["predictor"]


def test_tune_leaves_the_files_that_get_result_reads(tmp_path):
    model = tmp_path / "=net.onnx"
    onnx.save(convolutions(), model)
    result = script(
        "eval_tuner/tune.py", "--network", model, "--optimizer", "ga", "--n_trial", "3", "--save", tmp_path
    )
    assert result.returncode == 0, result.stderr

    folder = tmp_path / "=net/NCHW/1/ga"
    kernels = {kernel["name"] for kernel in sureshot.compile(model).info["kernels"]}
    assert json.loads((folder / "config.json").read_text())["measurements"] == 3 * len(kernels)
    flops = np.load(folder / "flops.npy") * np.load(folder / "second.npy") / 1000
    np.testing.assert_allclose(flops, 2 * 900 * 9 * (8 * 32 + 32 * 24), rtol=0.02)

    results.write_csv(results.read_results(tmp_path), tmp_path / "results.csv")
    assert (tmp_path / "results.csv").read_text().splitlines()[1].startswith("'=net,")
    (folder / "second.npy").write_bytes(b"")
    assert "not a result" in script("get_result.py", "--root", tmp_path).stderr
    assert "no results" in script("get_result.py", "--root", folder).stderr


def test_a_network_in_nhwc_gives_the_same_results(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached_model("alexnet", lambda path: onnx.save(convolutions(), path))
    first, last = (
        sureshot.compile(find_workload("alexnet", layout=layout).path) for layout in ("NCHW", "NHWC")
    )
    x = seeded(1, 8, 30, 30)
    np.testing.assert_allclose(
        last.run({"image": x.transpose(0, 2, 3, 1)})["y"], first.run({"x": x})["y"], atol=1e-5
    )
