"""`sureshot.tuner`."""

import dataclasses
import json
import lzma
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sureshot
from helpers.small_models import convolutions, dense, dense_result, seeded
from sureshot import tuner
from sureshot.tuner import _worker

WEIGHTS, X = seeded(96, 80), seeded(64, 96, seed=1)
MODEL = dense(WEIGHTS, 64)


@pytest.fixture(scope="module")
def kernel():
    (only,) = tuner.kernels(MODEL)
    return only


def made_up_records(kernel, count=400):
    """The estimate is right, except that tiles of three rows are five times as fast."""
    schedules = kernel.space.sample(count)
    times = tuner.predict(kernel, schedules, tuner.ESTIMATE)
    return [
        tuner.Record(kernel, s, us * (0.2 if s.knobs["rows"] == 3 else 1), "made up")
        for s, us in zip(schedules, times, strict=True)
    ]


def test_kernels_and_their_first_ranks_are_those_of_a_compile():
    launches = sureshot.compile(convolutions()).info["kernels"]
    kernels = tuner.kernels(convolutions())
    assert sum(kernel.count for kernel in kernels) == len(launches)
    for kernel, launch in zip(kernels, {each["name"]: each for each in launches}.values(), strict=True):
        assert kernel.nodes == tuple(launch["nodes"])
        pick = tuner.rank(kernel)[0]
        assert dataclasses.asdict(pick) == launch["schedule"]
        assert tuner.predict(kernel, [pick])[0] == pytest.approx(launch["predicted_us"], rel=1e-3)


def test_a_space_is_sampled_and_mutated_by_seed(kernel):
    space = kernel.space
    drawn = space.sample(50, seed=1)
    assert drawn == space.sample(50, seed=1) != space.sample(50, seed=2)
    assert len(set(drawn)) == 50 < space.size < math.prod(map(len, space.knobs.values()))
    mutants = space.mutate(drawn, seed=1)
    assert mutants == space.mutate(drawn, seed=1)
    assert all(mutant in space for mutant in mutants)
    changes = [len(a.knobs.items() - b.knobs.items()) for a, b in zip(drawn, mutants, strict=True)]
    assert max(changes) == 1
    assert sum(changes) >= 45


def test_features_come_in_the_order_of_their_names(kernel):
    schedules = kernel.space.sample(20)
    column = tuner.features(kernel, schedules)[:, kernel.space.feature_names.index("vectors")]
    assert column.tolist() == [schedule.knobs["vectors"] for schedule in schedules]
    assert tuner.features(kernel, []).shape == (0, len(kernel.space.feature_names))


def test_a_schedule_of_another_space_is_refused(kernel):
    schedule = kernel.space.sample(1)[0]
    foreign = dataclasses.replace(schedule, knobs={**schedule.knobs, "rows": 1000})
    assert foreign not in kernel.space
    for function in (tuner.features, tuner.predict, tuner.measure):
        with pytest.raises(sureshot.Error, match="not a schedule of this kernel"):
            function(kernel, [foreign])
    with pytest.raises(sureshot.Error, match="not a schedule of this kernel"):
        sureshot.compile(MODEL, picker=lambda kernel, schedules: foreign)


def test_measuring_gives_each_record_as_it_is_made(kernel):
    schedules, seen = kernel.space.sample(4), []
    records = tuner.measure(kernel, schedules, on_record=seen.append)
    assert records == seen
    assert [record.schedule for record in records] == schedules
    assert all(0 < record.us < math.inf and record.drift >= 1 and record.machine for record in records)
    assert [record.schedule for record in tuner.race(kernel, schedules * 2, rounds=1)] == schedules * 2


def test_a_crash_is_a_record_and_measuring_goes_on(kernel):
    def crash_once(record):
        if record.schedule == schedules[0]:
            _worker._local.worker._child.kill()

    schedules = kernel.space.sample(3)
    records = tuner.measure(kernel, schedules, on_record=crash_once)
    assert [record.failure for record in records] == ["", "the compiler ended with status -9", ""]
    assert [record.us == math.inf for record in records] == [False, True, False]


def test_a_candidate_past_its_time_limit_is_a_record(kernel):
    (record,) = tuner.measure(kernel, kernel.space.sample(1), seconds=0)
    assert "did not end within" in record.failure


def test_a_kernel_for_another_machine_is_not_timed(kernel):
    foreign = kernel.for_target("x86-64-v3" if os.uname().machine == "aarch64" else "aarch64")
    with pytest.raises(sureshot.Error, match="the target is another"):
        tuner.measure(foreign, foreign.space.sample(1))


def test_threads_may_call_at_once(kernel):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(kernel.space.sample, range(9))) == [kernel.space.sample(n) for n in range(9)]


def test_records_read_back_from_plain_and_compressed_files(kernel, tmp_path):
    first, second = made_up_records(dataclasses.replace(kernel, count=3), 2)
    records = [
        dataclasses.replace(first, drift=1.25, origin={"network": '"ü,\n'}),
        dataclasses.replace(second, us=math.inf, failure="it crashed"),
    ]
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.jsonl").write_bytes(f"\ufeff{records[0].to_line()}\r\n\r\n".encode())
    (tmp_path / "deep/b.jsonl.xz").write_bytes(lzma.compress(records[1].to_line().encode()))
    assert tuner.read_records(tmp_path) == records
    assert tuner.read_records(tmp_path)[0].kernel.count == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "from a newer Sureshot"),
        ({"us": 0}, "not a positive number"),
        ({"us": math.nan}, "not a positive number"),
        ({"us": None}, "not a tuning record"),
        ({"kernel": {}}, "lacks 'extents'"),
        ({"target": 3}, "not a tuning record"),
        ({"schedule": {"sketch": "map"}}, "lacks 'knobs'"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(kernel, tmp_path, change, message):
    line = made_up_records(kernel, 1)[0].to_line()
    (tmp_path / "r.jsonl").write_text(f"{line}\n{json.dumps(json.loads(line) | change)}\n")
    with pytest.raises(sureshot.Error, match=f"r.jsonl: line 2: .*{message}"):
        tuner.read_records(tmp_path)


def test_mutated_records_are_read_or_refused(kernel, tmp_path):
    line, random = made_up_records(kernel, 1)[0].to_line(), np.random.default_rng(0)
    values = list(re.finditer(r'(?<=:)("[^"]*"|[-.\d]+|true|false|\[[^][]*\]|\{[^{}]*\})', line))
    others = ["null", "-1", "0", "1e999", "NaN", "1.5", '""', '"\\ud800"', "[]", "{}", "[[1]]", "9" * 30]
    outcomes = set()
    for _ in range(400):
        start, end = values[random.integers(len(values))].span()
        (tmp_path / "r.jsonl").write_text(line[:start] + random.choice(others) + line[end:])
        try:
            outcomes.add(len(tuner.as_arrays(tuner.read_records(tmp_path))))
        except sureshot.Error:
            outcomes.add("refused")
    assert outcomes >= {1, "refused"}


def test_arrays_leave_out_failures_and_stale_records(kernel):
    good = made_up_records(kernel, 5)
    stale = dataclasses.replace(good[0], schedule=dataclasses.replace(good[0].schedule, version=0))
    elsewhere = dataclasses.replace(good[1], machine="another")
    arrays = tuner.as_arrays([stale, *good, dataclasses.replace(good[0], failure="x"), elsewhere])[
        "contraction"
    ]
    assert arrays.records == [*good, elsewhere]
    assert arrays.group.tolist() == [0, 0, 0, 0, 0, 1]
    assert arrays.us.tolist() == [record.us for record in arrays.records]
    np.testing.assert_array_equal(
        arrays.features, tuner.features(kernel, [r.schedule for r in arrays.records])
    )


def test_a_retrained_file_is_read_again(kernel, tmp_path):
    records, path = made_up_records(kernel), tmp_path / "predictor"
    tuner.train(records, path)
    pick = tuner.rank(kernel, path)[0]
    assert pick.knobs["rows"] == 3 != tuner.rank(kernel, tuner.ESTIMATE)[0].knobs["rows"]
    before = tuner.predict(kernel, [pick], path)
    tuner.train([dataclasses.replace(record, us=10 * record.us) for record in records], path)
    assert tuner.predict(kernel, [pick], path) == pytest.approx(10 * before, rel=0.1)
    with pytest.raises(sureshot.Error, match="another kind of target"):
        tuner.rank(kernel.for_target("cuda:sm_90"), path)


def test_a_picker_may_be_a_search_of_its_own(kernel):
    (found,) = kernel.space.sample(1, seed=123)
    calls = []
    model = sureshot.compile(MODEL, picker=lambda given, _: calls.append(given) or found)
    assert calls == [kernel]
    assert model.info["kernels"][0]["schedule"] == dataclasses.asdict(found)
    np.testing.assert_allclose(model.run({"x": X})["y"], dense_result(X, WEIGHTS), atol=1e-4)
