"""Models that ask for too much are refused, under a cap on memory; and running out of it is an error."""

import resource
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import sureshot
from helpers.cli import COMMAND
from helpers.networks import chain, encoder
from helpers.one_node import floats, i64, parse


def many_nodes():
    model = parse("g (float[3] x) => (y) { y = Neg(x) }")
    model.graph.MergeFromString(b"\x0a\x00" * 500_000)
    return model


def loop(body, name="y", start="x"):
    graph = f"b (i, go, float[3] v{name}) => (go, w{name}) {{ {body} }}"
    return f"{name} = Loop(trips, true, {start}) <body = {graph}>"


def loops(body, trips):
    return parse(f"g (float[3] x) => (y) {{ {loop(body)} }}", trips=i64(trips), true=np.array(True))


def doubling_calls(depth):
    model = parse("g (float[3] x) => (y) { y = local.f0(x) }")
    for i in range(depth):
        op, domain = (f"f{i + 1}", "local") if i + 1 < depth else ("Neg", "")
        nodes = [helper.make_node(op, [a], [b], domain=domain) for a, b in ("ab", "bc")]
        model.functions.append(
            helper.make_function("local", f"f{i}", ["a"], ["c"], nodes, model.opset_import)
        )
    return model


TOO_MUCH = {
    "rank": (lambda: parse("g (float x) => (y) { y = Reshape(x, s) }", s=i64([1] * 99_999)), "most is 32"),
    **{
        f"rank from values, {call}": (
            lambda call=call: parse(f"g (float[2, 3] x, int64[4096] s) => (y) {{ y = {call} }}"),
            "it needs 4096 axes, and the most is 32",
        )
        for call in ("Reshape(x, s)", "Expand(x, s)", "Tile(x, s)", "ConstantOfShape(s)")
    },
    "nesting": (lambda: doubling_calls(40), "more than 32 deep"),
    "nodes": (many_nodes, "more than 500000 nodes"),
    "trips": (lambda: loops("wy = Neg(vy)", 2**62), "never ends"),
    "calls": (lambda: doubling_calls(30), "more than 50000 nodes"),
    "folding": (
        lambda: parse(
            "g (float[1] x) => (y) { r = Range(z, n, one) s = ReduceMax(r) y = Tile(x, s) }",
            z=i64(0), n=i64(10**10), one=i64(1),
        ),
        "steps to fold",
    ),
    "tensor": (lambda: parse("g (float[1] x) => (y) { y = Expand(x, s) }", s=i64([2**31, 2**31])), "1 TiB"),
    "tasks": (lambda: parse("g (float[65536, 65536, 2, 2] x) => (y) { y = MatMul(x, x) }"), "smaller sizes"),
    "arena": (
        lambda: parse(
            """g (float[400000, 8] x) => (y) { t = Transpose(x) a = MatMul(x, t) b = MatMul(a, x)
            u = Transpose(b) c = MatMul(b, u) d = MatMul(c, x) e = MatMul(a, d) y = MatMul(c, e) }"""
        ),
        "live at once",
    ),
}  # fmt: skip


def capped(most_bytes, *command):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))

    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("case", TOO_MUCH)
def test_past_a_limit(case, tmp_path):
    make, words = TOO_MUCH[case]
    onnx.save(make(), tmp_path / "m.onnx")
    target = "--target=x86-64-v4"  # the number of tasks follows the picks, and those the machine
    result = capped(10**9, COMMAND, "compile", tmp_path / "m.onnx", "-o", tmp_path / "m.sshot", target)
    assert result.returncode == 1
    assert words in result.stderr


def test_a_split_may_have_more_parts_than_a_tensor_has_axes():
    names = ", ".join(f"y{i}" for i in range(40))
    model = sureshot.compile(
        parse(f"g (float[40] x) => ({names}) {{ {names} = Split(x, s) }}", s=i64([1] * 40))
    )
    x = floats(40)
    np.testing.assert_array_equal(np.concatenate(list(model.run({"x": x}).values())), x)


def test_a_constant_too_large_to_fold_is_left_to_the_run(tmp_path):
    model = parse("g (float[1] x) => (y) { c = ConstantOfShape(s) y = Add(x, c) }", s=i64([2**31]))
    assert sureshot.compile(model).info["weights_bytes"] == 0


def test_a_window_is_cut_down_to_the_channels():
    model = sureshot.compile(
        parse(f"g (float[1, 4, 2, 2] x) => (y) {{ y = LRN <size = {2**40 + 1}, alpha = {2**40}.0> (x) }}")
    )
    assert sum(kernel["flops"] for kernel in model.info["kernels"]) < 10_000
    x = floats(1, 4, 2, 2)
    np.testing.assert_allclose(model.run({"x": x})["y"], x / (1 + (x * x).sum(1)) ** 0.75, rtol=1e-5)


def test_a_chain_of_100000_nodes_compiles_on_a_small_stack(tmp_path):
    onnx.save(chain(100_000), tmp_path / "m.onnx")
    script = 'ulimit -s 1024 && exec "$0" compile m.onnx'
    subprocess.run(["sh", "-c", script, COMMAND], cwd=tmp_path, check=True)
    assert list(sureshot.load(tmp_path / "m.sshot").run({"t0": np.float32([0, 1, 2])})["y"]) == [
        -1e5,
        -100001,
        -100002,
    ]


def test_a_compile_that_runs_out_of_memory_says_so(tmp_path):
    onnx.save(encoder(), tmp_path / "m.onnx")
    command = [
        COMMAND,
        "compile",
        tmp_path / "m.onnx",
        "--dim=batch=2",
        "--dim=seq=64",
        "-o",
        tmp_path / "m.sshot",
    ]
    results = [capped(mebibytes << 20, *command) for mebibytes in (*range(150, 330, 6), 2000)]
    assert {result.returncode for result in results} == {0, 1}
    assert any("out of memory" in result.stderr for result in results)


def test_a_run_that_has_no_room_for_its_arena_raises_memory_error(tmp_path):
    source = parse("g (float[n, 64] x) => (y) { h = MatMul(x, w) y = MatMul(h, w) }", w=floats(64, 64))
    sureshot.compile(source, dims={"n": (1, 1 << 24)}).save(tmp_path / "m.sshot")
    script = f"import sureshot\ntry: sureshot.load('{tmp_path}/m.sshot')\nexcept MemoryError: print('caught')"
    assert capped(2 << 30, sys.executable, "-c", script).stdout == "caught\n"
