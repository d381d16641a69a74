"""Installs from source, and the C library."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from outside import CHECK, ROOT, sh
from resnet import expected

from eval_tuner.checking.accuracy import TOLERANCE, relative_error


def test_an_install_from_git():
    sh(f"{sys.executable} -m venv venv; venv/bin/pip -q install git+file://{ROOT}")
    sh(f"venv/bin/sureshot compile model.onnx; venv/bin/sureshot {CHECK}")
    sh("""venv/bin/python -c 'import sureshot; sureshot.InferenceSession("model.onnx")'""")


def test_missing_packages_are_named():
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", "build", "-DCMAKE_IGNORE_PATH=/usr/include;/include"],
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert {"apt-get", "libxgboost-dev", "libzip-dev"} <= set(result.stderr.split())


@pytest.mark.parametrize("source", ["cmake --install", "the wheel"])
def test_the_c_example(installed, source):
    if source == "the wheel":
        (prefix,) = installed.parent.glob("lib/*/site-packages/sureshot")
    else:
        sh(f"cmake --install {ROOT}/build --prefix {(prefix := Path('prefix').absolute())}")
        assert (prefix / "lib/libsureshot_runtime.so").stat().st_size < 1e6  # the wheel's holds libstdc++ too
    sh(f"cp -r {ROOT}/examples/c .")
    sh(f"cmake -S c -B c/build -DCMAKE_PREFIX_PATH={prefix}; cmake --build c/build")
    lines = sh(
        f"{prefix}/bin/sureshot compile model.onnx; c/build/classify model.sshot image.raw"
    ).splitlines()
    classes, scores = np.loadtxt(lines, unpack=True)
    assert list(classes) == list(np.argsort(-expected())[:5])
    assert relative_error(scores, expected()[classes.astype(int)]) <= TOLERANCE
