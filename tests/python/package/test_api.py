"""The Python package, as a user meets it."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.typing import NDArray

import sureshot
from helpers import small_models
from helpers.small_models import seeded
from sureshot import tuner

WEIGHTS = seeded(16, 8, seed=1)
X = seeded(5, 16)
Y = small_models.dense_result(X, WEIGHTS)
IMAGES = [seeded(1, 8, 30, 30, seed=seed) for seed in range(4)]


def refused(message: str) -> Any:
    return pytest.raises(sureshot.Error, match=re.escape(message))


def in_fresh_process(artifact: Path, script: str) -> str:
    """What `script` prints in a process that has compiled nothing. It finds the artifact in `path`."""
    source = f"import os, numpy as np, sureshot\npath = {str(artifact)!r}\n{textwrap.dedent(script)}"
    result = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def dense() -> sureshot.Model:
    return sureshot.compile(small_models.dense(WEIGHTS, rows=5))


@pytest.fixture(scope="module")
def convolutions(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("artifacts") / "convolutions.sshot"
    sureshot.compile(small_models.convolutions()).save(path)
    return path


def test_a_path_and_a_proto_give_the_same_bytes(dense: sureshot.Model, tmp_path: Path) -> None:
    onnx.save(small_models.dense(WEIGHTS, rows=5), tmp_path / "dense.onnx")
    sureshot.compile(tmp_path / "dense.onnx").save(tmp_path / "a.sshot")
    dense.save(str(tmp_path / "b.sshot"))
    assert (tmp_path / "a.sshot").read_bytes() == (tmp_path / "b.sshot").read_bytes()
    np.testing.assert_allclose(sureshot.load(tmp_path / "a.sshot").run({"x": X})["y"], Y, atol=1e-5)


def test_compile_leaves_no_temporary_file(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    model = sureshot.compile(small_models.dense(WEIGHTS, rows=5))
    with refused("Teleport"):
        sureshot.compile(small_models.unary("Teleport", [4]))
    assert list(tmp_path.iterdir()) == []
    assert str(tmp_path) in Path("/proc/self/maps").read_text()
    np.testing.assert_allclose(model.run({"x": X})["y"], Y, atol=1e-5)


def test_keywords_fix_shapes_and_choose_outputs() -> None:
    model = small_models.dense(WEIGHTS, rows="batch")
    assert sureshot.compile(model).info["outputs"][0]["shape"] == ["batch", 8]
    assert sureshot.compile(model, dims={"batch": 3}).info["outputs"][0]["shape"] == [3, 8]
    results = sureshot.compile(model, shapes={"x": X.shape}, outputs=["y", "product"]).run({"x": X})
    assert list(results) == ["y", "product"]
    np.testing.assert_allclose(results["product"], X @ WEIGHTS, atol=1e-5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": "z80"}, "z80"),
        ({"shapes": {"x": "5x16"}}, "a sequence of sizes"),
        ({"shapes": {"image": (5, 16)}}, "image"),
        ({"dims": {"batch": (9, 1)}}, "a range such as"),
        ({"dims": {"batch": 1.5}}, "a size such as"),
        ({"outputs": ["nothing"]}, "nothing"),
        ({"optimize": "size"}, "size"),
        ({"precision": "fp8"}, "fp8"),
        ({"predictor": "absent.json"}, "absent.json"),
        ({"picker": lambda kernel, schedules: []}, "returned 0 scores"),
        ({"picker": lambda kernel, schedules: None}, "a number for each schedule"),
    ],
)
def test_compile_refuses_wrong_keywords(keywords: dict[str, Any], message: str) -> None:
    with refused(message):
        sureshot.compile(small_models.dense(WEIGHTS, rows=5), **keywords)


def test_compile_refuses_what_is_no_model(tmp_path: Path) -> None:
    with refused("absent.onnx"):
        sureshot.compile(tmp_path / "absent.onnx")
    with refused("a path or an onnx.ModelProto"):
        sureshot.compile(42)  # type: ignore[arg-type]


def test_a_picker_chooses_the_schedules() -> None:
    favourites = []

    def prefer_last(kernel: tuner.Kernel, schedules: list[tuner.Schedule]) -> NDArray[Any]:
        assert schedules[-1] in kernel.space
        favourites.append(dataclasses.asdict(schedules[-1]))
        return np.arange(len(schedules), 0, -1)

    model = sureshot.compile(small_models.dense(WEIGHTS, rows=5), picker=prefer_last)
    assert all(kernel["schedule"] in favourites for kernel in model.info["kernels"])
    np.testing.assert_allclose(model.run({"x": X})["y"], Y, atol=1e-5)


def test_a_pickers_exception_reaches_the_caller() -> None:
    with pytest.raises(ZeroDivisionError):
        sureshot.compile(small_models.dense(WEIGHTS, rows=5), picker=lambda kernel, schedules: [1 / 0])


def test_a_model_for_another_cpu_can_be_saved_but_not_run(tmp_path: Path) -> None:
    other = "x86-64-v3" if os.uname().machine == "aarch64" else "aarch64"
    model = sureshot.compile(small_models.dense(WEIGHTS, rows=5), target=other)
    assert model.info["target"]["name"] == other
    model.save(tmp_path / "other.sshot")
    with refused(f"compiled for {other}"):
        model.run({"x": X})
    with refused(f"compiled for {other}"):
        sureshot.load(tmp_path / "other.sshot")


def test_load_refuses_damage_and_wrong_options(dense: sureshot.Model, tmp_path: Path) -> None:
    path = tmp_path / "dense.sshot"
    dense.save(path)
    with refused("threads"):
        sureshot.load(path, threads=0)
    with refused("is for CUDA"):
        sureshot.load(path, emulate=True)
    with refused("absent.sshot: No such file"):
        sureshot.load(tmp_path / "absent.sshot")

    contents = path.read_bytes()
    path.write_bytes(contents[:-1] + bytes([contents[-1] ^ 1]))
    with refused("checksum of its weights"):
        sureshot.load(path)
    assert sureshot.load(path, verify=False).info == dense.info


def unaligned(array: NDArray[Any]) -> NDArray[Any]:
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "x",
    [
        pytest.param(np.repeat(X, 2, axis=1)[:, ::2], id="strided"),
        pytest.param(X[::-1].copy()[::-1], id="reversed"),
        pytest.param(np.asfortranarray(X), id="Fortran"),
        pytest.param(np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape), id="read-only"),
        pytest.param(unaligned(X), id="unaligned"),
        pytest.param(np.append(np.float32(0), X)[1:].reshape(X.shape), id="aligned for elements only"),
        pytest.param(X.astype(">f4"), id="byte-swapped"),
    ],
)
def test_run_takes_any_layout(dense: sureshot.Model, x: NDArray[Any]) -> None:
    np.testing.assert_array_equal(dense.run({"x": x})["y"], dense.run({"x": X})["y"], strict=True)
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"image": X}, 'there is no input "image"'),
        ({"x": X, "y": Y}, 'there is no input "y"'),
        ({}, 'the input "x" is missing'),
        ({"x": X.T}, "wrong shape: it is float32 [16, 5]"),
        ({"x": X.tolist()}, "wrong type: it is float64"),
        ({"x": None}, "wrong type: it is object"),
        ({"x": [[1], [1, 2]]}, "not an array"),
        ({0: X}, "must be a string"),
        (X, "a dict from input names"),
    ],
)
def test_run_refuses_wrong_inputs(dense: sureshot.Model, inputs: Any, message: str) -> None:
    with refused(message):
        dense.run(inputs)


def test_results_outlive_later_runs_and_the_model() -> None:
    model = sureshot.compile(small_models.dense(WEIGHTS, rows=5))
    first = model.run({"x": X})["y"]
    model.run({"x": -X})
    del model
    assert first.flags.owndata
    np.testing.assert_allclose(first, Y, atol=1e-5)


@pytest.mark.parametrize("index", [16, -17, 2**40])
def test_an_index_out_of_range_names_its_node_and_spoils_nothing(index: int) -> None:
    model = sureshot.compile(small_models.embedding(WEIGHTS, count=2))
    with refused("/embed/Gather"):
        model.run({"ids": np.array([0, index])})
    np.testing.assert_array_equal(model.run({"ids": np.array([15, -16])})["y"], WEIGHTS[[15, 0]])


def test_the_callers_denormals_survive_a_run(dense: sureshot.Model) -> None:
    dense.run({"x": X})
    assert np.float32(1e-40) * np.float32(1e10) > 0


def test_recompiling_a_path_leaves_its_loaded_model_alone(tmp_path: Path) -> None:
    path = tmp_path / "dense.sshot"
    models = []
    for weights in [WEIGHTS, -WEIGHTS]:
        sureshot.compile(small_models.dense(weights, rows=5)).save(path)
        models.append((sureshot.load(path), small_models.dense_result(X, weights)))
    for model, expected in models:
        np.testing.assert_allclose(model.run({"x": X})["y"], expected, atol=1e-5)


def test_results_do_not_depend_on_the_thread_count(convolutions: Path) -> None:
    alone, *others = (sureshot.load(convolutions, threads=n).run({"x": IMAGES[0]})["y"] for n in (1, 2, 3, 7))
    for result in others:
        np.testing.assert_array_equal(result, alone)


def test_several_threads_run_one_model(convolutions: Path) -> None:
    model = sureshot.load(convolutions, threads=2)
    expected = [model.run({"x": image})["y"] for image in IMAGES]
    with ThreadPoolExecutor(4) as callers:
        results = callers.map(lambda image: model.run({"x": image})["y"], IMAGES * 25)
    np.testing.assert_array_equal(list(results), expected * 25)


def test_a_forked_child_goes_on_running(convolutions: Path) -> None:
    script = """
        model = sureshot.load(path, threads=2)
        inputs = {"x": np.ones((1, 8, 30, 30), np.float32)}
        expected = model.run(inputs)["y"]
        if os.fork() == 0:
            same = np.array_equal(model.run(inputs)["y"], expected)
            del model
            os._exit(0 if same else 1)
        print(os.wait()[1], np.array_equal(model.run(inputs)["y"], expected))
    """
    assert in_fresh_process(convolutions, script) == "0 True\n"


def test_running_maps_no_compiler(convolutions: Path) -> None:
    script = """
        sureshot.load(path).run({"x": np.ones((1, 8, 30, 30), np.float32)})
        print(open("/proc/self/maps").read())
    """
    libraries = set(re.findall(r"[^/\s]+\.so\S*", in_fresh_process(convolutions, script)))
    assert any("sureshot_runtime" in name for name in libraries)
    assert [name for name in libraries if re.search("llvm|xgboost|sureshot_compiler", name, re.I)] == []


def test_weights_are_mapped_and_not_copied(tmp_path: Path) -> None:
    weights = seeded(2048, 4096)
    sureshot.compile(small_models.dense(weights, rows=1)).save(tmp_path / "large.sshot")
    script = """
        import json
        def resident():
            lines = (line.split() for line in open("/proc/self/status") if line.startswith("Rss"))
            return {name[3:-1]: int(kibibytes) * 1024 for name, kibibytes, _ in lines}
        before = resident()
        model = sureshot.load(path, threads=1)
        model.run({"x": np.ones((1, 2048), np.float32)})
        print(json.dumps({kind: size - before[kind] for kind, size in resident().items()}))
    """
    growth = json.loads(in_fresh_process(tmp_path / "large.sshot", script))
    assert growth["File"] + growth["Shmem"] > weights.nbytes * 0.9
    assert growth["Anon"] < weights.nbytes / 4
