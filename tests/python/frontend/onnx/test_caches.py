"""Caches of a fixed capacity, whose rows TensorScatter replaces."""

import numpy as np
import pytest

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
