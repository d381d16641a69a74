"""What a release has stored opens, whole, in today's build."""

import csv
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import sureshot
from dataset_generate.layers.files import read_networks
from helpers.networks import encoder, text
from helpers.one_node import assert_same
from sureshot import tuner

FIXED = "--dim batch=2 --dim seq=9"


@pytest.fixture(autouse=True)
def model(today):
    onnx.save(encoder(), "model.onnx")
    np.savez("in.npz", **text(batch=2, seq=9))


def assert_right(today, flags):
    today.command(f"compile model.onnx {FIXED} {flags} -o today.sshot")
    assert "those of ONNX Runtime" in today.command(
        "verify model.onnx --artifact today.sshot --inputs in.npz"
    )


@pytest.mark.parametrize(
    "flags",
    [
        FIXED,
        f"{FIXED} --optimize memory",
        f"{FIXED} --target x86-64-v2,x86-64-v3",
        f"{FIXED} --target cuda:sm_90 --precision fp16",
        "--dim batch=1..4 --dim seq=1..32",
        "--dim batch=1..4 --dim seq=1..32 --target cuda:sm_80",
    ],
)
def test_an_artifact_gives_the_same_bits(release, today, flags):
    release.command(f"compile model.onnx {flags}")
    run = "run model.sshot --inputs in.npz" + (" --emulate" if "cuda" in flags else "")
    release.command(f"{run} -o then.npz")
    today.command(f"{run} -o now.npz")
    np.testing.assert_equal(dict(np.load("now.npz")), dict(np.load("then.npz")))
    then, now = (json.loads(each.command("inspect model.sshot --json")) for each in (release, today))
    assert {key: now[key] for key in then} == then


def test_records_are_read_and_trained_on_and_a_predictor_picks(release, today):
    release.script("dataset_generate/sampling.py -p --timings 48 --n_trial 8 --save records")
    (path,) = Path("records").glob("*.jsonl")
    stored = [json.loads(line) for line in path.read_text().splitlines()]
    assert len(stored) >= 48
    assert [(each.us, each.schedule.knobs) for each in tuner.read_records(path)] == [
        (each["us"], each["schedule"]["knobs"]) for each in stored
    ]
    for version in (release, today):
        version.script("train_model/train.py --dataset_dir records --no_scores -o my.predictor")
        assert_right(today, "--predictor my.predictor")
        assert f"trained on {len(stored)} timings" in today.command("inspect today.sshot")


def test_the_predictor_that_it_shipped_picks(release, today):
    assert_right(today, f"--predictor {release.root}/tuner/shipped/cpu.predictor")


def test_a_prior_is_read_whole_and_drawn_from(release, today):
    release.script(f"dataset_generate/prior.py model.onnx {FIXED} -o prior.csv")
    counts = [int(row["count"]) for row in csv.DictReader(Path("prior.csv").read_text().splitlines())]
    (layers,) = read_networks(Path("prior.csv")).values()
    assert list(layers.values()) == counts
    today.script("dataset_generate/sampling.py -p --prior prior.csv --timings 4 --n_trial 2 --save records")
    assert len(tuner.read_records(next(Path("records").glob("*.jsonl")))) >= 4


def test_a_target_is_compiled_for(release, today):
    release.command("target -o machine.json")
    assert_right(today, "--target machine.json")
    stored, used = json.loads(Path("machine.json").read_text()), sureshot.load("today.sshot").info["target"]
    assert {key: used[key] for key in stored.keys() - {"version"}} == {
        key: stored[key] for key in stored.keys() - {"version"}
    }


def test_an_artifact_is_saved_again_as_it_was(release, today):
    release.command(f"compile model.onnx {FIXED}")
    sureshot.load("model.sshot").save("copy.sshot")
    release.command("run copy.sshot --inputs in.npz -o then.npz")
    for name, result in sureshot.load("copy.sshot").run(dict(np.load("in.npz"))).items():
        assert_same(result, np.load("then.npz")[name])
