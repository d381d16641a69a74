"""How the packages' answers are compared, and what a job reports. The packages themselves are not needed."""

import pickle

import numpy as np
import pytest

import sureshot
from eval_tuner.experiments.applications import are_alike, compare
from eval_tuner.packages import jobs
from helpers import small_models
from sureshot import _child

ONES = np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("ours", "is_alike"),
    [
        (["text", [ONES * 1.00005]], True),
        (["text", [ONES * 1.001]], False),
        (["text", [ONES * np.nan]], False),
        (["text", [ONES[:1]]], False),
        (["text", []], False),
        (["next", [ONES]], False),
    ],
)
def test_answers_are_alike_only_if_all_their_parts_are(ours, is_alike):
    assert are_alike(ours, ["text", [ONES]]) == is_alike


def test_a_job_reports_its_answers_and_its_compiles(tmp_path, monkeypatch, cache):
    def negate(folder):
        session = sureshot.InferenceSession(small_models.unary("Neg", ["n"]).SerializeToString())
        return [lambda size=size: session.run(None, {"x": ONES[:size]}) for size in (2, 4)]

    monkeypatch.setitem(jobs.JOBS, "negate", negate)
    monkeypatch.setattr(_child, "compile", _child.compile)  # so that the job's watch ends with the test
    jobs.main("negate", str(tmp_path), str(tmp_path / "report"), "2")
    answers, compiled, _, _, warm_seconds, _ = pickle.loads((tmp_path / "report").read_bytes())
    assert are_alike(answers, [[-ONES[:2]], [-ONES]])
    assert (compiled, len(warm_seconds)) == ([b"<bytes>"], 2)


def test_an_unknown_package_is_refused_before_anything_is_installed():
    with pytest.raises(sureshot.Error, match="there is no job 'nope'"):
        compare(["nope"], 1)
