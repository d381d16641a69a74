"""The prior of layers: its table, adding a model to one, and the tasks that are drawn from it."""

import csv
import math
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from onnx import helper

import sureshot
from dataset_generate.architectures import ARCHITECTURES
from dataset_generate.extraction import extract_layers
from dataset_generate.layer import Kind, Layer, Padding
from dataset_generate.layer_model import layer_model
from dataset_generate.layers import MOST_MULTIPLY_ADDS, draw_task
from dataset_generate.prior import SHIPPED_PRIOR, Prior, is_held_out, read_prior
from dataset_generate.steps import STEPS
from dataset_generate.table import COLUMNS, Row, read_table, write_table
from helpers.small_models import dense, make_model, seeded, tensor, unary
from sureshot import tuner

ROOT = Path(__file__).resolve().parents[2]
HEADER = ",".join(COLUMNS)
HELD_OUT = {"alexnet", "bert", "minilm", "mobilenetv2", "resnet-18", "squeezenet_v1.0", "squeezenet_v1.1"}


@pytest.fixture(scope="module")
def shipped():
    return read_prior([SHIPPED_PRIOR])


def script(*arguments):
    command = [sys.executable, ROOT / "dataset_generate/prior.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def anchored(model, anchor):
    (kernel,) = [kernel for kernel in tuner.kernels(model, as_written=True) if anchor in kernel.nodes]
    return kernel


def line(**cells):
    cells = {"network": "net", "count": 1, "kind": "conv", **cells}
    return ",".join(str(cells.get(column, "")) for column in COLUMNS)


def residual_network():
    """A stem, two equal residual layers, a depthwise one, and a pool."""
    nodes = [helper.make_node("Conv", ["x", "stem", "bias"], ["a0"], strides=[2, 2], pads=[1] * 4)]
    for i in range(2):
        nodes += [
            helper.make_node("Conv", [f"a{i}", f"w{i}"], [f"b{i}"], pads=[1] * 4),
            helper.make_node("Add", [f"b{i}", f"a{i}"], [f"c{i}"]),
            helper.make_node("Relu", [f"c{i}"], [f"a{i + 1}"]),
        ]
    nodes += [
        helper.make_node("Conv", ["a2", "depthwise"], ["d"], group=16),
        helper.make_node("Sigmoid", ["d"], ["e"]),
        helper.make_node("Mul", ["d", "e"], ["f"]),
        helper.make_node("GlobalAveragePool", ["f"], ["y"]),
    ]
    weights = {"stem": seeded(16, 3, 3, 3), "bias": seeded(16), "depthwise": seeded(16, 1, 5, 5)}
    weights |= {f"w{i}": seeded(16, 16, 3, 3, seed=i) for i in range(2)}
    return make_model(nodes, [tensor("x", ["n", 3, 24, 20])], [tensor("y", ["n", 16, 1, 1])], weights)


def test_shipped_table_has_every_architecture_and_none_that_is_held_out(shipped):
    networks = {row.network for row in shipped.rows}
    assert networks == set(ARCHITECTURES)
    assert len(networks) >= 30
    assert not networks & HELD_OUT
    assert not any(is_held_out(row.layer) for row in shipped.rows)
    assert len({row.network for row in shipped.rows if row.layer.kind is Kind.SCORES}) >= 8


@pytest.mark.parametrize(
    ("guided", "batch", "layout"), [(True, 1, "NCHW"), (True, 8, "NHWC"), (False, 2, "NCHW")]
)
def test_draws_compile_to_affordable_kernels_of_every_sketch(shipped, guided, batch, layout):
    rng = random.Random(batch)
    sketches = Counter()
    for _ in range(150):
        task = draw_task(rng, shipped if guided else None, batch, layout)
        assert bool(task.network) == guided
        assert task.model.ByteSize() < 200_000
        kernel = anchored(task.model, task.anchor)
        sketches[kernel.space.sketch] += 1
        assert math.prod(kernel.description["extents"]) <= MOST_MULTIPLY_ADDS
    assert set(sketches) == {"contraction", "window", "row", "map"}
    assert 0.5 < sketches["contraction"] / sketches.total() < 0.8


def test_draws_follow_from_the_seed(shipped):
    def draws(seed):
        rng = random.Random(seed)
        return [draw_task(rng, prior, 1, "NCHW") for prior in (shipped, None) * 10]

    assert draws(1) == draws(1) != draws(2)


def test_a_network_of_many_rows_does_not_drown_one_of_few():
    layer = Layer(Kind.LINEAR, height=8, channels=8, filters=8)
    prior = Prior([Row("few", 1, layer), *(Row("many", 1, replace(layer, height=n)) for n in range(1, 100))])
    rng = random.Random(0)
    assert 400 < sum(prior.draw(rng).network == "few" for _ in range(1000)) < 600


def test_layout_matters_only_to_a_first_layer():
    first = Layer(Kind.CONV, height=16, width=16, channels=3, filters=8, window_height=3, window_width=3)
    for layer, differs in ((first, True), (replace(first, channels=8), False)):
        nchw, nhwc = (anchored(*layer_model(layer, layout)).description for layout in ("NCHW", "NHWC"))
        assert (nchw != nhwc) == differs


IMAGE = Layer(Kind.CONV, height=10, width=12, channels=24, filters=40)
ATTENTION = Layer(Kind.SCORES, height=10, width=14, channels=64, groups=4)


@pytest.mark.parametrize(
    "layer",
    [
        *(
            replace(IMAGE, epilogue=(step,))
            for step in STEPS
            if step not in ("batch_norm", "gelu_tanh", "scale")
        ),
        replace(IMAGE, prologue=("batch_norm", "relu"), input_gap=40, output_gap=24),
        replace(IMAGE, prologue=("gate",), groups=4, stride=2),
        replace(
            IMAGE,
            kind=Kind.MAX_POOL,
            filters=1,
            window_height=3,
            window_width=3,
            stride=2,
            padding=Padding.END,
        ),
        replace(ATTENTION, epilogue=("factor", "mask"), input_gap=128),
        Layer(Kind.RMS_NORM, height=10, channels=48, epilogue=("scale",)),
    ],
    ids=lambda layer: "-".join((layer.kind, *layer.prologue, *layer.epilogue)),
)
def test_a_layer_is_found_again_in_its_model(layer, tmp_path):
    onnx.save(layer_model(layer)[0], tmp_path / "layer.onnx")
    assert layer in extract_layers(tmp_path / "layer.onnx")


def test_a_users_model_becomes_rows_that_give_its_kernels_back(tmp_path):
    model, table = tmp_path / "mine.onnx", tmp_path / "new/prior.csv"
    onnx.save(residual_network(), model)
    assert script(model, "--dim", "n=2", "-o", table).returncode == 0

    inner = Layer(Kind.CONV, 2, 12, 10, 16, 16, window_height=3, window_width=3, padding=Padding.SAME)
    depthwise = Layer(Kind.DEPTHWISE, 2, 12, 10, 16, window_height=5, window_width=5, epilogue=("silu",))
    rows = read_table(table)
    assert rows == [
        Row("mine", 1, replace(inner, height=24, width=20, channels=3, stride=2, epilogue=("bias",))),
        Row("mine", 2, replace(inner, epilogue=("residual", "relu"))),
        Row("mine", 1, depthwise),
        Row("mine", 1, Layer(Kind.GLOBAL_POOL, 2, 8, 6, 16)),
    ]
    real = [kernel.description for kernel in tuner.kernels(model, dims={"n": 2})]
    for row in (rows[0], rows[2]):
        assert anchored(*layer_model(row.layer)).description in real


def test_adding_a_model_again_replaces_only_its_rows(tmp_path):
    table = tmp_path / "prior.csv"
    for name, rows in (("a", 4), ("b", 5), ("a", 6)):
        onnx.save(dense(seeded(8, 16), "rows"), tmp_path / f"{name}.onnx")
        assert script(tmp_path / f"{name}.onnx", "--shape", f"x={rows}x8", "-o", table).returncode == 0
    assert [(row.network, row.layer.height) for row in read_table(table)] == [("b", 5), ("a", 6)]


def test_a_refused_model_leaves_the_table_alone(tmp_path):
    table = tmp_path / "prior.csv"
    table.write_text(f"{HEADER}\n{line()}\n")
    onnx.save(unary("NoSuchOperator", [4]), tmp_path / "odd.onnx")
    result = script(tmp_path / "odd.onnx", "-o", table)
    assert result.returncode == 1
    assert "NoSuchOperator" in result.stderr
    assert table.read_text() == f"{HEADER}\n{line()}\n"


def test_rebuilding_needs_a_destination():
    result = script()
    assert result.returncode == 2
    assert "-o FILE" in result.stderr


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "'x", "\tx", 'a,"b"', "a\nb", "a\rb", "ネット"])
def test_names_stay_text(name, tmp_path):
    rows = [Row(name, 1, IMAGE)]
    write_table(tmp_path / "prior.csv", rows)
    with (tmp_path / "prior.csv").open(newline="", encoding="utf-8") as file:
        _, cells = csv.reader(file)
    assert cells[0][0] not in "=+-@\t"
    assert read_table(tmp_path / "prior.csv") == rows


def test_a_spreadsheets_file_is_read(tmp_path):
    path = tmp_path / "prior.csv"
    path.write_bytes(f"\ufeff{HEADER}\r\n\r\n,,,\r\n{line(channels=8)}\r\n".encode())
    assert read_prior([path]).rows == (Row("net", 1, Layer(Kind.CONV, channels=8)),)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("net,1,conv", "3 cells"),
        (line(network=""), "no network"),
        (line(count=0), 'count is "0"'),
        (line(kind="lstm"), 'kind has "lstm"'),
        (line(height="1.5"), 'height is "1.5"'),
        (line(epilogue="bias rellu"), 'epilogue has "rellu"'),
        (line(channels=8, groups=3), "3 groups"),
        (line(window_height=3), "does not fit"),
        (line(kind="map"), "needs an epilogue"),
        ('"net', "end of data"),
    ],
)
def test_a_bad_row_is_refused_by_file_and_line(row, message, tmp_path):
    path = tmp_path / "prior.csv"
    path.write_text(f"{HEADER}\n{line()}\n\n{row}")
    with pytest.raises(sureshot.Error, match=f"prior.csv:4: .*{message}"):
        read_prior([path])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", ":1: .*starts with"),
        (b"\n\xff", ":2: .*UTF-8"),
        (HEADER.encode(), "no layers"),
    ],
)
def test_a_file_that_is_no_table_is_refused(content, message, tmp_path):
    path = tmp_path / "prior.csv"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(sureshot.Error, match=message):
        read_prior([path])
