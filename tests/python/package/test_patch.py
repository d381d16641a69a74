"""`patch_onnxruntime`, with ONNX Runtime installed and without it. Each test has a process of its own."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import onnx
import pytest

from helpers import small_models
from helpers.places import BUILD

START = """
import sys, warnings, numpy as np, sureshot
warnings.showwarning = lambda message, *_: print("warning:", *str(message).split())
X = np.float32([1, -2, 3, -4])
"""
either = pytest.mark.parametrize("installed", [True, False], ids=["installed", "absent"])


def save(text, path, **opsets):
    imports = ", ".join(f'"{name}": {version}' for name, version in {"": 18, **opsets}.items())
    onnx.save(onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{imports}]> {text}"), path)


@pytest.fixture
def python(tmp_path):
    """Runs Python beside some models, and gives the lines that it prints."""
    onnx.save(small_models.unary("Neg", ["n"]), tmp_path / "neg.onnx")
    onnx.save(small_models.dense(small_models.seeded(64, 64), "n"), tmp_path / "dense.onnx")
    binarize = "g (float[4] x) => (float[4] y) { y = ai.onnx.ml.Binarizer(x) }"
    save(binarize, tmp_path / "foreign.onnx", **{"ai.onnx.ml": 1})
    (tmp_path / "junk.onnx").write_text("junk")
    (bare := tmp_path / "bare").mkdir()
    for each in Path(sysconfig.get_path("purelib")).glob("numpy*"):
        (bare / each.name).symlink_to(each)

    def run(script, installed=True, before=("-c",)):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        flags = [] if installed else ["-S"]
        if not installed:
            environment["PYTHONPATH"] = f"{bare}:{BUILD / 'python'}"
        words = [sys.executable, *flags, *before, *([START + script] if script else [])]
        result = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return run


@either
def test_sessions_are_ours_and_exceptions_are_both(python, installed):
    script = """
sureshot.patch_onnxruntime(fallback=False)
import importlib.metadata, onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as state
from onnxruntime.capi.onnxruntime_inference_collection import OrtValue
from onnxruntime.transformers.io_binding_helper import TypeHelper
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
session = ort.InferenceSession("neg.onnx", options, ort.get_available_providers(), anything=1)
print(isinstance(session, sureshot.InferenceSession), session.run(None, {"x": X}, ort.RunOptions())[0])
print(session.run(None, {"x": OrtValue.ortvalue_from_numpy(X)})[0])
print(ort.__version__ == importlib.metadata.version("onnxruntime"), ort.__version__.split(".")[0])
print(TypeHelper.ort_type_to_numpy_type(session.get_inputs()[0].type).__name__)
for name, call in {
    "InvalidArgument": lambda: session.run(None, {"x": X.astype("d")}),
    "NoSuchFile": lambda: ort.InferenceSession("missing.onnx"),
    "InvalidProtobuf": lambda: ort.InferenceSession("junk.onnx"),
    "NotImplemented": lambda: ort.InferenceSession("foreign.onnx"),
}.items():
    try: call()
    except getattr(state, name) as error: print(name, isinstance(error, sureshot.Error))"""
    if installed:  # its helper imports PyTorch
        script = "\n".join(line for line in script.splitlines() if "TypeHelper" not in line)
    negated = "[-1.  2. -3.  4.]"
    assert python(script, installed) == [
        *(f"True {negated}", negated, "True 1", *([] if installed else ["float32"])),
        *(f"{name} True" for name in ("InvalidArgument", "NoSuchFile", "InvalidProtobuf", "NotImplemented")),
    ]


def test_a_refused_model_runs_in_onnx_runtime_with_the_reason(python):
    warning, *lines = python("""
import onnxruntime as ort
sureshot.patch_onnxruntime()
session = ort.InferenceSession("foreign.onnx")
binding = session.io_binding()
binding.bind_cpu_input("x", X), binding.bind_output("y"), session.run_with_iobinding(binding)
print(session.get_inputs()[0].name, session.run(None, {"x": X})[0], binding.get_outputs()[0].numpy())
try: ort.InferenceSession("junk.onnx")
except ort.capi.onnxruntime_pybind11_state.InvalidProtobuf as error:
    print(isinstance(error, sureshot.Error))""")
    assert warning.startswith("warning: Sureshot refuses the model, so it runs in ONNX Runtime")
    assert "Binarizer" in warning
    assert lines == ["x [1. 0. 1. 0.] [1. 0. 1. 0.]", "True"]


def test_a_model_that_is_refused_only_when_it_runs_falls_back_then(python, tmp_path):
    save(
        "g (float[n] x) => (float[n] y) { y = ai.onnx.ml.Binarizer(x) }",
        tmp_path / "m.onnx",
        **{"ai.onnx.ml": 1},
    )
    lines = python("""
sureshot.patch_onnxruntime()
import onnxruntime as ort
from sureshot import _child
outline = _child.outline
_child.outline = lambda model: outline(model).replace('"knows_operators":false', '"knows_operators":true')
session = ort.InferenceSession("m.onnx")
print("made")
for _ in range(2): print(session.run(None, {"x": X})[0])""")
    assert [line.split(": ")[1] if line.startswith("warning") else line for line in lines] == [
        "made",
        "Sureshot refuses the model, so such inputs run in ONNX Runtime",
        *["[1. 0. 1. 0.]"] * 2,
    ]


def test_without_onnx_runtime_a_refusal_stands(python):
    script = """
sureshot.patch_onnxruntime()
import onnxruntime
try: onnxruntime.InferenceSession("foreign.onnx")
except sureshot.Error as error: print("Binarizer" in str(error))"""
    assert python(script, installed=False) == ["True"]


def test_weights_that_the_options_replace_are_not_ignored(python, tmp_path):
    save("g (float[4] x) => (float[4] y) <float[4] w = {1, 1, 1, 1}> { y = Add(x, w) }", tmp_path / "m.onnx")
    warning, result = python("""
sureshot.patch_onnxruntime()
import onnxruntime as ort
options = ort.SessionOptions()
options.add_initializer("w", ort.OrtValue.ortvalue_from_numpy(np.full(4, 10, "f")))
print(ort.InferenceSession("m.onnx", options).run(None, {"x": X})[0])""")
    assert "replace some of the model's weights" in warning
    assert result == "[11.  8. 13.  6.]"


def test_its_tools_still_work(python):
    lines = python("""
sureshot.patch_onnxruntime(fallback=False)
import onnxruntime as ort
from onnxruntime.quantization import CalibrationDataReader, quant_pre_process, quantize_static
x = np.random.default_rng(0).standard_normal((5, 64), "f")
class Reader(CalibrationDataReader):
    feeds = iter([{"x": x}])
    def get_next(self): return next(self.feeds, None)
quant_pre_process("dense.onnx", "ready.onnx")
quantize_static("ready.onnx", "int8.onnx", Reader())
exact, rounded = (ort.InferenceSession(path).run(None, {"x": x})[0] for path in ("dense.onnx", "int8.onnx"))
print(0 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05)""")
    assert lines[-1] == "True"


def test_the_settings_reach_every_session_and_the_import_waits_for_the_program(python, tmp_path):
    lines = python("""
sureshot.patch_onnxruntime(precision="int8", cache_dir="kept")
print("onnxruntime" in sys.modules)
import onnxruntime as ort
print(ort.InferenceSession("dense.onnx")._given["precision"])
try: sureshot.patch_onnxruntime(precision="int4")
except sureshot.Error as error: print(error)""")
    assert lines == ["False", "int8", "precision: there is no 'int4'; there are fp32, tf32, fp16, bf16, int8"]
    assert len(list(tmp_path.glob("kept/*.sshot"))) == 1


@either
@pytest.mark.parametrize("program", [["app/main.py"], ["-m", "app.main"]], ids=["file", "module"])
def test_a_program_runs_patched_with_its_own_arguments(python, tmp_path, installed, program):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/beside.py").touch()
    beside = "import beside" if len(program) == 1 else "from . import beside"
    (tmp_path / "app/main.py").write_text(f"""import sys, onnxruntime
{beside}
print(__name__, sys.argv[1:], type(onnxruntime.InferenceSession("neg.onnx")).__module__.split(".")[0])""")
    words = ["-m", "sureshot.patch", "--no-fallback", *program, "--precision", "-m", "x"]
    assert python("", installed, words) == ["__main__ ['--precision', '-m', 'x'] sureshot"]
