"""Files of every released format version, which every later release must open. Never write them again."""

import csv
import json
import lzma
import warnings

import numpy as np
import pytest

import sureshot
from dataset_generate.layers.distribution import read_prior
from dataset_generate.layers.drawing import draw_kernels
from dataset_generate.layers.files import read_networks
from helpers.cli import command
from helpers.one_node import assert_same, f32
from helpers.places import ROOT
from sureshot import tuner

FORMATS = ROOT / "tests/formats"


def each(pattern):
    return pytest.mark.parametrize("path", sorted(FORMATS.glob(pattern)), ids=lambda path: path.name)


def load_or_skip(path):
    target = json.loads(command("inspect", path, "--json").stdout)["target"]["architecture"]
    if target not in ("cuda", json.loads(command("target").stdout)["architecture"]):
        pytest.skip(f"this machine is not {target}")
    return sureshot.load(path, emulate=target == "cuda")


@each("artifact-*.sshot")
def test_an_artifact_runs(path):
    arrays = np.load(FORMATS / "arrays.npz")
    results = load_or_skip(path).run({"ids": arrays["ids"]})
    assert list(results) == ["y", "found"]
    for name, result in results.items():
        assert_same(result, arrays[name])


@each("open-artifact-*.sshot")
def test_an_artifact_with_a_branch_a_loop_and_open_sizes_runs(path):
    """While its largest element is under the limit, a loop doubles x or -x, whichever has a positive sum."""
    model = load_or_skip(path)
    assert {"script", "open_plan", "growths"} <= model.info.keys()
    for x, trips in [([1, 2, -1], 5), ([-3, 1, 0, -2, 1], 4), ([50], 1)]:
        steps = np.outer(2.0 ** np.arange(1, trips + 1), np.sign(sum(x)) * f32(x)).astype(np.float32)
        results = model.run({"x": f32(x), "limit": f32(40)})
        assert_same(results["steps"], steps)
        assert_same(results["positive"], steps[steps > 0])


@each("state-artifact-*.sshot")
def test_an_artifact_with_a_state_runs(path):
    """It appends x to the rows so far, adds it to their sums, and gives the rows times the sums."""
    model = load_or_skip(path)
    assert {each["in_place"] for each in model.info["state"]["writes"]} == {False, True}
    state, rows = model.new_state(), f32([[1, 2, 3, 4, 5, 6], [0, -1, 2, -3, 4, -5]])
    for begin, end in [(0, 2), (2, 3), (3, 6)]:
        result = model.run({"x": rows[:, begin:end]}, state=state)["y"]
        assert_same(result, rows[:, :end] * rows[:, :end].sum(axis=1, keepdims=True))


@each("records-*.jsonl")
def test_records_are_read_whole(path):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    records = tuner.read_records(path)
    assert [(each.us, each.schedule.knobs) for each in records] == [
        (x["us"], x["schedule"]["knobs"]) for x in lines
    ]
    assert all(each.kernel.space.size > 0 for each in records)


@each("predictor-*.predictor")
def test_a_predictor_picks(path):
    with warnings.catch_warnings(action="ignore"):  # it may have become stale
        model = sureshot.compile(FORMATS / "model.onnx", dims={"n": 5}, predictor=path)
    arrays = np.load(FORMATS / "arrays.npz")
    assert_same(model.run({"ids": arrays["ids"]})["y"], arrays["y"])


@each("target-*.json")
def test_a_target_is_compiled_for(path):
    model = sureshot.compile(FORMATS / "model.onnx", dims={"n": 5}, target=path)
    stored = json.loads(path.read_text())
    assert all(model.info["target"][key] == stored[key] for key in stored.keys() - {"version"})


@each("prior-*")
def test_a_prior_is_read_whole_and_drawn_from(path):
    if path.suffix == ".csv":
        stored = [
            (row["network"], int(row["count"])) for row in csv.DictReader(path.read_text().splitlines())
        ]
    else:
        networks = json.loads(lzma.decompress(path.read_bytes()))["networks"]
        stored = [(name, entry["count"]) for name, entries in networks.items() for entry in entries]
    assert [(name, n) for name, layers in read_networks(path).items() for n in layers.values()] == stored
    prior = read_prior([path])
    assert all(entry.layer.resized("nearby").kernels("host") for entry in prior.entries)
    assert next(draw_kernels(prior, 0, "host")).kernel.space.size > 0
