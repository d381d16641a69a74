"""How deployed models are judged, on small stand-ins. Nothing is downloaded."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest

from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.deployments import kokoro
from eval_tuner.deployments.catalog import Deployed, with_logarithms
from eval_tuner.deployments.sources import borrowing_environment
from eval_tuner.experiments.deployed import measure, verdict, worst_errors
from helpers.one_node import floats
from helpers.scripts import save_model, script


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = save_model(tmp_path / "m.onnx", "g (float[2, 8] x) => (float[2, 8] y) { y = Softmax(x) }")
    cases = {"mild": {"x": floats(2, 8)}, "sure": {"x": 30 * np.eye(2, 8, dtype=np.float32)}}
    return Deployed("m.onnx", lambda path: shutil.copy(source, path), lambda: cases, with_logarithms)


def test_a_model_is_fetched_compiled_and_checked(model, tmp_path):
    (name, _, cases, error), is_right = measure(model, rounds=0)
    assert (name, cases, is_right) == ("m", "2", True)
    assert float(error) < 1e-5
    assert (tmp_path / "sureshot/models/deployed/m.onnx").exists()


def test_a_fault_among_a_sure_classifier_s_zeros_is_found_and_named(model, capsys):
    reference = Reference(model.fetch())
    errors = worst_errors(model, model.cases(), lambda inputs: {"y": reference.run(inputs)["y"].clip(1e-9)})
    assert errors["y"] < 1e-6 < 0.1 < errors["log y"]
    (complaint,) = (line for line in capsys.readouterr().err.splitlines() if "wrong" in line)
    assert 'sure: "log y" is wrong' in complaint


def test_a_limit_holds_for_its_own_tensor_alone():
    assert verdict({"y": 1e-6, "stft": 1e-3}, {"stft": 1e-2}) == ("1.0e-06, stft 1.0e-03", True)
    assert verdict({"y": 1e-3, "stft": 1e-3}, {"stft": 1e-2}) == ("1.0e-03, stft 1.0e-03, WRONG", False)
    assert verdict({"stft": 2e-2}, {"stft": 1e-2}) == ("stft 2.0e-02, WRONG", False)


def test_a_probed_vocoder_reads_the_given_stft_and_reports_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(kokoro, "PROBES", {"before": "t"})
    source = save_model(
        tmp_path / "m.onnx",
        """g (float[1, n, 1] x) => (float[1, m, 11, 2] waveform) <int64 step = {5}, int64 length = {20}> {
            t = Tanh(x)
            s = STFT(t, step, "", length)
            waveform = Neg(s)
        }""",
    )
    kokoro.write_probed(source, path := tmp_path / "probed.onnx")
    (inputs,) = kokoro.probed_cases(source, {"": {"x": floats(1, 40, 1)}}).values()
    stft = inputs["given_stft"]
    results = Reference(path).run(inputs | {"given_stft": 2 * stft})
    assert worst_error(results, {"waveform": -2 * stft, "before": np.tanh(inputs["x"]), "stft": stft}) < 1e-6


def test_a_borrowing_environment_hides_one_package_and_finds_the_others(tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "tabulate-0-py3-none-any.whl", "w") as files:
        files.writestr("tabulate.py", "")
        files.writestr("tabulate-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tabulate\nVersion: 0\n")
        files.writestr("tabulate-0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("tabulate-0.dist-info/RECORD", "")
    (pins := tmp_path / "pins.txt").write_text(f"--no-index\n{wheel.as_uri()}\n")
    borrowing_environment(tmp_path / "env", pins)
    wheel.unlink()  # a second use installs nothing
    python = borrowing_environment(tmp_path / "env", pins)

    ask = "import onnx, tabulate; print(onnx.__version__, hasattr(tabulate, 'tabulate'))"
    for each, has_the_real_one in ((python, False), (sys.executable, True)):
        answer = subprocess.check_output([each, "-c", ask], text=True)
        assert answer.split() == [onnx.__version__, str(has_the_real_one)]


def test_an_unknown_model_is_refused():
    result = script("eval_tuner/deployed.py", "pipers")
    assert result.returncode == 2
    assert "there is no model pipers" in result.stderr
