"""`sureshot calibrate`."""

import subprocess
import sys
from pathlib import Path

import sureshot
from helpers.small_models import convolutions


def test_calibrating_writes_a_predictor_that_a_compile_takes(tmp_path):
    command = [Path(sys.executable).with_name("sureshot"), "calibrate", "--minutes", "0.02", "-o"]
    subprocess.run([*command, tmp_path / "mine"], check=True)
    assert (
        "calibrated with" in sureshot.compile(convolutions(), predictor=tmp_path / "mine").info["predictor"]
    )
    assert subprocess.run([*command, tmp_path / "absent/mine"], check=False).returncode == 1
