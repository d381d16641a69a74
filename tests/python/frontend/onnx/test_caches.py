"""Caches of a fixed capacity, whose rows TensorScatter or ScatterND replaces, and what goes with them."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import sureshot
from helpers.comparing import message
from helpers.one_node import assert_same, floats, i64, parse


def scatter_model(batch, mode):
    cache = f"float[{batch}, 2, 7, 4]"
    return parse(
        f"""g ({cache} past, float[{batch}, 2, n, 4] rows, int64[{batch}] starts) => ({cache} present) {{
            present = TensorScatter<mode = "{mode}">(past, rows, starts) }}""",
        opset=24,
    )


def scattered(past, rows, starts):
    present = past.copy()
    for entry, start in enumerate(starts):
        present[entry][:, (start + np.arange(rows.shape[2])) % 7] = rows[entry]
    return present


@pytest.mark.parametrize("mode", ["linear", "circular"])
@pytest.mark.parametrize("batch", [1, 3, "b"])
def test_each_entry_takes_its_rows_at_its_own_position(batch, mode):
    compiled = sureshot.compile(scatter_model(batch, mode))
    cases = [(1, [6, 0, 3]), (3, [2, 2, 2]), (3, [4, 1, 0]), (7, [0, 0, 0]), (0, [5, 7, 1])]
    if mode == "circular":
        cases += [(3, [6, 2, 16]), (7, [3, 0, 9]), (2, [15, 8, 9])]
    for count, listed in cases:
        starts = i64(listed[: 1 if batch == 1 else 3])
        feed = {
            "past": floats(len(starts), 2, 7, 4),
            "rows": -floats(len(starts), 2, count, 4),
            "starts": starts,
        }
        assert_same(compiled.run(feed)["present"], scattered(**feed))


@pytest.mark.parametrize("start", [-1, 5, 2**63 - 1, -(2**63)])
def test_rows_outside_the_cache_fail_the_run(start):
    feed = {"past": floats(2, 2, 7, 4), "rows": floats(2, 2, 3, 4), "starts": i64([0, start])}
    assert "a write index is out of range" in message(sureshot.compile(scatter_model(2, "linear")).run, feed)


def is_in_place(compiled):
    return all(write["in_place"] for write in compiled.info["state"]["writes"])


@pytest.mark.parametrize("batch", [1, 3])
def test_a_state_takes_the_rows_in_place(batch):
    model = scatter_model(batch, "circular")
    model.graph.node.append(helper.make_node("Neg", ["present"], ["seen"]))
    model.graph.output.append(helper.make_empty_tensor_value_info("seen"))
    compiled = sureshot.compile(model, state={"present": "past"})
    assert is_in_place(compiled)
    state, expected = compiled.new_state(), np.zeros((batch, 2, 7, 4), np.float32)
    for count, starts in [(3, [0, 2, 1]), (1, [3, 5, 4]), (4, [4, 6, 5]), (2, [8, 10, 9])]:
        feed = {"rows": floats(batch, 2, count, 4), "starts": i64(starts[:batch])}
        expected = scattered(expected, **feed)
        assert_same(compiled.run(feed, state=state)["seen"], -expected)


@pytest.mark.parametrize(("batch", "heads", "kind"), [(1, 1, "float"), (2, 3, "float"), (1, 2, "float16")])
def test_a_state_takes_index_copy_in_place(batch, heads, kind):
    """This is how PyTorch exports it."""
    cache = f"{kind}[{batch}, {heads}, 7, 4]"
    model = parse(
        f"""g ({cache} past, {kind}[{batch}, {heads}, n, 4] rows, int64[n] at)
            => ({cache} seen, {cache} present) {{
            indices = Unsqueeze(at, last)
            old = Transpose<perm = [2, 0, 1, 3]>(past)
            new = Transpose<perm = [2, 0, 1, 3]>(rows)
            both = ScatterND(old, indices, new)
            present = Transpose<perm = [1, 2, 0, 3]>(both)
            seen = Neg(present) }}""",
        last=i64([-1]),
    )
    compiled = sureshot.compile(model, state={"present": "past"})
    assert is_in_place(compiled)
    state, expected = (
        compiled.new_state(),
        np.zeros((batch, heads, 7, 4), "float32" if kind == "float" else kind),
    )
    for at in [[0, 1, 2], [3], [-1, 1, 4, 1], []]:
        rows = floats(batch, heads, len(at), 4).astype(expected.dtype)
        expected[:, :, at] = rows
        assert_same(compiled.run({"rows": rows, "at": i64(at)}, state=state)["seen"], -expected)
        for wrong in [7, -8]:
            feed = {"rows": np.ones_like(expected[:, :, :2]), "at": i64([0, wrong])}
            assert "out of range" in message(compiled.run, feed, state=state)


def test_attention_over_a_static_cache():
    model = parse(
        """g (float[b, 4, n, 8] q, float[b, 2, n, 8] k, float[b, 2, 20, 8] past, int64[b] starts)
            => (float[b, 4, n, 8] y, float[b, 2, 20, 8] present) {
            present = TensorScatter(past, k, starts)
            count = Shape<start = 2, end = 3>(q)
            lengths = Add(starts, count)
            y = Attention<is_causal = 1>(q, present, present, , , , lengths) }""",
        opset=24,
    )
    compiled, reference = sureshot.compile(model, state={"present": "past"}), ReferenceEvaluator(model)
    assert is_in_place(compiled)
    state, past = compiled.new_state(), np.zeros((2, 2, 20, 8), np.float32)
    for count, starts in [(6, [0, 0]), (1, [6, 3]), (4, [7, 4])]:
        feed = {"q": floats(2, 4, count, 8), "k": floats(2, 2, count, 8), "starts": i64(starts)}
        y, past = reference.run(None, feed | {"past": past})
        assert_same(compiled.run(feed, state=state)["y"], y, atol=1e-5)


def test_a_mask_of_the_new_tokens_expands_over_the_past():
    """Exporters count on there being either one new token or no past."""
    model = parse("""g (float[n] mask, float[p] past) => (float[?] y) {
        n = Shape(mask)
        p = Shape(past)
        total = Add(n, p)
        y = Expand(mask, total) }""")
    compiled = sureshot.compile(model)
    for new, old in [(4, 0), (1, 5), (1, 0)]:
        mask = floats(new)
        assert_same(compiled.run({"mask": mask, "past": floats(old)})["y"], np.broadcast_to(mask, new + old))
    assert "does not broadcast" in message(compiled.run, {"mask": floats(2), "past": floats(3)})
