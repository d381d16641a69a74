"""Sampling and training, from the scripts to a compile that uses their predictor."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.catalog import find_workload
from eval_tuner.picks.references import TRIALS, Reference, read_references
from eval_tuner.picks.top import look_up, top_1
from eval_tuner.reports import results
from helpers.places import BUILD, ROOT
from helpers.small_models import convolutions, dense, dense_result, seeded
from scripting.measuring.explore import Job, Strategy, explore
from scripting.places import SHIPPED
from scripting.splits import HELD_OUT, held_out_shapes, shape_of
from sureshot import tuner
from train_model.validation import SPLITS, Outcome, split

SAMPLING = ["dataset_generate/sampling.py", "-p", "-e", "--n_trial", "10"]


def script(name, *arguments, **options):
    command = [sys.executable, ROOT / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def train(folder, *flags):
    return script(
        "train_model/train.py", "--dataset_dir", folder, "-o", folder / "mine", "--no_scores", *flags
    )


def write_records(path, records):
    path.write_text("".join(f"{record.to_line()}\n" for record in records))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    result = script(*SAMPLING, "--save", folder, "--timings", "40")
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def shipped():
    return tuner.read_records(SHIPPED)


def test_sampling_writes_versioned_timings_that_name_their_machine(dataset):
    (path,) = dataset.glob("*.jsonl")
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert len(records) >= 40
    for record in records:
        assert record.keys() - {"drift"} == {
            "version",
            "kernel",
            "schedule",
            "target",
            "threads",
            "us",
            "machine",
            "origin",
        }
        assert record["us"] > 0


def test_a_killed_run_goes_on_and_neither_loses_nor_doubles_a_record(dataset, tmp_path):
    flags = ["--save", tmp_path, "--timings", "40"]
    path = tmp_path / next(dataset.glob("*.jsonl")).name
    with subprocess.Popen([sys.executable, ROOT / SAMPLING[0], *SAMPLING[1:], *flags]) as child:
        while child.poll() is None and not (path.exists() and path.read_bytes().count(b"\n") >= 13):
            time.sleep(0.002)
        child.kill()
    lines = path.read_bytes().splitlines(keepends=True)[:13]
    path.write_bytes(b"".join(lines)[:-50])

    assert "Going on from the 12 records" in script(*SAMPLING, *flags).stderr
    assert path.read_bytes().startswith(b"".join(lines[:12]))
    records = tuner.read_records(path)
    assert len({(record.kernel, record.schedule) for record in records}) == len(records)
    assert Counter(r.kernel for r in records) == Counter(r.kernel for r in tuner.read_records(dataset))


def test_sampling_does_not_go_on_from_stale_or_foreign_records(dataset, tmp_path):
    (record, *_), path = tuner.read_records(dataset), tmp_path / next(dataset.glob("*.jsonl")).name
    for change, message in [
        ({"schedule": dataclasses.replace(record.schedule, version=0)}, "stale"),
        ({"kernel": record.kernel.for_target("x86-64-v2")}, "for another target"),
    ]:
        write_records(path, [changed := dataclasses.replace(record, **change)])
        assert f"records that are {message}" in script(*SAMPLING, "--save", tmp_path).stderr
        assert tuner.read_records(path) == [changed]


def test_a_refused_run_leaves_no_file(tmp_path):
    assert "is for GPUs" in script(*SAMPLING, "--save", tmp_path, "--precision", "fp16").stderr
    assert not any(tmp_path.iterdir())


def test_exploring_finds_fast_schedules_that_uniform_draws_and_the_estimate_miss(monkeypatch):
    def measure(kernel, schedules, emulate, on_record):
        records = [tuner.Record(kernel, each, 10 if each.knobs["rows"] == 1 else 100) for each in schedules]
        for record in records:
            on_record(record)
        return records

    def fast_share(diverse):
        records = []
        explore(Job(kernel, {}, 0), Strategy(96, 8, diverse, opening=16), records.append)
        assert len({record.schedule for record in records}) == len(records) == 96
        return np.mean([record.us == 10 for record in records[48:]])

    (kernel,) = tuner.kernels(dense(seeded(96, 80), 64), target="x86-64-v3")
    monkeypatch.setattr(tuner, "measure", measure)
    assert fast_share(diverse=1) < 0.45 < 0.65 < fast_share(diverse=0.25) < 1


@pytest.mark.filterwarnings("ignore:the predictor was not trained")  # so few records may miss a sketch
def test_a_compile_uses_the_predictor_that_training_wrote(dataset):
    result = train(dataset, "--layout", "NCHW", "--batch", "1")
    assert result.returncode == 0, result.stderr

    weights, x = seeded(40, 24), seeded(7, 40, seed=1)
    model = sureshot.compile(dense(weights, 7), predictor=dataset / "mine")
    assert f"trained on {len(tuner.read_records(dataset))} timings" in model.info["predictor"]
    np.testing.assert_allclose(model.run({"x": x})["y"], dense_result(x, weights), atol=1e-5)


def test_training_says_what_is_wrong_with_a_dataset_and_writes_nothing(dataset, tmp_path):
    def complaint(*flags):
        result = train(tmp_path, *flags)
        assert result.returncode == 1
        assert not (tmp_path / "mine").exists()
        return result.stderr

    records, path = tuner.read_records(dataset), tmp_path / "records.jsonl"
    assert "is empty" in complaint()
    path.write_text(f"{records[0].to_line()}\n{records[1].to_line()[:100]}")
    assert "records.jsonl: line 2: the record is cut off" in complaint()
    write_records(path, records)
    assert "another kind of target" in complaint("--target", "cuda")
    assert "cuda_typo" in complaint("--target", "cuda_typo")
    assert "--batch 4" in complaint("--batch", "4")
    write_records(
        path, [dataclasses.replace(r, schedule=dataclasses.replace(r.schedule, version=0)) for r in records]
    )
    assert "stale" in complaint()


def test_no_shape_or_network_lies_on_both_sides_of_a_split(shipped):
    for key in SPLITS.values():
        training, test = split(shipped[::20], key)
        assert len(training) > len(test) > 0
        for aspect in (key, SPLITS["shape"]):
            assert not set(map(aspect, training)) & set(map(aspect, test))


def test_an_outcomes_scores():
    outcome = Outcome("map", measured=np.array([2.0, 1, 4, 8]), predicted=np.array([1.0, 2, 3, 4]))
    assert (outcome.top(1), outcome.top(5)) == (0.5, 1)
    assert outcome.rank_correlation() == pytest.approx(0.8)


def test_the_shipped_predictors_are_of_the_shipped_records_which_hold_no_scored_shape(shipped):
    for kind in ("cpu", "cuda"):
        count = sum(("gpu" in r.kernel.target) == (kind == "cuda") and not r.failure for r in shipped)
        assert count >= 20_000
        assert f"trained on {count} timings".encode() in (SHIPPED / f"{kind}.predictor").read_bytes()
    assert all(record.machine for record in shipped)
    assert not {shape_of(record.kernel) for record in shipped} & held_out_shapes()
    assert not {record.origin.get("network") for record in shipped} & set(HELD_OUT)


@pytest.mark.parametrize("target", ["host", "cuda"])
def test_the_committed_references_are_deep_enough_and_score_the_shipped_predictor(target):
    unseen = {name: kernels for name, kernels in read_references(None, target).items() if name in HELD_OUT}
    assert len(unseen) >= 3
    for kernels in unseen.values():
        for reference in kernels:
            assert reference.is_unseen
            assert len({r.schedule for r in reference.records}) == len(reference.kernel.space.sample(TRIALS))
        predicted, random = top_1([look_up(reference, [tuner.predict]) for reference in kernels])
        assert predicted > random


def test_top_1_weighs_kernels_by_their_time_and_launches():
    (kernel,) = tuner.kernels(dense(seeded(8, 8), 8))
    schedules = kernel.space.sample(2)

    def times(count, *microseconds):
        each = dataclasses.replace(kernel, count=count)
        records = [tuner.Record(each, *pair) for pair in zip(schedules, microseconds, strict=True)]
        return look_up(Reference(records), [lambda *_: [0, 1]])

    assert top_1([times(3, 20, 10), times(1, 100, 300)]) == [130 / 160, 130 / 245]


def test_a_search_leaves_references_that_score_reads(tmp_path):
    onnx.save(convolutions(), tmp_path / "net.onnx")
    result = script(
        "eval_tuner/search.py", tmp_path / "net.onnx", "--n_trial", "22", "--save", tmp_path, "--no_latency"
    )
    assert result.returncode == 0, result.stderr
    counts = Counter(record.kernel for record in tuner.read_records(tmp_path))
    assert counts == {kernel: len(kernel.space.sample(22)) for kernel in tuner.kernels(convolutions())}
    for flags in ([], ["--measure"]):
        result = script(
            "eval_tuner/score.py", "--references", tmp_path, "--model_path", SHIPPED / "cpu.predictor", *flags
        )
        assert re.search(r"\| net +\| +seen \|.*\| +[01]\.\d{3} \|", result.stdout), result.stderr


def test_calibrating_writes_a_predictor_that_a_compile_takes(tmp_path):
    command = [Path(sys.executable).with_name("sureshot"), "calibrate", "--minutes", "0.02", "-o"]
    subprocess.run([*command, tmp_path / "mine"], check=True)
    assert (
        "calibrated with" in sureshot.compile(convolutions(), predictor=tmp_path / "mine").info["predictor"]
    )
    assert subprocess.run([*command, tmp_path / "absent/mine"], check=False).returncode == 1


def test_the_scripts_work_from_an_installed_package_in_the_working_folder(tmp_path):
    build, site = BUILD, tmp_path / "site"
    subprocess.run(["cmake", "--install", build, "--prefix", site], check=True, stdout=subprocess.DEVNULL)
    for words in (["sampling", "-p", "--timings", "2", "--n_trial", "2"], ["train", "--no_scores"]):
        command = [sys.executable, "-m", "sureshot.tuner", *words]
        subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert b"trained on 2 timings" in (tmp_path / "predictors/cpu.predictor").read_bytes()


def test_tune_takes_a_picker_from_the_working_folder(tmp_path):
    onnx.save(convolutions(), tmp_path / "net.onnx")
    (tmp_path / "mine.py").write_text("def first(kernel, schedules): return schedules[0]")
    flags = ["eval_tuner/tune.py", "--network", "net.onnx", "--save", ".", "--picker"]
    assert "MODULE:NAME" in script(*flags, "mine:absent", cwd=tmp_path).stderr
    assert script(*flags, "mine:first", cwd=tmp_path).returncode == 0
    assert "caller" in json.loads((tmp_path / "net/NCHW/1/picker/config.json").read_text())["predictor"]


def test_tune_leaves_the_files_that_get_result_reads(tmp_path):
    model = tmp_path / "=net.onnx"
    onnx.save(dense(seeded(160, 80), 64), model)
    result = script(
        "eval_tuner/tune.py", "--network", model, "--optimizer", "ga", "--n_trial", "3", "--save", tmp_path
    )
    assert result.returncode == 0, result.stderr

    folder = tmp_path / "=net/NCHW/1/ga"
    kernels = {kernel["name"] for kernel in sureshot.compile(model).info["kernels"]}
    assert json.loads((folder / "config.json").read_text())["measurements"] == 3 * len(kernels)
    flops = np.load(folder / "flops.npy") * np.load(folder / "second.npy") / 1000
    np.testing.assert_allclose(flops, 2 * 64 * 160 * 80, rtol=0.02)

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
