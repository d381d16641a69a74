"""What lies between a decoder's products: tied embeddings, and products that share their input."""

import numpy as np
import pytest

import sureshot
from eval_tuner.checking.accuracy import TOLERANCE, worst_error
from eval_tuner.checking.reference import Reference
from helpers.one_node import floats, i64, parse

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

WORDS, WIDTH, BLOCK = 4099, 64, 32
IDS = [{"ids": np.arange(count).reshape(1, count) * 311 % WORDS} for count in (1, 5, 70)]


def with_contrib(text, **weights):
    source = parse(text, **weights)
    source.opset_import.add(domain="com.microsoft", version=1)
    for node in source.graph.node:
        node.name = node.output[0]
    return source


def check(source, feeds, tolerance=TOLERANCE, **options):
    model, reference = sureshot.compile(source, **options), Reference(source.SerializeToString())
    for feed in feeds:
        assert worst_error(model.run(feed), reference.run(feed)) <= tolerance
    return model


def block_weights(name, columns, seed=0):
    random = np.random.default_rng([columns, seed])
    return {
        f"{name}_codes": random.integers(0, 256, (columns, WIDTH // BLOCK, BLOCK // 2), np.uint8),
        f"{name}_scales": random.normal(0, 0.05, columns * WIDTH // BLOCK).astype(np.float32),
        f"{name}_zeros": random.integers(0, 256, columns, np.uint8),
    }


def product(name, x, columns, level=0, zeros=False):
    operands = f"{x}, {name}_codes, {name}_scales" + f", {name}_zeros" * zeros
    settings = f"K = {WIDTH}, N = {columns}, bits = 4, block_size = {BLOCK}, accuracy_level = {level}"
    return f" {name} = com.microsoft.MatMulNBits<{settings}>({operands}) "


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_copy_of_the_embeddings_is_stored_only_if_it_differs(is_transposed, is_changed):
    table = floats(WORDS, WIDTH)
    copy = table.T.copy() if is_transposed else table.copy()
    copy[-1, -1] += 100 * is_changed
    head = "Identity(copy)" if is_transposed else "Transpose(copy)"
    text = f"g (int64[1, n] ids) => (y) {{ rows = Gather(table, ids) head = {head} y = MatMul(rows, head) }}"
    model = check(parse(text, table=table, copy=copy), IDS)
    assert model.info["weights_bytes"] / table.nbytes == pytest.approx(1 + is_changed, abs=0.1)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("is_copied", [False, True])
def test_embeddings_in_four_bits_are_stored_once(is_copied, level):
    weights = block_weights("y", WORDS)
    codes, scales = weights["y_codes"].reshape(WORDS, -1), weights["y_scales"].reshape(WORDS, -1)
    views = "codes = Reshape(y_codes, rows) scales = Reshape(y_scales, rows)"
    text = f"""g (int64[1, n] ids) => (x, y) {{ {"" if is_copied else views}
        x = com.microsoft.GatherBlockQuantized<bits = 4, block_size = {BLOCK}>(codes, ids, scales)
        {product("y", "x", WORDS, level)} }}"""
    more = {"codes": codes, "scales": scales} if is_copied else {"rows": i64([WORDS, -1])}
    model = check(with_contrib(text, **weights, **more), IDS, 2e-2 if level else TOLERANCE)
    assert model.info["weights_bytes"] < 1.1 * (codes.nbytes + scales.nbytes)


def nodes_of_products(model, names):
    """For each product in the artifact, which of these nodes it computes."""
    kernels = [each for each in model.info["kernels"] if each["schedule"]["sketch"] == "contraction"]
    return {tuple(name for name in names if name in each["nodes"]) for each in kernels}


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("levels", [(0, 0, 0), (4, 4, 4), (4, 4, 0)])
def test_block_products_of_one_input_merge_if_they_may_round_alike(levels, zeros):
    columns = {"q": 96, "k": 40, "v": 41}
    products = [
        product(name, "x", count, level, zeros)
        for (name, count), level in zip(columns.items(), levels, strict=True)
    ]
    sums = " ".join(f"{name}_sums = CumSum({name}, last)" for name in columns)
    text = f"g (float[n, {WIDTH}] x) => (q_sums, k_sums, v_sums) {{ {''.join(products)} {sums} }}"
    weights = {key: value for name in columns for key, value in block_weights(name, columns[name]).items()}
    source = with_contrib(text, last=i64(1), **weights)
    feed = {"x": floats(7, WIDTH)}
    model = check(source, [feed], 3e-2 if any(levels) else TOLERANCE)
    merged = {("q", "k", "v")} if len(set(levels)) == 1 else {("q", "k"), ("v",)}
    assert nodes_of_products(model, columns) - {()} == merged


def test_a_gate_stays_the_epilogue_of_a_block_product():
    text = f"""g (float[n, {WIDTH}] x) => (y) {{ {product("gate", "x", WIDTH)} {product("up", "x", WIDTH)}
        share = Sigmoid(gate) silu = Mul(gate, share) hidden = Mul(silu, up)
        {product("down", "hidden", WIDTH)} y = Add(x, down) }}"""
    weights = block_weights("gate", WIDTH, 1) | block_weights("up", WIDTH, 2) | block_weights("down", WIDTH)
    source = with_contrib(text, **weights)
    model = check(source, [{"x": floats(7, WIDTH)}])
    names = ["gate", "up", "hidden", "down", "y"]
    assert nodes_of_products(model, names) == {("gate",), ("up", "hidden"), ("down", "y")}


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_a_gated_input_is_quantised_at_any_size_and_keeps_what_is_not_finite(size):
    text = f"""g (float[n, {WIDTH}] x, float[n, {WIDTH}] gate) => (y) {{
        share = Sigmoid(gate) hidden = Mul(x, share) {product("y", "hidden", 512, level=4)} }}"""
    source = with_contrib(text, **block_weights("y", 512))
    model = sureshot.compile(source)
    assert any("int8" in str(kernel.get("types")) for kernel in model.info["kernels"])

    x, gate = floats(6, WIDTH), floats(WIDTH, 6).T.copy()
    x[0, :BLOCK] = x[1] = 0
    expected = Reference(source.SerializeToString()).run({"x": x, "gate": gate})["y"]
    x[3:, 40] = np.nan, np.inf, -np.inf
    y = model.run({"x": x * np.float32(size), "gate": gate})["y"]
    assert worst_error({"y": y[:3] / np.float32(size)}, {"y": expected[:3]}) < 2e-2
    assert not y[1].any()
    assert not np.isfinite(y[3:]).any()
