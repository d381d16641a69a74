"""Training, from records to a compile that uses their predictor."""

import dataclasses

import numpy as np
import pytest

import sureshot
from helpers.scripts import script, write_records
from helpers.small_models import dense, dense_result, seeded
from scripting.places import SHIPPED
from scripting.splits import HELD_OUT, has_held_out_shape
from sureshot import tuner
from train_model.validation import SPLITS, Outcome, machine_of, split, splits_by_machine


def train(folder, *flags):
    return script(
        "train_model/train.py", "--dataset_dir", folder, "-o", folder / "mine", "--no_scores", *flags
    )


@pytest.fixture(scope="module")
def shipped():
    return tuner.read_records(SHIPPED)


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


def test_each_machine_is_left_out_in_turn(shipped):
    records = [record for record in shipped[::200] if "gpu" not in record.kernel.target]
    splits = splits_by_machine(records)
    assert len(splits) >= 2
    for name, (training, test) in splits.items():
        assert set(map(machine_of, test)) == {name} and name not in map(machine_of, training)
        assert len(training) + len(test) == len(records)
    assert not splits_by_machine(test)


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
    assert not any(map(has_held_out_shape, {record.kernel for record in shipped}))
    assert not {record.origin.get("network") for record in shipped} & set(HELD_OUT)
