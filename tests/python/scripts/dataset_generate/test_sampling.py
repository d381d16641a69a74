"""sampling.py, and going on from where it stopped."""

import dataclasses
import json
import subprocess
import sys
import time
from collections import Counter

from helpers.places import ROOT
from helpers.scripts import SAMPLING, script, write_records
from sureshot import tuner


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
    assert "z80" in script(*SAMPLING, "--save", tmp_path, "--target", "z80").stderr
    assert not any(tmp_path.iterdir())
