"""Each way to install runs ResNet-18, outside the checkout. `./dev adopt` builds what these need."""

import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest
import resnet

from eval_tuner.checking.accuracy import TOLERANCE, relative_error
from helpers import integer_models

ROOT = Path(__file__).resolve().parents[2]
CHECK = "run model.sshot --inputs in.npz --expect out.npz"
ARM_LIBRARIES = ROOT / "build/aarch64/libraries"
QEMU = (
    "qemu-aarch64 -L /usr/aarch64-linux-gnu -E "
    f"LD_LIBRARY_PATH={ARM_LIBRARIES}/lib/aarch64-linux-gnu:{ARM_LIBRARIES}/usr/lib/aarch64-linux-gnu"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    resnet.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def sh(script, **environment):
    return subprocess.check_output(["sh", "-ec", script], text=True, env=os.environ | environment)


def expected():
    return np.load("out.npz")["output"][0]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder of commands of a virtual environment with the wheel."""
    (wheel,) = (ROOT / "dist").glob("*manylinux*.whl")
    assert wheel.stat().st_size < 50e6
    venv = tmp_path_factory.mktemp("venv")
    sh(f"{sys.executable} -m venv {venv}; {venv}/bin/pip -q install '{wheel}[cuda,verify]'")
    return venv / "bin"


def alone(installed, script, **environment):
    """With no program but the environment's own."""
    environment |= {"PATH": str(installed), "ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.check_output(["/bin/sh", "-ec", script], text=True, env=environment)


def test_the_wheels_command(installed):
    alone(installed, f"sureshot compile model.onnx; sureshot {CHECK}")
    assert "those of ONNX Runtime" in alone(installed, "sureshot verify model.onnx")


def test_the_wheel_uses_no_library_of_the_systems_but_the_c_ones(installed):
    Path("script.py").write_text("""
import sureshot
from sureshot import te
x, k = te.placeholder((64, 64)), te.reduce_axis((0, 64))
y = te.compute((64, 64), lambda i, j: te.sum(x[i, k] * x[k, j], k))
assert te.schedules(te.kernels([x], y)[0])
for target, precision in (("host", "fp32"), ("cuda:sm_90", "fp16"), ("cuda:sm_80", "tf32")):
    te.build([x], y, target, precision=precision)
print(open("/proc/self/maps").read())""")
    paths = {line.split()[-1] for line in alone(installed, "python script.py").splitlines() if ".so" in line}
    outside = [Path(path).name for path in paths if not path.startswith(str(installed.parent))]
    assert not [
        name for name in outside if any(x in name for x in ("LLVM", "xgboost", "nvrtc", "fmt", "xxhash"))
    ]
    assert any("libnvrtc.so" in path for path in paths)


def test_the_wheel_has_the_licence_of_a_library_that_it_bundles(installed):
    (folder,) = installed.parent.glob("lib/*/site-packages/sureshot-*.dist-info/licenses/bundled")
    assert "License: LGPL-2.1" in (folder / "libcsv3.txt").read_text()
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (folder / "LGPL-2.1.txt").read_text()


def test_the_wheel_has_types(installed):
    Path("typed.py").write_text('import sureshot\nreveal_type(sureshot.load("m").info)')
    assert "dict[str, Any]" in sh(f"mypy --python-executable {installed}/python typed.py").replace(
        "builtins.", ""
    )


USES = {
    "torch": "torch.ones(300, 300).matmul(torch.ones(300, 300))",
    "onnxruntime": "onnxruntime.InferenceSession('model.onnx')",
    "tensorflow": "tensorflow.function(lambda x: x @ x, jit_compile=True)(tensorflow.ones((9, 9)))",
    "xgboost": "xgboost.train({}, xgboost.DMatrix([[0.0], [1.0]], [0, 1]), 2)",
}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("other", USES)
def test_the_wheel_lives_beside(installed, other, is_first):
    if not importlib.util.find_spec(other):
        pytest.skip(f"{other} is not installed; see tools/requirements")
    ours = "import sureshot; sureshot.compile('model.onnx').save('model.sshot')"
    steps = [ours, f"import {other}; {USES[other]}"][:: 1 if is_first else -1]
    Path("script.py").write_text("\n".join(steps * 2))
    alone(installed, f"python script.py; sureshot {CHECK}", PYTHONPATH=sysconfig.get_path("purelib"))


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
    assert (prefix / "lib/libsureshot_runtime.so").stat().st_size < 1e6
    sh(f"cp -r {ROOT}/examples/c .")
    sh(f"cmake -S c -B c/build -DCMAKE_PREFIX_PATH={prefix}; cmake --build c/build")
    lines = sh(
        f"{prefix}/bin/sureshot compile model.onnx; c/build/classify model.sshot image.raw"
    ).splitlines()
    classes, scores = np.loadtxt(lines, unpack=True)
    assert list(classes) == list(np.argsort(-expected())[:5])
    assert relative_error(scores, expected()[classes.astype(int)]) <= TOLERANCE


def test_an_export_for_aarch64():
    Path("main.c").write_text("""
#include <stdio.h>
#include "arm/model.h"
static float image[3 * 224 * 224], scores[1000];
int main(void) {
  if (fread(image, sizeof image, 1, stdin) != 1) return 1;
  if (cpu_init(NULL, 2) != 0 || kernel_entry(image, scores) != 0) return 1;
  fwrite(scores, sizeof scores, 1, stdout);
  return cpu_free();
}""")
    sh("sureshot export model.onnx --target aarch64 -o arm")
    sh("aarch64-linux-gnu-gcc -O2 main.c arm/model.c arm/kernels.o -pthread -o arm/main")
    sh(f"cd arm; {QEMU} main <../image.raw >../scores.raw")
    assert relative_error(np.fromfile("scores.raw", np.float32), expected()) <= TOLERANCE


def test_the_runtime_on_a_board():
    sh(f"cp -r {ROOT}/dist/aarch64 board")
    board = f"{QEMU} board/bin/sureshot"
    sh(f"{board} target -o board.json; sureshot compile model.onnx --target board.json; {board} {CHECK}")
    assert "median" in sh(f"{board} bench model.sshot")
    assert "cannot compile" in sh(f"! {board} compile model.onnx 2>&1")


def test_a_board_takes_the_target_that_its_cpu_has():
    model, feed, outputs = integer_models.matmul()
    onnx.save(model, "model.onnx")
    np.savez("in.npz", **feed)
    np.savez("out.npz", **outputs)
    sh("sureshot compile model.onnx --target aarch64,aarch64-dot,aarch64-bf16")
    for cpu, name in {"cortex-a53": "aarch64", "neoverse-n1": "aarch64-dot", "max": "aarch64-bf16"}.items():
        board = f"{QEMU} -cpu {cpu} {ROOT}/dist/aarch64/bin/sureshot"
        assert json.loads(sh(f"{board} target"))["name"] == name
        sh(f"{board} {CHECK}")
