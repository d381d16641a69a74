"""Attention for one query over a cache, from the graphs that people have."""

import platform

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.checking.reference import Reference
from helpers.cuda import needs_nvrtc
from helpers.group_query import group_query, step
from helpers.one_node import f32, floats, i64, parse
from sureshot import tuner

KEY_HEADS, GROUP, DEPTH = 3, 3, 64
HEADS = KEY_HEADS * GROUP


def decoder(attention, batch="batch", tokens="tokens", past="past", **weights):
    new, old = (f"float[{batch}, {KEY_HEADS}, {length}, {DEPTH}]" for length in (tokens, past))
    return parse(
        f"""g (float[{batch}, {HEADS}, {tokens}, {DEPTH}] q, {new} k, {new} v, {old} past_k, {old} past_v)
               => (y, all_k, all_v) {{ {attention} }}""",
        opset=23,
        **weights,
    )


def operator(**sizes):
    return decoder('y, all_k, all_v = Attention <is_causal = 1> (q, k, v, "", past_k, past_v)', **sizes)


def exported(drops_nan):
    """As optimum writes it, with each head of the cache repeated for its group."""
    repeated = [
        f"""all_{x} = Concat <axis = 2> (past_{x}, {x})  one_{x} = Unsqueeze (all_{x}, third)
            many_{x} = Expand (one_{x}, group)  wide_{x} = Reshape (many_{x}, heads)"""
        for x in "kv"
    ]
    weights = "n = IsNaN (p)  w = Where (n, zero, p)" if drops_nan else "w = Identity (p)"
    return decoder(
        f"""{" ".join(repeated)}  t = Transpose <perm = [0, 1, 3, 2]> (wide_k)
            a = Mul (q, scale)  b = Mul (t, scale)  s = MatMul (a, b)  p = Softmax (s)  {weights}
            y = MatMul (w, wide_v)""",
        third=i64([2]),
        group=i64([1, 1, GROUP, 1, 1]),
        heads=i64([0, HEADS, -1, DEPTH]),
        scale=f32(DEPTH**-0.25),
        **({"zero": f32(0)} if drops_nan else {}),
    )


def token(past, batch=1):
    lengths = {"k": 1, "v": 1, "past_k": past, "past_v": past}
    feed = {name: floats(batch, KEY_HEADS, length, DEPTH) for name, length in lengths.items()}
    return feed | {"q": floats(batch, HEADS, 1, DEPTH), "past_v": feed["past_v"][:, :, ::-1].copy()}


def grouped():
    model = group_query(constants={"sinks": floats(4)})
    return model, step(model, 1, [700, 300], capacity=699)


def sketches_of(model):
    return [kernel["schedule"]["sketch"] for kernel in model.info["kernels"]]


def check(compiled, model, feed):
    expected = Reference(model.SerializeToString()).run(feed)["y"]
    np.testing.assert_allclose(compiled.run(feed)["y"], expected, atol=2e-5)


CASES = {
    "operator": lambda: (operator(), token(700, batch=2)),
    "exported": lambda: (exported(drops_nan=False), token(700)),
    "exported with IsNaN": lambda: (exported(drops_nan=True), token(700)),
    "GroupQueryAttention with sinks": grouped,
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_one_kernel_that_reads_the_cache_where_it_lies(case, tmp_path):
    model, feed = CASES[case]()
    compiled = sureshot.compile(model)
    (kernel,) = [
        each for each in compiled.info["kernels"] if each["schedule"]["sketch"] == "decode_attention"
    ]
    assert [buffer["space"] for buffer in kernel["buffers"]].count("output") == 3  # the caches, and y
    assert "contraction" not in sketches_of(compiled)
    knobs = kernel["schedule"]["knobs"]
    assert knobs["rows"] > 1
    assert knobs["part_keys"] > 0
    check(compiled, model, feed)

    compiled.save(path := tmp_path / "model.sshot")
    alone, *shared = (sureshot.load(path, threads=threads).run(feed)["y"] for threads in (1, 2, 5))
    assert all(np.array_equal(alone, result) for result in shared)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are of x86")
def test_targets_share_the_room_for_their_parts():
    model = operator()
    check(sureshot.compile(model, target="x86-64-v2,x86-64-v3,x86-64-v4"), model, token(2500))


def test_the_tuner_times_its_schedules(tmp_path):
    onnx.save(operator(batch=1, tokens=1, past=300), path := tmp_path / "model.onnx")
    (kernel,) = [each for each in tuner.kernels(path) if each.space.sketch == "decode_attention"]
    records = tuner.measure(kernel, kernel.space.sample(4))
    assert [record.failure for record in records if record.failure] == []
    assert any(record.schedule.knobs["part_keys"] for record in records)


@needs_nvrtc
def test_a_gpu_takes_its_sketch_only_if_untimed_code_is_allowed(tmp_path):
    model, feed = grouped()
    assert "cuda_decode_attention" not in sketches_of(sureshot.compile(model, target="cuda:sm_90"))
    compiled = sureshot.compile(model, target="cuda:sm_90", untimed=True)
    assert "cuda_decode_attention" in sketches_of(compiled)
    compiled.save(path := tmp_path / "model.sshot")
    check(sureshot.load(path, emulate=True), model, feed)
