"""`--optimize memory` on CUDA: the weights stay in their file, and pass through the arena in each run."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.checking.accuracy import TOLERANCES, worst_error
from eval_tuner.checking.reference import Reference
from helpers.cli import command
from helpers.cuda import build_project, emulated, export_project, needs_nvrtc, refusal_of
from helpers.networks import language, parsed, vision
from helpers.one_node import floats, parse
from helpers.small_models import seeded

pytestmark = needs_nvrtc


def deep():
    """Its weights take many turns of the pinned ring, and each place in the arena many times."""
    layers = range(24)
    body = "".join(
        f"p{i} = MatMul (x{i}, w{i}) s{i} = Add (p{i}, b{i}) x{i + 1} = Tanh (s{i}) " for i in layers
    )
    shapes = {f"w{i}": (128, 128) for i in layers} | {f"b{i}": (128,) for i in layers}
    return parsed(f"deep (float[2, 128] x0) => (float[2, 128] x24) {{ {body} }}", **shapes), {
        "x0": seeded(2, 128)
    }


@pytest.mark.parametrize(("network", "precision"), [(vision, "fp32"), (language, "fp16")])
def test_small_networks_match_onnx_runtime(network, precision, tmp_path):
    model, inputs = network()
    compiled = emulated(model, tmp_path, optimize="memory", precision=precision)
    assert compiled.info["cuda"]["uploads"]
    expected = Reference(model.SerializeToString()).run(inputs)
    assert worst_error(compiled.run(inputs), expected) <= TOLERANCES[precision]

    if network is language:
        assert "index is out of range" in refusal_of(lambda: compiled.run({"ids": inputs["ids"] + 50}))
    assert worst_error(compiled.run(inputs), expected) <= TOLERANCES[precision]


def test_several_threads_run_one_model(tmp_path):
    model, _ = deep()
    compiled, reference = emulated(model, tmp_path, optimize="memory"), Reference(model.SerializeToString())
    batches = [{"x0": seeded(2, 128, seed=seed)} for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, results in zip(batches, pool.map(compiled.run, batches), strict=True):
            assert worst_error(results, reference.run(inputs)) <= TOLERANCES["fp32"]


def test_the_command_inspects_and_profiles(tmp_path):
    info = emulated(deep()[0], tmp_path, optimize="memory").info
    assert info["arena_bytes"] < info["device_bytes"] < info["weights_bytes"] / 2
    assert 0 < info["pinned_bytes"] < info["weights_bytes"] / 4
    summary = command("inspect", tmp_path / "model.sshot").stdout
    assert "device memory" in summary
    assert "pinned memory" in summary
    assert "total" in command("bench", tmp_path / "model.sshot", "--profile", "--emulate").stdout


class TestExport:
    @pytest.fixture
    def project(self, tmp_path):
        onnx.save(deep()[0], tmp_path / "model.onnx")
        export_project(tmp_path / "project", "--optimize", "memory")
        return tmp_path / "project"

    @staticmethod
    def run(project):
        return subprocess.run([project / "main_test", "2"], capture_output=True, text=True, check=False)

    def test_emulated_it_prints_the_right_values_and_needs_its_waits(self, project):
        build_project(project, "-DSURESHOT_EMULATE=ON")
        result = self.run(project)
        assert result.returncode == 0, result.stderr
        reference = Reference(project.with_name("model.onnx"))
        (expected,) = reference.run({"x0": np.ones((2, 128), np.float32)}).values()
        printed = [float(word) for word in result.stdout.splitlines()[1].split()[:10]]
        np.testing.assert_allclose(printed, expected.ravel()[:10], atol=1e-5)

        lines = (project / "model.cu").read_text().splitlines(keepends=True)
        (project / "model.cu").write_text("".join(line for line in lines if "WaitEvent(stream" not in line))
        build_project(project)
        assert "missing wait" in self.run(project).stderr

        (weights,) = (project / "Constant").iterdir()
        weights.write_bytes(weights.read_bytes()[:-1])
        assert "cut short" in self.run(project).stderr

    @pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on the PATH")
    def test_it_builds_with_nvcc_without_warnings(self, project):
        build_project(project)


LARGE_LAYERS = {
    "transposed": ("ConvTranspose<strides = [2, 2]>(x, w)", (1, 128, 3, 3), (128, 256, 4, 4)),
    "grouped": ("Conv<group = 2>(x, w)", (1, 256, 3, 3), (600, 128, 3, 3)),
    "narrow": ("MatMul(x, w)", (1, 60000), (60000, 10)),
    "elementwise": ("Mul(x, w)", (1, 1, 1, 300), (1, 8, 300, 300)),
}


@pytest.mark.parametrize("name", LARGE_LAYERS)
def test_a_large_layer_is_taken_in_slices_that_share_their_kernels(name, tmp_path):
    node, given, shape = LARGE_LAYERS[name]
    source = parse(f"g (float{list(given)} x) => (y) {{ y = {node} }}", w=floats(*shape))
    sureshot.compile(source, target="cuda:sm_90", optimize="memory").save(tmp_path / "model.sshot")
    model, inputs = sureshot.load(tmp_path / "model.sshot", emulate=True), {"x": floats(*given)}
    assert worst_error(model.run(inputs), Reference(source.SerializeToString()).run(inputs)) <= 1e-4
    assert model.info["arena_bytes"] < np.prod(shape) * 4 / 2
    assert len(model.info["cuda"]["modules"]) <= 6
