"""The wheel of each Python and processor. Those for Arm run under qemu."""

import filecmp
import importlib.util
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from outside import CHECK, alone, environment_with, sh, wheel_for
from resnet import expected

from eval_tuner.checking.accuracy import relative_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.catalog import find_workload
from tools.wheels.kit import PROCESSORS, PYTHONS, Kit

QUANTIZED = """
import numpy as np, sureshot
(scores,) = sureshot.InferenceSession("quantized.onnx").run(None, dict(np.load("in.npz")))
np.save("scores.npy", scores)"""


def error_of(scores):
    return relative_error(scores[0], expected())


@pytest.fixture(scope="module")
def quantized():
    return find_workload("resnet-18-qoperator").path


@pytest.fixture
def tolerance(quantized):
    """A quantised file may be no further from the float model than on ONNX Runtime, within 5 %."""
    shutil.copy(quantized, "quantized.onnx")
    return 1.05 * error_of(Reference(quantized).run(dict(np.load("in.npz")))["output"])


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("python", PYTHONS)
def test_a_wheel_is_small_and_has_the_right_tag(python, processor):
    wheel = wheel_for(python, processor)
    assert wheel.stat().st_size < 50e6
    verdict = " ".join(sh(f"auditwheel show {wheel}").split())
    needed, promised = (
        int(re.findall(rf"{before}manylinux_2_(\d+)_{processor}", text)[0])
        for before, text in (('following platform tag: "', verdict), ("-", wheel.name))
    )
    assert needed <= promised <= 28


@pytest.mark.parametrize("python", PYTHONS)
def test_a_wheel_runs_a_quantized_network(python, tmp_path, tolerance):
    interpreter = Kit("x86_64").python(python) / "bin/python"
    installed = environment_with(wheel_for(python, "x86_64"), interpreter, tmp_path / "venv")
    Path("script.py").write_text(QUANTIZED)
    alone(installed, "python script.py")
    assert error_of(np.load("scores.npy")) <= tolerance


def test_the_wheels_command_runs_on_the_oldest_glibc(installed):
    (package,) = installed.parent.glob("lib/*/site-packages/sureshot")
    libraries = Kit("x86_64").sysroot / "lib64"
    command = f"{libraries}/ld-linux-x86-64.so.2 --library-path {libraries}:{system_libraries('x86_64')}"
    command += f" {package}/bin/sureshot"
    sh(f"{command} compile model.onnx; {command} {CHECK}")


def system_libraries(processor):
    """libstdc++, libgcc_s and zlib, which manylinux expects of a system."""
    kit = Kit(processor)
    folders = [*kit.folder.glob(f"compiler/lib/gcc/{processor}-*/*"), kit.python(PYTHONS[0]) / "lib"]
    return ":".join(map(str, folders))


def install_for_arm(python):
    """Gives the command that starts a program there, on the oldest glibc."""
    platforms = " ".join(f"--platform manylinux_2_{minor}_aarch64" for minor in (27, 28))
    options = f"{platforms} --python-version {python} --only-binary :all: --target site"
    sh(f"{sys.executable} -m pip -q install {options} {wheel_for(python, 'aarch64')}")
    return f"qemu-aarch64 -L {Kit('aarch64').sysroot} -E LD_LIBRARY_PATH={system_libraries('aarch64')}"


def test_the_arm_wheels_command():
    command = f"{install_for_arm(PYTHONS[0])} site/sureshot/bin/sureshot"
    sh(f"{command} compile model.onnx --target aarch64; {command} {CHECK}")
    sh("sureshot compile model.onnx --target aarch64 -o crossed.sshot")
    assert filecmp.cmp("model.sshot", "crossed.sshot", shallow=False)


@pytest.mark.parametrize(
    ("python", "cpu"), [*zip(PYTHONS, ["cortex-a53", "neoverse-n1", "max", "neoverse-n1"], strict=True)]
)
def test_an_arm_wheel_runs_a_quantized_network(python, cpu, tolerance):
    qemu = f"{install_for_arm(python)} -cpu {cpu}"
    # qemu leaves a child process to the kernel, which cannot start one for Arm.
    command = Path("site/sureshot/bin/sureshot").absolute()
    real = command.rename(command.with_name("real"))
    command.write_text(f'#!/bin/sh\nexec {qemu} {real} "$@"\n')
    command.chmod(0o755)

    Path("script.py").write_text(QUANTIZED)
    sh(f"{qemu} {Kit('aarch64').python(python)}/bin/python script.py", PYTHONPATH="site")
    assert error_of(np.load("scores.npy")) <= tolerance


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
    te.build([x], y, target, precision=precision)""")
    log = alone(installed, "python script.py 2>&1", LD_DEBUG="libs")  # of the compiler's processes too
    paths = set(re.findall(r"calling init: (\S+)", log))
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
