"""One artifact for a range of shapes, and for several CPUs."""

import json

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.checking.reference import Reference
from eval_tuner.experiments.borders import sizes_to_check
from eval_tuner.fuzz import checks
from helpers.cli import command
from helpers.comparing import compare, message
from helpers.graphdef import Graph
from helpers.networks import encoder, text
from helpers.one_node import assert_same, f32, floats, i64, parse

DIMS = {"batch": (1, 4), "seq": (1, 100)}


def test_a_transformer_at_both_ends_at_primes_and_beside_each_split(build):
    model = build(encoder(), dims=DIMS)
    assert model.info["outputs"][0]["shape"] == ["batch", "seq", 32]
    assert any("when" in kernel for kernel in model.info["kernels"])
    for sizes in sizes_to_check(model.info):
        compare(model, encoder(), text(**sizes))


def test_more_shapes_than_there_are_graphs_and_the_first_again(build):
    source = parse("g (float[n, 3] x) => (y) { y = Softmax<axis = 0>(x) }")
    model = build(source, dims={"n": (1, 40)})
    for n in [*range(1, 41), 1, 40]:
        compare(model, source, {"x": floats(n, 3)})


def decoder():
    return parse(
        """g (float[1, 2, seq, 8] x, float[1, 2, past, 8] cache, float[total] bias) => (y, present) {
        present = Concat<axis = 2>(cache, x) keys = Transpose<perm = [0, 1, 3, 2]>(present)
        s = MatMul(x, keys) b = Add(s, bias) p = Softmax(b) y = MatMul(p, present) }"""
    )


def step(seq, past, total=None):
    return {"x": floats(1, 2, seq, 8), "cache": floats(1, 2, past, 8), "bias": floats(total or seq + past)}


def test_a_cache_starts_empty_and_one_size_follows_from_two_others(build):
    model = build(decoder(), dims={"seq": (1, 20), "past": (0, 50), "total": (1, 70)})
    for seq, past in [(5, 0), (1, 5), (1, 0), (20, 50), (1, 33)]:
        compare(model, decoder(), step(seq, past))
    refusal = message(model.run, step(2, 3, 6))
    assert '"total" is 1..70, and equal to past + seq, which the other inputs make 5' in refusal


def test_an_empty_batch(build):
    source = parse("g (float[n, 4] x) => (y, z) { y = MatMul(x, w) z = ReduceSum(y) }", w=floats(4, 9))
    results = build(source, dims={"n": (0, 3)}).run({"x": floats(0, 4)})
    assert (results["y"].shape, results["z"].item()) == ((0, 9), 0)


def test_attention_to_no_keys_gives_zeros(build):
    source = parse(
        """g (float[40, 8] q, float[n, 8] k) => (y) {
        t = Transpose(k) s = MatMul(q, t) p = Softmax(s) y = MatMul(p, k) }"""
    )
    model = build(source, dims={"n": (0, 70)})
    assert_same(model.run({"q": floats(40, 8), "k": floats(0, 8)})["y"], np.zeros((40, 8), np.float32))


def test_a_lookup_in_an_empty_table_fails_cleanly(build):
    source = parse("g (float[n, 100000] table, int64[2] at) => (y) { y = Gather(table, at) }")
    model = build(source, dims={"n": (0, 2)})
    assert "out of range" in message(model.run, {"table": floats(0, 100000), "at": i64([0, 0])})


def test_a_run_that_would_change_a_rank_is_refused():
    source = parse("g (float[n, 1, 4] x) => (y) { y = Squeeze(x) }")
    model = sureshot.compile(source, dims={"n": (1, 3)})
    assert "would change the rank" in message(model.run, {"x": floats(1, 1, 4)})
    compare(model, source, {"x": floats(2, 1, 4)})


@pytest.mark.parametrize("optimize", ["speed", "memory"])
def test_convolutions_without_padding_down_to_one_pixel(optimize):
    source = parse(
        "g (float[n, 32, h, w] x) => (y) { a = Conv(x, k) y = Conv(a, k) }", k=floats(32, 32, 3, 3) / 17
    )
    model = sureshot.compile(source, dims={"n": (1, 3), "h": (5, 64), "w": (5, 70)}, optimize=optimize)
    for n, h, w in [(1, 5, 5), (3, 64, 70), (2, 6, 37)]:
        compare(model, source, {"x": floats(n, 32, h, w)})


def u_net():
    return parse(
        """g (float[1, 3, height, width] x) => (y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1) b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
        c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(b, w2) d = ConvTranspose<strides = [2, 2]>(c, w3)
        e = Add(d, b) f = Resize(e, , twice) y = Concat<axis = 1>(f, a) }""",
        w1=floats(8, 3, 3, 3) / 5, w2=floats(16, 8, 3, 3) / 8, w3=floats(16, 8, 2, 2) / 4,
        twice=f32([1, 1, 2, 2]),
    )  # fmt: skip


def test_what_the_layers_require_of_a_side_is_found_and_checked(build):
    model = build(u_net(), dims={"height": (5, 41), "width": (8, 64)})
    assert [(s["min"], s["max"], s["step"]) for s in model.info["symbols"]] == [(8, 40, 4), (8, 64, 4)]
    for height, width in [(8, 8), (40, 64), (12, 52)]:
        compare(model, u_net(), {"x": floats(1, 3, height, width)})
    assert '"width" is 8..64, in steps of 4' in message(model.run, {"x": floats(1, 3, 8, 10)})


@pytest.mark.parametrize(
    "body",
    [
        'y = Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)',
        'y = AveragePool<kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_LOWER">(x)',
        "y = MaxPool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1, pads = [0, 1, 0, 1]>(x)",
        'y = Resize<mode = "linear">(x, , half)',
        's = Shape(x) h = Conv<strides = [2, 2]>(x, w) y = Resize<mode = "linear">(h, , , s)',
        'y = Pad<mode = "reflect">(x, pads)',
        "y = Slice(x, from, to, axes, steps)",
        "s = Shape(x) d = Mod(s, three) zeros = Sub(s, s) p = Concat<axis = 0>(zeros, d) y = Pad(x, p)",
        "y = CumSum(x, last)",
        "y, i = TopK(x, three)",
        "s = Shape(x) f = Cast<to = 1>(s) h = Mul(f, half) n = Cast<to = 7>(h) y = Resize(x, , , n)",
    ],
)
def test_operators_along_open_sides(body):
    constants = {
        "w": floats(2, 2, 3, 3), "half": f32([1, 1, 0.5, 1.5]), "pads": i64([0, 0, 2, 1, 0, 0, 1, 2]),
        "from": i64([1, -2]), "to": i64([7, -100]), "axes": i64([2, 3]), "steps": i64([2, -3]),
        "last": i64(3), "three": i64([3]),
    }  # fmt: skip
    source = parse(f"g (float[1, 2, height, width] x) => (y) {{ {body} }}", **constants)
    model = sureshot.compile(source, dims={"height": (3, 12), "width": (3, 40)})
    for height, width in [(3, 3), (4, 17), (7, 32), (12, 40), (11, 39)]:
        compare(model, source, {"x": floats(1, 2, height, width)})


def test_a_shape_that_does_not_fit_gets_the_symbol_its_range_and_the_flag():
    model = sureshot.compile(encoder(), dims=DIMS)
    assert 'is 101, but the dimension "seq" is 1..100; compile with --dim seq=1..101' in message(
        model.run, text(1, 101)
    )
    refusal = message(model.run, {**text(2, 5), "mask": text(2, 6)["mask"]})
    assert (
        'disagree on the dimension "seq" (1..100): axis 1 of "x" is 5, and axis 1 of "mask" is 6' in refusal
    )
    assert '"mask" is missing' in message(model.run, {"x": floats(1, 3, 32)})
    assert "wrong shape" in message(model.run, {**text(1, 3), "x": floats(1, 3, 31)})
    compare(model, encoder(), text(2, 5))


def test_a_range_that_the_model_cannot_take_is_refused_with_one_that_it_can():
    source = parse(
        "g (float[seq] x) => (y) { n = Shape(x) p = Slice(table, zero, n) y = Add(x, p) }",
        table=floats(50), zero=i64([0]),
    )  # fmt: skip
    assert 'only where "seq" is 1..50' in message(sureshot.compile, source, dims={"seq": (1, 80)})


def test_names_of_dimensions_stay_text(build):
    source = parse("g (float[a, b] x) => (y) { f = Flatten<axis = 0>(x) y = Neg(f) }")
    names = ['a + 1 */ "', "a"]
    for dim, name in zip(source.graph.input[0].type.tensor_type.shape.dim, names, strict=True):
        dim.dim_param = name
    compare(build(source, dims=dict.fromkeys(names, (1, 9))), source, {"x": floats(3, 7)})


def test_tensorflows_dimensions_have_no_names():
    graph, w = Graph(), floats(6, 4)
    x = graph.placeholder("x", [-1, 2, 3], np.float32)
    rows = graph.add("StridedSlice", graph.add("Shape", x), *np.int32([[0], [1], [1]]), shrink_axis_mask=1)
    graph.add("MatMul", graph.add("Reshape", x, graph.add("Pack", rows, np.int32(6))), w, name="y")
    model = sureshot.compile(graph, shapes={"x": ((1, 8), 2, 3)})
    for batch in (1, 5, 8):
        assert_same(model.run({"x": floats(batch, 2, 3)})["y:0"], floats(batch, 2, 3).reshape(-1, 6) @ w)
    assert "1..9 for that axis in --shape" in message(model.run, {"x": floats(9, 2, 3)})


def test_the_command_compiles_shows_runs_and_times_ranges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(encoder(), "m.onnx")
    command("compile", "m.onnx", "--dim", "seq=1..100", "--shape", "mask=1..4x1..100")
    assert '"seq" 1..100' in command("inspect", "m.sshot").stdout
    np.savez("in.npz", **text(3, 7))
    np.savez("out.npz", **Reference(tmp_path / "m.onnx").run(text(3, 7)))
    command("run", "m.sshot", "--inputs", "in.npz", "--expect", "out.npz")
    lines = command("bench", "m.sshot", "--dim", "seq=9", "--dim", "batch=2", "--profile").stdout.splitlines()
    assert len(lines) == json.loads(command("inspect", "m.sshot", "--json").stdout)["launches"] + 4
    assert "1..100, not 101" in command("bench", "m.sshot", "--dim", "seq=101", status=1).stderr
    assert '"batch", "seq"' in command("bench", "m.sshot", "--dim", "n=1", status=1).stderr
    tuned = command("tune", "m.onnx", "--trials", "1", "--dim", "seq=1..9", "--dim", "batch=1")
    assert "the predictor picks for the kernels whose sizes are not fixed" in tuned.stderr


def test_a_small_run_touches_little_of_a_large_arena():
    def resident():
        with open("/proc/self/statm") as counts:
            return int(counts.read().split()[1]) * 4096

    source = parse("g (float[n, 64] x) => (y) { h = MatMul(x, w) y = MatMul(h, w) }", w=floats(64, 64))
    model = sureshot.compile(source, dims={"n": (1, 1 << 21)})
    before = resident()
    model.run({"x": floats(10, 64)})
    assert model.info["arena_bytes"] >= 512 << 20
    assert resident() - before < 16 << 20


def test_random_graphs_with_a_range():
    complaints = [checks.check_range(seed) for seed in range(200)]
    assert not any(complaints)
    assert complaints.count("") >= 40


@pytest.mark.parametrize("dims", [{"batch": 2, "seq": 50}, DIMS])
def test_one_artifact_for_two_cpus_has_its_weights_once(dims):
    if "x86-64" not in sureshot.compile(encoder(), dims=dims).info["target"]["name"]:
        pytest.skip("this is no x86 machine")
    both, one = (
        sureshot.compile(encoder(), dims=dims, target=t) for t in ("x86-64-v4,x86-64-v3", "x86-64-v4")
    )
    assert [target["name"] for target in (both.info["target"], *both.info["better_targets"])] == [
        "x86-64-v3",
        "x86-64-v4",
    ]
    assert {kernel.get("target", 0) for kernel in both.info["kernels"]} == {0, 1}
    assert both.info["weights_bytes"] == one.info["weights_bytes"]
    compare(both, encoder(), text(2, 50))
    assert "each must be a CPU" in message(sureshot.compile, encoder(), dims=dims, target="x86-64-v3,aarch64")


def test_a_compile_reports_all_its_targets_and_the_launches_of_one_run(tmp_path):
    onnx.save(encoder(), tmp_path / "m.onnx")
    flags = ["--dim", "seq=1..100", "--dim", "batch=1", "--target", "x86-64-v3,x86-64-v4"]
    report = command("compile", tmp_path / "m.onnx", *flags, "-o", tmp_path / "m.sshot").stderr
    info = json.loads(command("inspect", tmp_path / "m.sshot", "--json").stdout)
    assert info["launches"] < len(info["kernels"])
    assert f"for x86-64-v3, x86-64-v4: {info['launches']} launches" in report
