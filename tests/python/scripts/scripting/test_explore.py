"""Choosing which schedules to time."""

import numpy as np

from helpers.small_models import dense, seeded
from scripting.measuring.explore import Job, Strategy, explore
from sureshot import tuner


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


def test_one_batch_of_timings_is_enough_to_steer():
    (kernel,) = tuner.kernels(dense(seeded(96, 80), 64), target="x86-64-v3")
    drawn = kernel.space.sample(200)
    fast, slow = ([each for each in drawn if (each.knobs["rows"] == 1) == wanted] for wanted in (True, False))
    records = [tuner.Record(kernel, each, 10 if each in fast else 100) for each in fast[:3] + slow[:5]]
    assert tuner.rank(kernel, tuner.ESTIMATE, count=1)[0].knobs["rows"] > 1
    assert tuner.rank(kernel, tuner.ESTIMATE, count=1, records=records)[0].knobs["rows"] == 1
