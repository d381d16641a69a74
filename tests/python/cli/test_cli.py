"""The `sureshot` command, as a user meets it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.typing import NDArray

import sureshot
from helpers import small_models
from helpers.cli import command, refusal
from helpers.one_node import parse
from helpers.small_models import seeded
from sureshot import tuner

pytestmark = pytest.mark.usefixtures("in_empty_folder")


WEIGHTS = seeded(16, 8, seed=1)
X = seeded(5, 16)
Y = small_models.dense_result(X, WEIGHTS)


def compiled(model: onnx.ModelProto, *options: str) -> str:
    onnx.save(model, "model.onnx")
    command("compile", "model.onnx", *options)
    return "model.sshot"


def inspect(artifact: str | Path) -> Any:
    return json.loads(command("inspect", artifact, "--json").stdout)


def npz(name: str, arrays: dict[str, Any]) -> str:
    np.savez(name, **arrays)
    return name


@pytest.fixture(scope="module")
def dense(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("with spaces 层")
    onnx.save(small_models.dense(WEIGHTS, rows=5), folder / "dense.onnx")
    command("compile", folder / "dense.onnx", "-o", folder / "dense.sshot")
    return folder / "dense.sshot"


@pytest.mark.parametrize("name", ["", "compile", "run", "bench", "inspect", "target"])
def test_every_help_has_an_example(name: str) -> None:
    assert f"Example:\n  sureshot {name}" in command(*name.split(), "--help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "a command is required"),
        ("complie", "complie"),
        ("compile", "MODEL is required"),
        ("compile m.onnx --shape x=1,3", "NAME=1x3x224x224"),
        ("compile m.onnx --shape x=1x", "NAME=1x3x224x224"),
        ("compile m.onnx --shape 1x3", "NAME=1x3x224x224"),
        ("compile m.onnx --dim seq=9..1", "NAME=1..512"),
        ("compile m.onnx --dim seq=-1", "NAME=128"),
        ("compile m.onnx --dim seq=1 --dim seq=2", "given twice"),
        ("compile m.onnx --optimize size", "--optimize"),
        ("run m.sshot", "--inputs is required"),
        ("bench m.sshot --threads 0", "--threads"),
    ],
)
def test_wrong_usage_exits_with_2(line: str, message: str) -> None:
    assert message in refusal(*line.split(), status=2)


def test_compile_gives_the_same_bytes_twice() -> None:
    first = Path(compiled(small_models.convolutions())).read_bytes()
    command("compile", "model.onnx", "-o", "again.sshot")
    assert Path("again.sshot").read_bytes() == first


def test_compile_refuses_what_is_no_model() -> None:
    whole = small_models.dense(WEIGHTS, rows=5).SerializeToString()
    Path("truncated.onnx").write_bytes(whole[: len(whole) // 2])
    Path("page.onnx").write_text("<!DOCTYPE html><html>Not found</html>")
    Path("empty.onnx").touch()
    Path("out.sshot").write_text("an older result")
    for name in ["absent.onnx", "truncated.onnx", "page.onnx", "empty.onnx"]:
        assert name in refusal("compile", name, "-o", "out.sshot")


def test_compile_names_an_unsupported_operator() -> None:
    onnx.save(small_models.unary("Teleport", [4]), "model.onnx")
    assert "Teleport" in refusal("compile", "model.onnx")


def test_compile_refuses_places_that_it_must_not_write() -> None:
    onnx.save(small_models.unary("Relu", [4]), "model.onnx")
    assert "would replace the model" in refusal("compile", "model.onnx", "-o", "./model.onnx")
    assert "absent/out.sshot: cannot write" in refusal("compile", "model.onnx", "-o", "absent/out.sshot")


def test_an_open_dimension_stays_open_unless_a_flag_fixes_it() -> None:
    model = small_models.dense(WEIGHTS, rows="batch")
    assert inspect(compiled(model))["outputs"][0]["shape"] == ["batch", 8]
    assert inspect(compiled(model, "--dim", "batch=3"))["outputs"][0]["shape"] == [3, 8]
    assert inspect(compiled(model, "--shape", "x=7x16"))["outputs"][0]["shape"] == [7, 8]


def test_output_picks_another_tensor() -> None:
    artifact = compiled(small_models.dense(WEIGHTS, rows=5), "--output", "product")
    command("run", artifact, "--inputs", npz("in.npz", {"x": X}), "-o", "out.npz")
    np.testing.assert_allclose(np.load("out.npz")["product"], X @ WEIGHTS, atol=1e-5)


def test_odd_names_pass_through_flags_and_files_and_print_safely() -> None:
    x, y = "层/a=b:0", "/out/\x1b[2J"
    artifact = compiled(small_models.unary("Relu", ["n"], x, y), "--shape", f"{x}=2")
    ran = command("run", artifact, "--inputs", npz("in.npz", {x: np.float32([-1, 2])}), "-o", "out.npz")
    assert np.load("out.npz")[y].tolist() == [0, 2]
    for printed in [ran, command("inspect", artifact)]:
        assert "/out/\\x1b[2J" in printed.stdout
        assert "\x1b" not in printed.stdout


def test_a_target_file_stands_for_its_machine() -> None:
    command("target", "-o", "host.json")
    target = json.loads(command("target").stdout)
    assert json.loads(Path("host.json").read_text()) == target
    model = small_models.unary("Relu", [4])
    stored = inspect(compiled(model, "--target", "host.json"))["target"]
    assert stored == inspect(compiled(model))["target"]
    assert target["name"].startswith(stored["name"])  # it needs only the machine's level
    assert stored | {"name": target["name"], "features": target["features"]} == target


def test_a_model_for_another_cpu_can_be_inspected_but_not_run() -> None:
    other = "x86-64-v3" if json.loads(command("target").stdout)["architecture"] == "aarch64" else "aarch64"
    artifact = compiled(small_models.dense(WEIGHTS, rows=5), "--target", other)
    assert other in command("inspect", artifact).stdout
    assert f"compiled for {other}" in refusal("bench", artifact)


def test_inspect_has_the_promised_fields(dense: Path) -> None:
    info = inspect(dense)
    assert info == sureshot.load(dense).info
    assert info["inputs"] == [{"name": "x", "dtype": "float32", "shape": [5, 16]}]
    assert info["weights_bytes"] >= WEIGHTS.nbytes
    assert info["arena_bytes"] >= info["arena_lower_bound_bytes"] >= 0
    assert info["scratch_bytes_per_thread"] >= 0
    assert info["measurements"] == 0
    assert info["launches"] == len(info["kernels"])
    [kernel] = [kernel for kernel in info["kernels"] if "/fc/MatMul" in kernel["nodes"]]
    assert isinstance(kernel["schedule"], dict)
    assert kernel["flops"] >= 2 * 5 * 16 * 8
    assert kernel["predicted_us"] > 0
    assert kernel["name"] in command("inspect", dense).stdout


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4")], ids=["C", "Fortran", "big-endian"])
def test_run_reads_every_kind_of_npz(dense: Path, save: Any, x: NDArray[Any]) -> None:
    save("in.npz", x=x)
    command("run", dense, "--inputs", "in.npz", "-o", "out.npz", "--threads", "2")
    with np.load("out.npz") as results:
        assert list(results) == ["y"]
        np.testing.assert_allclose(results["y"], Y, atol=1e-5, strict=True)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_run_keeps_any_rank(shape: tuple[int, ...]) -> None:
    x = np.array(seeded(*shape), order="F")
    artifact = compiled(small_models.unary("Neg", shape))
    command("run", artifact, "--inputs", npz("in.npz", {"x": x}), "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], -x, strict=True)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"image": X}, 'there is no input "image"; the model\'s input is "x" (float32 [5, 16])'),
        ({}, 'the input "x" is missing'),
        ({"x": X[:4]}, "it is float32 [4, 16], and the model was compiled for float32 [5, 16]"),
        ({"x": X.astype(np.float64)}, "wrong type: it is float64"),
        ({"x": X.astype(np.float16)}, "wrong type: it is float16"),
        ({"x": np.array(["text"])}, "not numbers"),
    ],
)
def test_run_refuses_wrong_inputs(dense: Path, inputs: dict[str, Any], message: str) -> None:
    assert message in refusal("run", dense, "--inputs", npz("in.npz", inputs), "-o", "out.npz")


def test_run_refuses_wrong_files(dense: Path) -> None:
    inputs = Path(npz("in.npz", {"x": X}))
    Path("cut.sshot").write_bytes(dense.read_bytes()[:-1])
    Path("cut.npz").write_bytes(inputs.read_bytes()[:-30])
    Path("flipped.npz").write_bytes(inputs.read_bytes().replace(X.tobytes(), (-X).tobytes()))
    assert "sureshot compile" in refusal("run", dense.with_suffix(".onnx"), "--inputs", inputs)
    assert "cut.sshot: the file is truncated" in refusal("run", "cut.sshot", "--inputs", inputs)
    assert "absent.npz: No such file" in refusal("run", dense, "--inputs", "absent.npz")
    assert "cut.npz: not an .npz file" in refusal("run", dense, "--inputs", "cut.npz")
    assert 'cannot read the array "x"' in refusal("run", dense, "--inputs", "flipped.npz")
    assert "is for CUDA" in refusal("run", dense, "--inputs", inputs, "--emulate")


def test_run_names_the_node_of_an_index_out_of_range() -> None:
    artifact = compiled(small_models.embedding(WEIGHTS, count=2))
    inputs = npz("in.npz", {"ids": np.int64([0, 16])})
    assert "/embed/Gather" in refusal("run", artifact, "--inputs", inputs, "-o", "out.npz")


def test_expect_compares_by_relative_l2_error(dense: Path) -> None:
    run: list[str | Path] = ["run", dense, "--inputs", npz("in.npz", {"x": X}), "--expect"]
    assert "relative L2 error" in command(*run, npz("y.npz", {"y": Y.astype(np.float64) * 1.00005})).stdout
    assert "1.00e-03" in refusal(*run, npz("y.npz", {"y": Y / 1.001}))
    assert "inf" in refusal(*run, npz("y.npz", {"y": np.where(Y > 0, Y, np.nan)}))
    assert 'no output "z"' in refusal(*run, npz("y.npz", {"z": Y}))
    assert "float32 [8, 5]" in refusal(*run, npz("y.npz", {"y": Y.T}))
    assert "no arrays" in refusal(*run, npz("y.npz", {}))


def test_a_profile_leads_with_the_costliest_kernel_and_marks_it_if_it_is_far_from_its_prediction() -> None:
    source = parse("g (float[4] a, float[256, 256] x) => (y, z) { y = Neg(a) z = MatMul(x, x) }")
    (product,) = (kernel for kernel in tuner.kernels(source) if kernel.space.sketch == "contraction")
    tuner.train([tuner.Record(product, each, 1e9) for each in product.space.sample(200)], "gloomy.predictor")
    sureshot.compile(source, predictor="gloomy.predictor").save("m.sshot")
    _, first, *_ = command("bench", "m.sshot", "--threads", "1", "--profile").stdout.splitlines()
    assert "contraction" in first and " fast " in first
    assert len(json.loads(command("bench", "m.sshot", "--profile", "--json").stdout)["kernel_us"]) == 2


def test_bench_makes_up_valid_inputs_and_profiles_each_kernel() -> None:
    artifact = compiled(small_models.embedding(WEIGHTS[:1], count=2))
    printed = command("bench", artifact, "--threads", "1", "--profile").stdout
    for text in ["predicted us", "GFLOP/s", "/embed/Gather", "median", "on 1 thread)"]:
        assert text in printed
