"""Sums, means and norms of many like values, against float64. Noise would hide their drift."""

import numpy as np
import pytest

from eval_tuner.checking.accuracy import relative_error
from helpers.one_node import floats, i64, parse

TOLERANCE = 1e-5


def page(texture, shape):
    random = np.random.default_rng(shape)
    match texture:
        case "flat":
            return np.full(shape, 254.7, np.float32)
        case "offset":
            return 1000 + random.standard_normal(shape, np.float32)
        case "sparse":
            return np.where(random.random(shape, np.float32) < 0.001, np.float32(0.1), np.float32(0.9))


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + np.float32(1e-5))


# Each takes t of [1, 4, height, width].
LAYERS = {
    "sum": ("ReduceSum(t, pixels)", lambda t: t.sum((2, 3), keepdims=True)),
    "mean": ("ReduceMean(t, pixels)", lambda t: t.mean((2, 3), keepdims=True)),
    "pool": ("GlobalAveragePool(t)", lambda t: t.mean((2, 3), keepdims=True)),
    "length": ("ReduceL2(t, pixels)", lambda t: np.sqrt((t * t).sum((2, 3), keepdims=True))),
    "instance": ("InstanceNormalization(t, ones, ones)", lambda t: standardized(t, (2, 3)) + 1),
    "group": (
        "GroupNormalization<num_groups = 2>(t, ones, ones)",
        lambda t: standardized(t.reshape(2, -1), 1).reshape(t.shape) + 1,
    ),
    "batch": (
        "BatchNormalization<training_mode = 1>(t, ones, ones, ones, ones)",
        lambda t: standardized(t, (0, 2, 3)) + 1,
    ),
    "layer": ("LayerNormalization<axis = 1>(t, one, one)", lambda t: standardized(t, (1, 2, 3)) + 1),
    "products": ('Einsum<equation = "nchw,ndhw->cd">(t, t)', lambda t: np.einsum("nchw,ndhw->cd", t, t)),
}


def check_layers(build, channels_last, declared, sides, **options):
    order = (0, 3, 1, 2) if channels_last else (0, 1, 2, 3)
    shape = [1, *declared, 4] if channels_last else [1, 4, *declared]
    nodes = " ".join(f"{name} = {node}" for name, (node, _) in LAYERS.items())
    text = f"""g (float[{", ".join(map(str, shape))}] x) => ({", ".join(LAYERS)}) {{
        t = Transpose<perm = {list(order)}>(x) {nodes} }}"""
    ones = np.ones(4, np.float32)
    model = build(parse(text, pixels=i64([2, 3]), ones=ones, one=ones[:1]), **options)
    for texture, size in zip(("flat", "offset", "sparse"), sides, strict=True):
        x = page(texture, (1, *size, 4) if channels_last else (1, 4, *size))
        results, t = model.run({"x": x}), x.transpose(order).astype(np.float64, order="C")
        errors = {name: relative_error(results[name], exact(t)) for name, (_, exact) in LAYERS.items()}
        assert max(errors.values()) <= TOLERANCE, (texture, errors)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_page(build, channels_last):
    check_layers(build, channels_last, (301, 450), [(301, 450)] * 3)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_page_of_any_size(build, channels_last):
    sides = [(500, 333), (3, 5), (129, 500)]
    check_layers(build, channels_last, ("h", "w"), sides, dims={"h": (1, 500), "w": (1, 500)})


@pytest.mark.parametrize("shape", [[1, 4096**2], [4096**2, 2]], ids=["along memory", "across it"])
def test_the_largest_page(build, shape):
    text = f"g (float{shape} x) => (y) {{ y = ReduceMean(x, axes) }}"
    model = build(parse(text, axes=i64([np.argmax(shape)])))
    np.testing.assert_allclose(model.run({"x": np.full(shape, 0.7, np.float32)})["y"], 0.7, rtol=1e-6)


def test_a_norm_after_a_convolution_of_a_white_page(build):
    text = """g (float[1, 3, 512, 512] x) => (c, y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w) y = InstanceNormalization(c, ones, zeros) }"""
    source = parse(text, w=floats(8, 3, 3, 3), ones=np.ones(8, np.float32), zeros=np.zeros(8, np.float32))
    results = build(source).run({"x": np.ones((1, 3, 512, 512), np.float32)})
    assert relative_error(results["y"], standardized(results["c"].astype(np.float64), (2, 3))) <= TOLERANCE


@pytest.mark.parametrize("keys", [40_000, "keys"])
def test_attention_to_many_like_keys(build, keys):
    text = f"""g (float[1, 1, 20, 8] q, float[1, 1, {keys}, 8] k, float[1, 1, {keys}, 8] v) => (y) {{
        y = Attention(q, k, v) }}"""
    model = build(parse(text, opset=23), **({"dims": {"keys": (1, 40_000)}} if keys == "keys" else {}))
    q, k, v = (
        floats(1, 1, 20, 8),
        np.full((1, 1, 40_000, 8), 0.3, np.float32),
        page("flat", (1, 1, 40_000, 8)),
    )
    k[:, :, ::9000], v[:, :, ::9000] = floats(5, 8), 0  # so that the peak rises on the way
    weights = np.exp(q.astype(np.float64) @ k.swapaxes(2, 3) / np.sqrt(8))
    expected = weights / weights.sum(3, keepdims=True) @ v
    assert relative_error(model.run({"q": q, "k": k, "v": v})["y"], expected) <= TOLERANCE


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_what_is_not_finite_passes_through_the_blocks(build, value):
    x = np.ones((100_000, 2), np.float32)
    x[777, 0] = value
    model = build(parse("g (float[100000, 2] x) => (y) { y = ReduceSum(x, axes) }", axes=i64([0])))
    np.testing.assert_array_equal(model.run({"x": x})["y"], [[value, 100_000]])
