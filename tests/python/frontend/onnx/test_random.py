"""Random operators: their distributions, and what their numbers depend on."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sureshot
from helpers.comparing import message
from helpers.distributions import assert_follows, assert_shares, assert_unrelated, normal_cdf
from helpers.one_node import f32, floats, i64, parse

COUNT = 100_000


@pytest.fixture(autouse=True)
def seeded():
    sureshot.set_seed(1)


@pytest.mark.parametrize(("dtype", "number"), [(np.float32, 1), (np.float64, 11)])
def test_uniform_and_normal(dtype, number):
    source = parse(
        f"""g (float[n] x) => (u, z) {{
        u = RandomUniformLike<dtype = {number}, low = -1.0, high = 3.0>(x)
        z = RandomNormal<dtype = {number}, mean = 5.0, scale = 2.0, shape = [4, {COUNT // 4}]>() }}"""
    )
    u, z = sureshot.compile(source).run({"x": floats(COUNT)}).values()
    assert (u.dtype, z.dtype, z.shape) == (dtype, dtype, (4, COUNT // 4))
    assert -1 <= u.min() < -0.999 and 2.999 < u.max() < 3
    assert_follows(u, lambda x: (x + 1) / 4)
    assert_follows(z, lambda x: normal_cdf((x - 5) / 2))
    assert_unrelated(u, z)
    assert_unrelated(u[1:], u[:-1])


def test_halves_stay_below_one():
    model = sureshot.compile(parse(f"g () => (y) {{ y = RandomUniform<dtype = 10, shape = [{COUNT}]>() }}"))
    y = model.run({})["y"]
    assert (y.dtype, y.min(), y.max()) == (np.float16, 0, 1 - 2**-11)


def test_runs_and_nodes_differ_and_a_seed_repeats_them(build):
    source = parse(
        """g (float[n] x) => (a, b, c, d) { a = RandomUniformLike(x) b = RandomUniformLike(x)
        c = RandomUniformLike<seed = 3.0>(x) d = RandomUniformLike<seed = 3.0>(x) }"""
    )
    feed = {"x": floats(2000)}

    def two_runs(model, seed):
        sureshot.set_seed(seed)
        return np.array([list(model.run(feed).values()) for _ in range(2)])

    model = build(source)
    first, second = runs = two_runs(model, 7)
    for other in (first[1], first[2], second[0], two_runs(model, 8)[0, 0]):
        assert_unrelated(first[0], other)
    assert_array_equal(first[2], first[3])
    assert_unrelated(first[2], second[2])
    assert_array_equal(two_runs(sureshot.compile(source, dims={"n": 2000}), 7), runs)


def test_threads_change_nothing(tmp_path):
    source, results = parse("g () => (y) { y = RandomNormal<shape = [300, 1000]>() }"), []
    sureshot.compile(source).save(tmp_path / "model.sshot")
    for threads in (1, 2):
        compiled = sureshot.load(tmp_path / "model.sshot", threads=threads)
        sureshot.set_seed(3)
        results.append(compiled.run({})["y"])
    assert_array_equal(*results)


@pytest.mark.parametrize("count", ["three", "count"])
def test_each_trip_draws_anew(count):
    source = parse(
        f"""g (int64 count) => (y) {{ y = Loop({count}, yes) <body = b (int64 i, bool c) => (bool d, row) {{
        d = Identity(c) row = RandomNormal<shape = [2000], seed = 1.0>() }}> }}""",
        three=i64(3), yes=np.array(True),
    )  # fmt: skip
    a, b, c = sureshot.compile(source).run({"count": i64(3)})["y"]
    for pair in ((a, b), (b, c), (a, c)):
        assert_unrelated(*pair)


def test_bernoulli_and_multinomial():
    source = parse(
        f"""g (float[n, 4] p, float[2, c] logits) => (ups, classes) {{
        ups = Bernoulli<dtype = 9>(p) classes = Multinomial<sample_size = {COUNT}>(logits) }}"""
    )
    chances = f32([0, 0.1, 0.7, 1])
    logits = np.stack([floats(40), floats(40) + 200])
    logits[0, [0, 17, 39]] = -np.inf
    model = sureshot.compile(source)
    ups, classes = model.run({"p": np.tile(chances, (COUNT, 1)), "logits": logits}).values()
    assert (ups.dtype, classes.dtype) == (bool, np.int32)
    assert_shares(ups.sum(0), chances, COUNT)
    for row, drawn in zip(np.exp(logits.astype(np.float64)), classes, strict=True):
        assert_shares(np.bincount(drawn, minlength=40), row / math.fsum(row), COUNT)
    assert "logits" in message(model.run, {"p": floats(1, 4), "logits": floats(2, 0)})


def test_dropout_trains_when_a_run_says_so():
    source = parse(
        "g (float[n] x, float ratio, bool trains) => (y, mask) { y, mask = Dropout(x, ratio, trains) }"
    )
    model, x = sureshot.compile(source), floats(COUNT)
    assert "less than 1" in message(model.run, {"x": x, "ratio": f32(1), "trains": np.array(True)})
    for ratio, trains, kept in [(0.25, True, 0.75), (0.25, False, 1), (0, True, 1)]:
        y, mask = model.run({"x": x, "ratio": f32(ratio), "trains": np.array(trains)}).values()
        assert_shares(mask.sum(), kept, COUNT)
        assert_allclose(y, x * mask / kept, rtol=1e-6)
