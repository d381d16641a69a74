"""CUDA without a GPU: compiled by NVRTC, and run by the emulator."""

import subprocess

import pytest

import sureshot
from helpers import small_models
from helpers.cli import command


def refusal_of(action):
    try:
        action()
    except sureshot.Error as error:
        return str(error)
    return ""


def compile_relu(target):
    return sureshot.compile(small_models.unary("Relu", [4]), target=target)


needs_nvrtc = pytest.mark.skipif(
    "needs NVRTC" in refusal_of(lambda: compile_relu("cuda:sm_90")),
    reason="the CUDA toolkit is not installed",
)
without_gpu = pytest.mark.skipif(
    not refusal_of(lambda: compile_relu("cuda")), reason="this machine has a GPU"
)


def emulated(model, folder, **options):
    sureshot.compile(model, **{"target": "cuda:sm_90", **options}).save(folder / "model.sshot")
    return sureshot.load(folder / "model.sshot", emulate=True)


def export_project(project, *options, status=0):
    return command(
        "export",
        project.with_name("model.onnx"),
        "--target",
        "cuda:sm_90",
        "-o",
        project,
        *options,
        status=status,
    )


def build_project(project, *options):
    for words in (["cmake", *options, "."], ["make", "-j2"]):
        result = subprocess.run(words, cwd=project, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        assert "warning" not in (result.stdout + result.stderr).lower()
