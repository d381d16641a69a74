"""`python -m sureshot.tuner`, from what `cmake --install` and the wheel ship."""

import os
import re
import subprocess
import sys

import pytest

from helpers.imports import imported_files, python_files
from helpers.places import BUILD, ROOT
from sureshot.tuner.__main__ import SCRIPTS


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True, stdout=subprocess.DEVNULL)
    return folder


def run(site, folder, *words):
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, "-m", "sureshot.tuner", *words]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def test_it_holds_all_that_its_commands_import_and_no_more(site):
    needed, pending = {"tools/enter_venv.py"}, {file for file in SCRIPTS.values() if file.endswith(".py")}
    while pending:
        needed.add(file := pending.pop())
        pending |= imported_files(file, ROOT) - needed
    scripts = site / "sureshot/_scripts"
    assert python_files(scripts) == sorted(needed), "see python/Package.cmake"

    extras = {name for file in needed for name in re.findall(r'require\("(\w+)"', (ROOT / file).read_text())}
    assert {path.stem for path in (scripts / "tools/requirements").iterdir()} == extras


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_command_starts(name, site, tmp_path):
    assert run(site, tmp_path, name, "--help").startswith("usage: ")


def test_the_scripts_work_from_an_installed_package_in_the_working_folder(site, tmp_path):
    run(site, tmp_path, "sampling", "-p", "--timings", "2", "--n_trial", "2")
    run(site, tmp_path, "train", "--no_scores")
    assert b"trained on 2 timings" in (tmp_path / "predictors/cpu.predictor").read_bytes()
