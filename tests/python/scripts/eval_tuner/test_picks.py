"""score.py, search.py, tune.py and get_result.py."""

import dataclasses
import json
import re
from collections import Counter

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.picks.references import TRIALS, Reference, read_references
from eval_tuner.picks.top import look_up, top_1
from eval_tuner.reports import results
from helpers.cli import command
from helpers.scripts import script
from helpers.small_models import convolutions, dense, seeded
from scripting.places import SHIPPED
from scripting.splits import HELD_OUT
from sureshot import tuner
from sureshot.tuner._kernel import narrowed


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


def test_a_scorer_picks_among_the_sketches_of_a_reference():
    (kernel,) = tuner.kernels(dense(seeded(64, 64), 32), target="cuda:sm_90", precision="fp16")
    old, new = (kernel.for_sketch(sketch).space for sketch in ("cuda_tensor", "cuda_mma"))
    schedules = [old.sample(2)[0], new.sample(1)[0], old.sample(2)[1]]
    reference = Reference([tuner.Record(kernel, *pair) for pair in zip(schedules, (30, 20, 10), strict=True)])
    assert reference.kernel.sketches == ("cuda_tensor", "cuda_mma")
    assert reference.space_size == old.size + new.size

    def prefer_mma(given, schedules):
        assert all(schedule in given.space for schedule in schedules)
        return [given.space.sketch != "cuda_mma"] * len(schedules)

    assert top_1([look_up(reference, [prefer_mma])]) == [10 / 20, 10 / 20]


def test_references_may_mix_a_level_and_its_extensions_but_not_two_levels(tmp_path):
    (kernel,) = tuner.kernels(dense(seeded(8, 8), 8), target="x86-64-v4")
    record = tuner.Record(kernel, kernel.space.sample(1)[0], 1.0)

    def read_beside(target):
        other = json.loads(record.to_line()) | {"target": json.loads(command("target", target).stdout)}
        (tmp_path / "cpu.jsonl").write_text(f"{record.to_line()}\n{json.dumps(other)}\n")
        return read_references(tmp_path / "cpu.jsonl", "host")

    assert len(read_beside("x86-64-v4-bf16")[""]) == 2
    with pytest.raises(sureshot.Error, match="several machines or targets"):
        read_beside("x86-64-v3")


def test_a_search_leaves_references_that_score_reads(tmp_path):
    onnx.save(convolutions(), tmp_path / "net.onnx")
    result = script(
        "eval_tuner/search.py", tmp_path / "net.onnx", "--n_trial", "22", "--save", tmp_path, "--no_latency"
    )
    assert result.returncode == 0, result.stderr
    counts = Counter(record.kernel for record in tuner.read_records(tmp_path))
    assert counts == {
        kernel: sum(len(narrowed(kernel, sketch).space.sample(22)) for sketch in kernel.sketches)
        for kernel in tuner.kernels(convolutions())
    }
    for flags in ([], ["--measure"]):
        result = script(
            "eval_tuner/score.py", "--references", tmp_path, "--model_path", SHIPPED / "cpu.predictor", *flags
        )
        assert re.search(r"\| net +\| +seen \|.*\| +[01]\.\d{3} \|", result.stdout), result.stderr


def test_tune_takes_a_picker_from_the_working_folder(tmp_path):
    onnx.save(convolutions(), tmp_path / "net.onnx")
    (tmp_path / "mine.py").write_text("def first(kernel, schedules): return schedules[0]")
    flags = ["eval_tuner/tune.py", "--network", "net.onnx", "--save", ".", "--picker"]
    assert "MODULE:NAME" in script(*flags, "mine:absent", cwd=tmp_path).stderr
    assert script(*flags, "mine:first", cwd=tmp_path).returncode == 0
    assert "caller" in json.loads((tmp_path / "net/NCHW/1/picker/config.json").read_text())["predictor"]


def test_each_precision_has_its_own_results_and_references(tmp_path):
    onnx.save(dense(seeded(64, 32), 8), model := tmp_path / "net.onnx")
    for precision in ("fp32", "bf16"):
        result = script(
            "eval_tuner/tune.py", "--network", model, "--save", tmp_path, "--precision", precision
        )
        assert result.returncode == 0, result.stderr
    assert sorted(path.name for path in tmp_path.glob("net/NCHW/1/*")) == ["sa", "sa-bf16"]
    assert [result.cells()[-1] for result in results.read_results(tmp_path)] == ["fp32", "bf16"]

    flags = ["--n_trial", "2", "--save", tmp_path, "--no_latency", "--precision", "bf16"]
    assert script("eval_tuner/search.py", model, *flags).returncode == 0
    timed = {record.kernel for record in tuner.read_records(tmp_path / "cpu-bf16.jsonl")}
    assert timed == set(tuner.kernels(model, precision="bf16"))
    with pytest.raises(sureshot.Error, match=r"there is no .*cpu-quantized-tf32"):
        read_references(None, "host", "tf32", quantized=True)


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
