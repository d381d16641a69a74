"""The scripts' folders are used in one direction, and their commands are thin."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

from helpers.imports import imported_files, imported_names, python_files
from helpers.places import ROOT
from helpers.scripts import script

FOLDERS = ("dataset_generate", "train_model", "eval_tuner")
FILES = [file for folder in (*FOLDERS, "scripting") for file in python_files(ROOT, folder)]
COMMANDS = [file for file in (*FILES, "get_result.py") if (ROOT / file).read_text().startswith("#!")]


@pytest.mark.parametrize("folder", [*FOLDERS, "scripting"])
def test_no_folder_imports_another_but_the_shared_one(folder):
    used = {each for file in python_files(ROOT, folder) for each in imported_files(file, ROOT)}
    assert used
    assert {file for file in used if Path(file).parts[0] in set(FOLDERS) - {folder}} == set()


def test_no_packages_of_eval_tuner_import_each_other_in_a_circle():
    uses = defaultdict(set)
    for file in python_files(ROOT, "eval_tuner"):
        if len(Path(file).parts) > 2:
            used = {Path(each).parent for each in imported_files(file, ROOT)}
            uses[Path(file).parent] |= used - {Path(file).parent}
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index(Path("eval_tuner/checking")) < order.index(Path("eval_tuner/experiments"))


def test_commands_define_only_main_and_nothing_imports_them():
    for command in COMMANDS:
        body = ast.parse((ROOT / command).read_bytes()).body
        names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        assert names == ["main"], command
    assert not any(imported_files(file, ROOT) & set(COMMANDS) for file in FILES)


def test_the_top_of_eval_tuner_holds_only_commands_and_the_manual_s_example():
    top = {f"eval_tuner/{path.name}" for path in ROOT.glob("eval_tuner/*.py")}
    assert top - set(COMMANDS) == {"eval_tuner/__init__.py", "eval_tuner/neural.py"}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_gives_its_help(command, tmp_path):
    result = script(command, "--help", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("usage: ")


def test_no_test_imports_another():
    for file in python_files(ROOT, "tests/python"):
        parts = {part for name in imported_names(ROOT / file) for part in name.split(".")}
        assert not any(part.startswith("test_") for part in parts), file
