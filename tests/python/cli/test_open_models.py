"""The command and `Model.run` on models whose sizes are open, or follow from their inputs' values."""

import gc
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import sureshot
from helpers.cli import command, refusal, verify
from helpers.one_node import assert_same, floats, i64, parse

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def compiled(source, *flags):
    onnx.save(source, "m.onnx")
    command("compile", "m.onnx", *flags)
    return "m.sshot"


def products():
    return parse(
        "g (float[rows, 8] x, float[8, cols] z) => (y) { p = MatMul(x, z) t = Transpose(p) y = MatMul(t, p) }"
    )


def reshape():
    return parse("g (float[n] x, int64[2] shape) => (y) { r = Reshape(x, shape) y = Transpose(r) }")


def test_results_own_their_memory(build):
    model = build(reshape())
    results = [
        model.run({"x": floats(a * b), "shape": i64([a, b])})["y"] for a, b in ((2, 3), (50, 7), (1, 1))
    ]
    del model
    gc.collect()
    for result, shape in zip(results, ((2, 3), (50, 7), (1, 1)), strict=True):
        assert_same(result, floats(shape[0] * shape[1]).reshape(shape).T)
        assert result.flags.writeable and result.flags.c_contiguous and not result.flags.owndata


def test_a_size_that_memory_cannot_hold_says_how_much_it_needs():
    model = sureshot.compile(parse("g (float[1] x, int64[2] shape) => (y) { y = Expand(x, shape) }"))
    with pytest.raises(MemoryError, match=r"\d (TiB|bytes)"):
        model.run({"x": floats(1), "shape": i64([1 << 20, 1 << 20])})
    assert_same(model.run({"x": floats(1), "shape": i64([2, 3])})["y"], np.tile(floats(1), (2, 3)))


def test_run_writes_results_of_the_shapes_that_the_values_give():
    np.savez("in.npz", x=floats(6), shape=i64([3, 2]))
    assert (
        "float32 [2, 3]" in command("run", compiled(reshape()), "--inputs", "in.npz", "-o", "out.npz").stdout
    )
    assert_same(np.load("out.npz")["y"], floats(6).reshape(3, 2).T)


def test_bench_asks_for_sizes_and_gives_the_arena_for_them():
    artifact = compiled(products())
    assert "add --dim rows=N --dim cols=N," in refusal("bench", artifact)
    assert "add --dim cols=N," in refusal("bench", artifact, "--dim", "rows=2")
    printed = command("bench", artifact, "--dim", "rows=4096", "--dim", "cols=64", "--threads", "1").stdout
    assert "an arena of 1.0 MiB at these sizes (lower bound 1.0 MiB)" in printed


def test_bench_and_verify_need_real_inputs_where_values_matter():
    artifact = compiled(reshape(), "--dim", "n=7")
    assert "with --inputs" in refusal("bench", artifact)
    assert "with --inputs" in verify("m.onnx", status=1)
    np.savez("in.npz", x=floats(7), shape=i64([1, 7]))
    assert "total" in command("bench", artifact, "--inputs", "in.npz", "--profile", "--threads", "1").stdout
    assert "those of ONNX Runtime" in verify("m.onnx", "--inputs", "in.npz")


def test_inspect_shows_the_script_and_names_stay_text():
    source = parse(
        """g (float[length, 1, 3] x, float[1] c, int64[2] shape) => (y) {
        all, h = RNN <hidden_size = 4> (x, w, r) yes = Greater(c, zero)
        o = If(yes) <then_branch = p () => (u) { u = Exp(h) }, else_branch = q () => (v) { v = Neg(h) }>
        y = Reshape(o, shape) }""",
        w=floats(1, 4, 3), r=floats(1, 4, 4), zero=np.float32(0),
    )  # fmt: skip
    source.graph.node[0].name, source.graph.node[2].name = "rnn", "<img>"
    text = command("inspect", compiled(source)).stdout
    for line in (
        r'dimension +"length" (any size|1 or more); usually \d+',
        r"while rnn\S* < length:\n  run step",
        r'run step.*, to find "<img>"',
        r'if "<img>" > 0:\n  run step.*\nelse:\n  run step',
        r'require .* # or else node "y"',
    ):
        assert re.search(f"^{line}", text, re.M), text
    command("inspect", "m.sshot", "--html", "m.html")
    assert "if &#34;&#60;img&#62;&#34; &#62; 0:" in Path("m.html").read_text()
    assert "<img>" not in Path("m.html").read_text()
