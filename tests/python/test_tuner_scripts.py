"""Sampling and training, from the scripts to a compile that uses their predictor."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_models import dense, dense_result, seeded

import sureshot
from dataset_generate.records import SHIPPED, read_lines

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
