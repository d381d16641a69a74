"""Ordinary mistakes get their own message, and ordinary oddities simply work."""

import gzip
import io
import os
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest

import sureshot
from helpers.cli import COMMAND, command, refusal, verify
from helpers.one_node import floats, parse

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def model():
    return parse(
        "g (float[3, 8] x) => (y) { h = MatMul(x, w) y = LeakyRelu <alpha = 0.25> (h) }", w=floats(8, 4)
    )


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), b"data")  # undated, since the bytes name the test
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"),
        (b"\n\n\n<!DOCTYPE html>\n<html lang=en>", "HTML page"),
        (b"\xef\xbb\xbf<HTML><head>", "HTML page"),
        (zipped("resnet/data.pkl"), "PyTorch checkpoint"),
        (pickle.dumps({"weight": 1}, 2), "PyTorch checkpoint"),
        (b'\x10\0\0\0\0\0\0\0{"weight":{}}   ', "safetensors"),
        (zipped("x.npy"), "--inputs"),
        (gzip.compress(b"model", mtime=0), "unpack it"),
    ],
)
def test_a_file_of_another_kind_is_named(data, words, tmp_path):
    (tmp_path / "file").write_bytes(data)
    assert words in refusal("compile", "file")
    assert words in refusal("inspect", "file")
    with pytest.raises(sureshot.Error, match=words):
        sureshot.InferenceSession("file", cache_dir="cache")


def test_a_model_and_an_artifact_in_each_others_place():
    onnx.save(model(), "m.onnx")
    command("compile", "m.onnx")
    assert "must first be compiled" in refusal("run", "m.onnx", "--inputs", "in.npz")
    assert "compiled already" in refusal("compile", "m.sshot", "-o", "other")


@pytest.mark.parametrize("result", ["m.sshot", "in.npz", "out.npz"])
def test_a_run_does_not_write_over_what_it_reads(result):
    sureshot.compile(parse("g (float[3] x) => (y) { y = Neg(x) }")).save("m.sshot")
    np.savez("in.npz", x=floats(3))
    np.savez("out.npz", y=-floats(3))
    assert "would replace" in refusal(
        "run", "m.sshot", "--inputs", "in.npz", "--expect", "out.npz", "-o", result
    )


def test_a_pipe_is_not_waited_for():
    os.mkfifo("pipe")
    onnx.save(model(), "m.onnx")
    for read in (sureshot.compile, sureshot.load, sureshot.InferenceSession):
        with pytest.raises(sureshot.Error, match="pipe"):
            read("pipe")
    assert "pipe or a device" in verify("m.onnx", "--inputs", "pipe", status=1)


def test_a_folder_without_write_permission(tmp_path):
    onnx.save(model(), "m.onnx")
    (tmp_path / "closed").mkdir(mode=0o555)
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if subprocess.run([*unprivileged, "test", "!", "-w", "closed"]).returncode != 0:
        pytest.skip("root cannot give up its rights here")
    result = subprocess.run(
        [*unprivileged, COMMAND, "compile", "m.onnx", "-o", "closed/m"], capture_output=True
    )
    assert (result.returncode, result.stderr) == (1, b"error: closed/m: cannot write: Permission denied\n")


@pytest.mark.parametrize(
    "name",
    ["my models/the best.ONNX", "модели/模型.onnx", "-a/$(b) 'c'.onnx", os.fsdecode(b"\xe9/\xe9.onnx")],
)
def test_odd_paths(name, tmp_path):
    (path := tmp_path / name).parent.mkdir()
    onnx.save(model(), "m.onnx", save_as_external_data=True, location="données 1", size_threshold=0)
    os.rename("m.onnx", path)
    os.rename("données 1", path.with_name("données 1"))
    np.savez(inputs := path.with_suffix(".npz"), x=floats(3, 8))
    command("compile", path)
    command("run", f"./{path.stem}.sshot", "--inputs", inputs, "-o", results := path.with_name("out.npz"))
    session = sureshot.InferenceSession(path, cache_dir=path.parent)
    np.testing.assert_array_equal(session.run(None, {"x": floats(3, 8)})[0], np.load(results)["y"])


def test_a_locale_with_decimal_commas_changes_no_byte(tmp_path):
    if not shutil.which("localedef") or subprocess.run(["localedef", "-i", "de_DE", "./de"]).returncode != 0:
        pytest.skip("the sources of locales are not installed")
    onnx.save(model(), "m.onnx")
    script = """
import locale, sys, sureshot
locale.setlocale(locale.LC_ALL, "")
print(locale.localeconv()["decimal_point"])
for target in ("host", "cuda:sm_90"):
    try:
        (model := sureshot.compile("m.onnx", target=target)).save("m.sshot")
        print(hash(open("m.sshot", "rb").read()), model.info["tolerance"])
    except sureshot.Error as error:
        assert "needs NVRTC" in str(error)
print(sureshot.tuner.predict(kernel := sureshot.tuner.kernels("m.onnx")[0], kernel.space.sample(2)))"""
    environment = os.environ | {"LOCPATH": str(tmp_path), "PYTHONHASHSEED": "0"}
    plain, german = (
        subprocess.check_output([sys.executable, "-c", script], env=environment | {"LC_ALL": name})
        for name in ("C", "de")
    )
    assert german == b"," + plain.removeprefix(b".")
