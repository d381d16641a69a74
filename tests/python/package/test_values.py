"""Inputs that `values=` and `--value` build in, and the seed of random operators."""

import numpy as np
import onnx
import pytest

import sureshot
from helpers.cli import command, refusal, verify
from helpers.comparing import agree, both, message
from helpers.one_node import assert_same, floats, parse

pytestmark = pytest.mark.usefixtures("cache", "in_empty_folder")


def by_rate():
    return parse(
        """g (float[n, 64] x, int64 sr) => (y) { c = Equal(sr, wide)
        y = If(c) <then_branch = p () => (u) { u = MatMul(x, w) },
                   else_branch = q () => (v) { v = MatMul(x, other) }> }""",
        wide=np.int64(16000), w=floats(64, 64), other=floats(64, 64) + 1,
    )  # fmt: skip


def copy_of(declared):
    return parse(f"g ({declared} v) => (y) {{ y = Identity(v) }}")


def test_a_branch_folds_and_takes_its_weights_along(build):
    whole, model, x = build(by_rate()), build(by_rate(), values={"sr": 16000}), floats(3, 64)
    assert [each["name"] for each in model.info["inputs"]] == ["x"]
    assert model.info["values"] == {"sr": "16000"}
    assert model.info["weights_bytes"] < 0.6 * whole.info["weights_bytes"]
    for feed in ({"x": x}, {"sr": np.int64(16000), "x": x}):
        assert_same(model.run(feed)["y"], x @ floats(64, 64), atol=1e-4)
    for other in (np.int64(8000), np.int64([16000, 16000]), np.float32(16000.5), np.str_("16000")):
        assert '"sr" was built in as 16000' in message(model.run, {"x": x, "sr": other})


def test_a_session_takes_the_same_value_and_compiles_for_no_other(compiles):
    ours, theirs = both(by_rate(), values={"sr": 8000})
    assert [each.name for each in ours.get_inputs()] == ["x", "sr"]
    agree(ours, theirs, {"x": floats(2, 64), "sr": np.array(8000)})
    assert ours.run(None, {"x": floats(5, 64)})[0].shape == (5, 64)
    assert "built in as 8000" in message(ours.run, None, {"x": floats(2, 64), "sr": np.array(16000)})
    assert len(compiles) == 1
    assert "no input 'rate'" in message(both, by_rate(), values={"rate": 8000})


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        ("bool[1]", True, np.array([True])),
        ("int64", 2**63 - 1, np.array(2**63 - 1)),
        ("uint64[2]", [2**64 - 1, 0], np.array([2**64 - 1, 0], np.uint64)),
        ("int32[2, 2]", np.array([[1.0, -2], [3, 4]]), np.int32([[1, -2], [3, 4]])),
        ("float[3]", [0.667, -np.inf, 1e-30], np.float32([0.667, -np.inf, 1e-30])),
        ("float16", 0.1, np.array(0.1, np.float16)),
        ("double[n, 2]", [[1, 2], [3, 0.1]], np.array([[1, 2], [3, 0.1]])),
        ("float[a, b]", 7, np.float32([[7]])),
        ("float[]", [[1], [2]], np.float32([[1], [2]])),
        ("float[]", [1], np.float32([1])),
        ("float[]", 1, np.array(1, np.float32)),
        ("int64[n]", [], np.int64([])),
    ],
)
def test_a_value_takes_the_inputs_type_and_shape(declared, value, expected):
    model = sureshot.compile(copy_of(declared), values={"v": value})
    for feed in ({}, {"v": expected}):
        np.testing.assert_array_equal(model.run(feed)["y"], expected, strict=True)


@pytest.mark.parametrize(
    ("declared", "values", "words"),
    [
        ("int64", {"v": 0.5}, "does not fit the input, which is int64 []"),
        ("uint8", {"v": 256}, "does not fit"),
        ("bool", {"v": 2}, "does not fit"),
        ("float16", {"v": 1e6}, "does not fit"),
        ("float[3]", {"v": 1}, "float32 [3]"),
        ("float[n, 2]", {"v": [1, 2, 3]}, "does not fit"),
        ("float[3, 2]", {"v": np.ones((2, 3))}, "does not fit the shape"),
        ("float", {"v": "1"}, "must be a number"),
        ("float", {"w": 1}, 'no input "w"'),
        ("float", [1], "a dict"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(declared, values, words):
    assert words in message(sureshot.compile, copy_of(declared), values=values)


def test_the_command_takes_values():
    onnx.save(by_rate(), "m.onnx")
    command("compile", "m.onnx", "--value", "sr=8000")
    assert '"sr" = 8000' in command("inspect", "m.sshot").stdout
    np.savez("same.npz", x=floats(2, 64), sr=8000)
    np.savez("other.npz", x=floats(2, 64), sr=16000)
    command("run", "m.sshot", "--inputs", "same.npz")
    assert "built in as 8000" in refusal("run", "m.sshot", "--inputs", "other.npz")
    assert "those of ONNX Runtime" in verify("m.onnx", "--artifact", "m.sshot")
    for flags in (["sr"], ["sr=fast"], ["sr=1,"], ["sr=1", "--value", "sr=1"]):
        assert "--value" in refusal("compile", "m.onnx", "--value", *flags, status=2)


def test_the_count_of_numbers_gives_one_open_axis_its_size():
    onnx.save(copy_of("float[n, 2]"), "m.onnx")
    command("compile", "m.onnx", "--value", "v=1,2,3,4")
    assert_same(sureshot.load("m.sshot").run({})["y"], np.float32([[1, 2], [3, 4]]))
    assert "does not fit" in refusal("compile", "m.onnx", "--value", "v=1,2,3")
    onnx.save(copy_of("float[a, b]"), "m.onnx")
    assert "--shape" in refusal("compile", "m.onnx", "--value", "v=1,2")


def test_a_seed_repeats_the_runs_after_it():
    model = sureshot.compile(parse("g (float[n] x) => (y) { y = RandomUniformLike(x) }"))

    def two_runs(seed):
        sureshot.set_seed(seed)
        return [model.run({"x": floats(9)})["y"].tobytes() for _ in range(2)]

    assert two_runs(7) == two_runs(np.int64(7))
    assert len({*two_runs(7), *two_runs(2**64 - 1)}) == 4
    assert "from 0 to" in message(sureshot.set_seed, -1)
