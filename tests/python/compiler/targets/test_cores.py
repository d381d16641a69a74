"""Schedules for a known number of cores."""

import json

import pytest

import sureshot
from helpers.cli import command
from helpers.comparing import message
from helpers.small_models import dense, seeded

MODEL = dense(seeded(256, 256), 512)


def tasks(**options):
    (kernel,) = sureshot.compile(MODEL, **options).info["kernels"]
    return kernel["tasks"]


@pytest.mark.parametrize("cores", [16, 64])
def test_each_core_gets_a_task(cores):
    assert tasks(target="x86-64-v3", cores=cores) >= cores


def test_a_target_file_says_the_same_as_the_keyword(tmp_path):
    command("target", "x86-64-v3", "--cores", "48", "-o", path := tmp_path / "server.json")
    by_file, by_keyword = (
        sureshot.compile(MODEL, target=path),
        sureshot.compile(MODEL, target="x86-64-v3", cores=48),
    )
    assert by_file.info == by_keyword.info
    assert by_file.info["target"]["cores"] == 48


def test_the_host_has_none_and_stays_in_the_first_format():
    host = json.loads(command("target").stdout)
    assert "cores" not in host and host["version"] == 1


def test_a_gpu_and_a_number_out_of_range_are_refused():
    assert "is a GPU" in message(sureshot.compile, MODEL, target="cuda:sm_90", cores=4)
    assert "1 to 1024" in message(sureshot.compile, MODEL, cores=-1)
