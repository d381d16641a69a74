"""The measurements of sizes that change from run to run."""

from eval_tuner.experiments import new_shapes
from eval_tuner.experiments.borders import sizes_to_check
from helpers.scripts import save_model
from scripting.child import in_child


def test_a_process_that_compiles_is_told_from_one_that_only_runs(tmp_path):
    path = save_model(tmp_path / "m.onnx", "g (int64[n] ids) => (int64[n] y) { y = Mul(ids, ids) }")
    job = new_shapes.serve, path, tmp_path / "cache", {"n": 5}
    cold, warm = in_child(*job, 1), in_child(*job, 100)
    assert (cold.has_compiled, cold.is_steady) == (True, False)
    assert (warm.shapes, warm.has_compiled, warm.is_steady) == (5, False, True)


def test_the_runs_after_a_change_of_shape_are_told_from_the_others(monkeypatch):
    seen = [0]

    def run(inputs):
        seen.append(inputs["size"])
        return inputs["size"] + (seen[-1] != seen[-2])

    monkeypatch.setattr(new_shapes, "seconds_of", lambda action: action())
    assert new_shapes.new_shape_seconds(run, {"size": 10}, {"size": 30}, rounds=3) == (21, 20)


def test_an_open_size_is_checked_within_given_ends_and_at_its_splits():
    symbol = {"name": "n", "min": 0, "max": 2**40, "step": 2, "from_data": False}
    kernels = [{"when": {"size": "n", "max": end}} for end in (9, 100, 2**40)]
    sizes = sizes_to_check({"symbols": [symbol], "kernels": kernels}, {"n": (3, 21)})
    assert sorted(each["n"] for each in sizes) == [4, 8, 10, 20]
