"""CUDA as a user meets it on a machine without a GPU: compiled by NVRTC, and run by the emulator."""

import json
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import sureshot
from eval_tuner.checking.accuracy import TOLERANCES, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.fuzz import checks
from eval_tuner.onnx_tests.cases import cases
from eval_tuner.onnx_tests.verdicts import run_all
from helpers import graphdef, small_models
from helpers.cli import command
from helpers.cuda import (
    build_project,
    compile_relu,
    emulated,
    export_project,
    needs_nvrtc,
    refusal_of,
    without_gpu,
)
from helpers.networks import HOSTILE_NAME, language, parsed, vision
from helpers.places import ROOT
from helpers.small_models import seeded

pytestmark = needs_nvrtc


@pytest.mark.parametrize("network", [vision, language])
@pytest.mark.parametrize(("target", "precision"), [("sm_75", "fp32"), ("sm_80", "tf32"), ("sm_87", "fp16")])
def test_small_networks_match_onnx_runtime(network, target, precision, tmp_path):
    model, inputs = network()
    compiled = emulated(model, tmp_path, target=f"cuda:{target}", precision=precision)
    results = compiled.run(inputs)
    assert worst_error(results, Reference(model.SerializeToString()).run(inputs)) <= TOLERANCES[precision]
    np.testing.assert_array_equal(compiled.run(inputs)["y"], results["y"])

    info = compiled.info
    assert not any(module["spilled_bytes"] for module in info["cuda"]["modules"])
    assert info["arena_bytes"] <= 1.1 * info["arena_lower_bound_bytes"]
    uses_tensor_cores = b"wmma.mma" in (tmp_path / "model.sshot").read_bytes()
    assert uses_tensor_cores == (precision != "fp32")


def test_fp16_halves_the_weights():
    sizes = [
        sureshot.compile(language()[0], target="cuda:sm_75", precision=p).info["weights_bytes"]
        for p in ("fp32", "fp16")
    ]
    assert sizes[1] < 0.52 * sizes[0]


@pytest.mark.parametrize("size", [1e5, 1e-8])
def test_fp16_leaves_weights_that_half_does_not_hold(size, tmp_path):
    weights, x = seeded(32, 16) * np.float32(size), seeded(4, 32, seed=1)
    results = emulated(small_models.dense(weights, 4), tmp_path, precision="fp16").run({"x": x})
    assert worst_error(results, {"y": small_models.dense_result(x, weights)}) < 1e-5


@pytest.mark.parametrize(("name", "dtype"), [("uint8", np.uint8), ("double", np.float64)])
def test_fp16_products_of_other_types(name, dtype, tmp_path):
    text = f"g ({name}[16, 32] x) => (float[16, 16] y) {{ real = Cast <to = 1> (x) y = MatMul (real, w) }}"
    model, inputs = parsed(text, w=(32, 16)), {"x": (abs(seeded(16, 32)) * 50).astype(dtype)}
    results = emulated(model, tmp_path, precision="fp16").run(inputs)
    assert worst_error(results, Reference(model.SerializeToString()).run(inputs)) <= TOLERANCES["fp16"]


def test_fp16_keeps_masks_integers_and_offsets_exact(tmp_path):
    text = """exact (float[4, 16] x, int64[4, 1] valid, int64[8] n)
    => (float[4, 4] y, int64[8] m, float[4, 16] z)
    <float one = {1}, float least = {-3e38}> {
        ones = Cast <to = 1> (valid)
        gaps = Sub (one, ones)
        mask = Mul (gaps, least)
        keys = Transpose (x)
        scores = MatMul (x, keys)
        masked = Add (scores, mask)
        y = Softmax (masked)
        real = Cast <to = 1> (n)
        largest = ReduceMax (real)
        sum = Add (real, largest)
        m = Cast <to = 7> (sum)
        z = Add (x, offsets)
    }"""
    model = parsed(text, offsets=(4, 16))
    inputs = {"x": seeded(4, 16) / 4, "valid": np.array([[1], [0], [1], [1]]), "n": np.arange(8) + 8001}
    results, expected = (
        emulated(model, tmp_path, precision="fp16").run(inputs),
        Reference(model.SerializeToString()).run(inputs),
    )
    np.testing.assert_allclose(results["y"], expected["y"], atol=1e-3)
    np.testing.assert_array_equal(results["m"], expected["m"])
    np.testing.assert_array_equal(results["z"], expected["z"])


def test_a_seeded_sample_of_onnx_cases_gives_what_the_cpu_does():
    """Each operator that has tests of its own is in it."""
    shuffled = random.Random(0).sample(everything := list(cases()), len(everything))
    chosen = list({min(case.operators): case for case in shuffled if len(case.operators) == 1}.values())
    on_cpu, in_emulator = (run_all(chosen, emulate) for emulate in (False, True))
    assert [
        each for each, other in zip(in_emulator, on_cpu, strict=True) if each.verdict != other.verdict
    ] == []
    assert sum(outcome.verdict == "passes" for outcome in in_emulator) >= 160


def test_random_graphs():
    with ThreadPoolExecutor(2) as pool:
        assert list(filter(None, pool.map(partial(checks.check, emulate=True), range(16)))) == []


def test_a_stack_of_lstms_takes_two_launches_for_each_diagonal(tmp_path):
    graph, x, expected = graphdef.unrolled_lstm(layers=3, steps=4, width=64)
    model = emulated(graph, tmp_path)
    np.testing.assert_allclose(model.run({"x": x})["y:0"], expected, rtol=1e-4, atol=1e-5)
    assert model.info["launches"] <= 2 * (3 + 4)
    assert any(kernel["schedule"]["sketch"] == "pack" for kernel in model.info["kernels"])


def test_the_same_bytes_twice(tmp_path):
    for name in "ab":
        sureshot.compile(vision()[0], target="cuda:sm_89").save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_an_index_out_of_range_names_its_node_and_spoils_nothing(tmp_path):
    table = seeded(6, 8)
    model = emulated(small_models.embedding(table, 3), tmp_path)
    assert "/embed/Gather" in refusal_of(lambda: model.run({"ids": np.array([0, 6, 1])}))
    np.testing.assert_array_equal(model.run({"ids": np.array([5, 0, -2])})["y"], table[[5, 0, -2]])


def test_several_threads_run_one_model(tmp_path):
    weights = seeded(600, 20)
    model = emulated(small_models.dense(weights, 3), tmp_path)
    batches = [seeded(3, 600, seed=seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(batches, pool.map(lambda x: model.run({"x": x})["y"], batches), strict=True):
            np.testing.assert_allclose(result, small_models.dense_result(x, weights), atol=1e-3)


@without_gpu
def test_without_a_gpu_each_way_in_says_what_to_do(tmp_path):
    assert "as in cuda:sm_90" in refusal_of(lambda: compile_relu("cuda"))
    model = compile_relu("cuda:sm_90")
    assert "--emulate" in refusal_of(lambda: model.run({"x": seeded(4)}))
    model.save(tmp_path / "model.sshot")
    assert "--emulate" in refusal_of(lambda: sureshot.load(tmp_path / "model.sshot"))


def test_the_emulator_names_a_missing_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs a C++ compiler" in refusal_of(lambda: emulated(small_models.unary("Relu", [4]), tmp_path))


def test_the_command_compiles_for_a_target_file_inspects_runs_and_profiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, inputs = vision()
    onnx.save(model, "model.onnx")
    np.savez("in.npz", **inputs)
    np.savez("out.npz", **Reference(Path("model.onnx")).run(inputs))
    command("target", "cuda:sm_86", "-o", "gpu.json")
    command("compile", "model.onnx", "--target", "gpu.json", "--precision", "fp16")
    assert "cuda:sm_90 on NVIDIA H100" in command("inspect", "model.sshot").stdout
    command("run", "model.sshot", "--inputs", "in.npz", "--expect", "out.npz", "--emulate")
    assert "cuda_tensor_0" in command("bench", "model.sshot", "--profile", "--emulate").stdout


@pytest.mark.filterwarnings("ignore:the predictor was not trained")  # so few records may miss a sketch
def test_sampling_can_be_rehearsed_but_not_trained_on(tmp_path):
    def script(name, *arguments):
        return subprocess.run(
            [sys.executable, ROOT / name, *arguments], capture_output=True, text=True, check=False
        )

    options = [
        "--target",
        "cuda:sm_90",
        "--emulate",
        "--minutes",
        "0.02",
        "--n_trial",
        "4",
        "--save",
        tmp_path,
    ]
    sampling = script("dataset_generate/sampling.py", *options)
    assert sampling.returncode == 0, sampling.stderr
    for_real = [option for option in options if option != "--emulate"]
    assert "records that are emulated" in script("dataset_generate/sampling.py", *for_real).stderr
    training = [
        "train_model/train.py",
        "--target",
        "cuda",
        "--dataset_dir",
        tmp_path,
        "-o",
        tmp_path / "mine",
    ]
    assert "emulated" in script(*training).stderr

    # The same records, as a GPU would have given them.
    (path,) = tmp_path.glob("*.jsonl")
    records = [json.loads(line) | {"emulated": False} for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert script(*training).returncode == 0
    model = sureshot.compile(vision()[0], target="cuda:sm_90", predictor=tmp_path / "mine")
    assert f"trained on {len(records)} timings: cuda:sm_90" in model.info["predictor"]
    assert "another kind of target" in refusal_of(
        lambda: sureshot.compile(vision()[0], predictor=tmp_path / "mine")
    )


class TestExport:
    @pytest.fixture
    def project(self, tmp_path):
        """The language network with a hostile name for a node and for its output."""
        model, _ = language()
        model.graph.node[-1].name = model.graph.node[-1].output[0] = model.graph.output[0].name = HOSTILE_NAME
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "a project"

    def test_emulated_it_prints_the_right_values_and_the_times(self, project):
        export_project(project)
        build_project(project, "-DSURESHOT_EMULATE=ON")
        lines = subprocess.check_output([project / "main_test", "3"], text=True).splitlines()
        (expected,) = Reference(project.with_name("model.onnx")).run({"ids": np.ones(24, np.int64)}).values()
        np.testing.assert_allclose(
            [float(word) for word in lines[1].split()[:10]], expected.ravel()[:10], atol=1e-5
        )
        assert lines[0] == HOSTILE_NAME.replace("\n", "\\x0a") + ":"
        assert [bool(re.fullmatch(r"Iteration time [\d.]+ ms", line)) for line in lines[2:-1]] == [True] * 3
        assert re.fullmatch(r"Summary: \[min, max, mean\] = \[[\d., ]+\] ms", lines[-1])

    @pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on the PATH")
    def test_it_builds_with_nvcc_without_warnings_and_with_a_prefix(self, project):
        export_project(project, "--name", "bert", "--precision", "fp16")
        build_project(project)
        symbols = subprocess.check_output(["nm", "--defined-only", project / "libbert_model.a"], text=True)
        assert {"bert_cuda_init", "bert_kernel_entry", "bert_cuda_free"} <= set(symbols.split())

    def test_it_replaces_only_an_earlier_export(self, project):
        export_project(project)
        export_project(project, "--precision", "fp16")
        assert len(list((project / "Constant").iterdir())) == 1

        (project / "model.h").write_text("mine")
        assert "there already" in export_project(project, status=1).stderr
        assert (project / "model.h").read_text() == "mine"
        assert "--name" in export_project(project.with_name("other"), "--name", "a b", status=1).stderr
        assert not project.with_name("other").exists()
