"""Reads public timings of other people's GPU kernels, and describes each as a `Work` of src/schedule/cuda.

The tables are AutoTVM and Ansor logs from microsoft/nnfusion (MIT), and CLBlast's GEMM from
AutoTuningAssociation/benchmark_hub (MIT). docs/cuda.md says what they hold.
"""

import csv
import gzip
import math
import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import sureshot

Row = Mapping[str, int]
Work = dict[str, float]

FLOAT = 4
SECTOR = 32
MOST_TIMINGS = 400  # of one shape on one card

_FIELDS = (
    *("capability", "multiprocessors", "threads_per_sm", "blocks_per_sm", "registers_per_sm"),
    *("shared_bytes_per_sm", "fp32_per_cycle", "clock_mhz", "l2_bytes", "memory_gb_per_s"),
)
# The RTX cards all ran the same schedules, so one of them is no stranger to the others. The tables' AMD card
# is left out.
CARDS = {
    "K80": ("K80", (37, 13, 2048, 16, 131072, 112 << 10, 192, 875, 3 << 19, 240)),
    "V100": ("V100", (70, 80, 2048, 32, 65536, 96 << 10, 64, 1530, 6 << 20, 900)),
    "RTX_2080_Ti": ("RTX", (75, 68, 1024, 16, 65536, 64 << 10, 64, 1545, 11 << 19, 616)),
    "RTX_Titan": ("RTX", (75, 72, 1024, 16, 65536, 64 << 10, 64, 1770, 6 << 20, 672)),
    "RTX_3060_laptop": ("RTX", (86, 30, 1536, 16, 65536, 100 << 10, 128, 1700, 3 << 20, 336)),
    "RTX_3090": ("RTX", (86, 82, 1536, 16, 65536, 100 << 10, 128, 1695, 6 << 20, 936)),
}


def _in_sectors(elements: float, run: float) -> float:
    """The bytes that move for so many elements, if they lie in runs of this length."""
    return elements / run * math.ceil(run * FLOAT / SECTOR) * SECTOR


def _tiled(
    *,
    blocks: float,
    threads: int,
    lefts: int,
    rights: int,
    depth: int,
    steps: float,
    tiles: list[tuple[int, int]],
    unique: int,
    vector: float = 1,
) -> Work:
    """A kernel that stages `tiles` of (elements, run) in each step, and holds `lefts` by `rights` totals."""
    staged = sum(elements for elements, _ in tiles)
    fetches = steps * sum(math.ceil(elements / threads) for elements, _ in tiles)
    totals = lefts * rights
    return {
        "blocks": blocks,
        "threads": threads,
        "shared_bytes": staged * FLOAT,
        "registers": 24 + totals + 2 * (lefts + rights),
        "totals": totals,
        "operations": totals * depth,
        "shared_accesses": depth * (lefts + rights) / min(vector, 2) + fetches,
        "global_accesses": (fetches + totals) / vector,
        "waits": steps + 1,
        "barriers": 2 * steps,
        "block_bytes": steps * sum(_in_sectors(*tile) for tile in tiles) + threads * totals * FLOAT,
        "unique_bytes": unique * FLOAT,
    }


def _split(row: Row, axis: str) -> tuple[int, int]:
    """How much of an axis a thread takes, and how much a block."""
    own = math.prod(row.get(f"{axis}_{part}", 1) for part in ("v", "i", "i0", "i1"))
    return own, own * row[f"{axis}_t"]


def _convolution(row: Row) -> Work:
    (own_f, f), (own_y, y), (own_x, x) = (_split(row, axis) for axis in "fyx")
    is_depthwise = "rc" not in row
    channels, rows, columns = (1, row["kh"], row["kw"]) if is_depthwise else (row["rc"], row["ry"], row["rx"])
    height, width = (y - 1) * row["sh"] + rows, (x - 1) * row["sw"] + columns
    depth = (1 if is_depthwise else row["ci"]) * row["kh"] * row["kw"]
    step = channels * rows * columns
    return _tiled(
        blocks=row["n"] * math.ceil(row["co"] / f) * math.ceil(row["oh"] / y) * math.ceil(row["ow"] / x),
        threads=row["f_t"] * row["y_t"] * row["x_t"],
        # No two of a depthwise convolution's totals share an input.
        lefts=own_y * own_x * (own_f if is_depthwise else 1),
        rights=1 if is_depthwise else own_f,
        depth=depth,
        steps=depth / step,
        tiles=[((f if is_depthwise else channels) * height * width, width), (f * step, step)],
        unique=row["n"] * (row["ci"] * row["h"] * row["w"] + row["co"] * row["oh"] * row["ow"])
        + row["co"] * depth,
    )


def _product(
    shape: tuple[int, int, int], own: tuple[int, int], tile: tuple[int, int, int], vector: float
) -> Work:
    (m, n, k), (rows, columns, step) = shape, tile
    return _tiled(
        blocks=math.ceil(m / rows) * math.ceil(n / columns),
        threads=rows // own[0] * columns // own[1],
        lefts=own[0],
        rights=own[1],
        depth=k,
        steps=k / step,
        tiles=[(rows * step, step), (columns * step, columns)],
        unique=m * k + k * n + m * n,
        vector=vector,
    )


def _matmul(row: Row) -> Work:
    (own_m, m), (own_n, n) = _split(row, "m"), _split(row, "n")
    return _product((row["m"], row["n"], row["k"]), (own_m, own_n), (m, n, row["k_mid"] * row["k_in"]), 1)


def _clblast(row: Row) -> Work | None:
    if not (row["SA"] and row["SB"]):  # ours always stage both factors
        return None
    own = (row["MWG"] // row["MDIMC"], row["NWG"] // row["NDIMC"])
    vector = (min(row["VWM"], 4) + min(row["VWN"], 4)) / 2
    return _product((4096, 4096, 4096), own, (row["MWG"], row["NWG"], row["KWG"]), vector)


TABLES: dict[str, Callable[[Row], Work | None]] = {
    "conv2d": _convolution,
    "depthwise": _convolution,
    "ansor_matmul": _matmul,
    "matmul_rammer": _matmul,
    "clblast_gemm": _clblast,
}
_SHAPE = ("m", "n", "k", "ci", "h", "w", "co", "kh", "kw", "sh", "sw")


def _read_table(path: Path, describe: Callable[[Row], Work | None]) -> dict[tuple[str, str], list[Work]]:
    """The timings by card and shape."""
    problems = defaultdict(list)
    with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
        for cells in csv.DictReader(file):
            card = cells.pop("gpu")
            time = cells.pop("time_ms") if (in_ms := "time_ms" in cells) else cells.pop("time_us")
            if card not in CARDS or not time:
                continue
            row = {name: int(cell) for name, cell in cells.items() if cell}
            if work := describe(row):
                shape = " ".join(str(row[name]) for name in _SHAPE if name in row)
                problems[card, shape].append(work | {"us": float(time) * (1000 if in_ms else 1)})
    return problems


def read_problems(folder: Path) -> list[dict[str, Any]]:
    rng = random.Random(0)
    problems = []
    for table, describe in TABLES.items():
        path = folder / f"{table}.csv.gz"
        try:
            timings = _read_table(path, describe)
        except (OSError, EOFError, KeyError, ValueError) as error:
            raise sureshot.Error(f"{path}: not a table of GPU timings: {error!r}") from error
        for (card, shape), works in timings.items():
            family, values = CARDS[card]
            gpu = dict(zip(_FIELDS, values, strict=True)) | {
                "shared_bytes_per_block": 48 << 10,
                "tensor_per_cycle": 1,
            }
            kept = rng.sample(works, min(len(works), MOST_TIMINGS))
            problems.append(
                {"family": family, "name": f"{card} {table} {shape}", "gpu": gpu, "timings": kept}
            )
    return problems
