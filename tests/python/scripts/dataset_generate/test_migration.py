"""Priors of version 1, which are CSV."""

import json

import onnx
import pytest

import sureshot
from dataset_generate.layers.files import read_networks
from dataset_generate.layers.migration import HEADER, STEPS
from helpers.scripts import script
from helpers.small_models import unary

IMAGE = {"height": 10, "width": 12, "channels": 24, "filters": 40}


def line(**cells):
    cells = {"network": "net", "count": 1, "kind": "conv", **cells}
    return ",".join(str(cells.get(column, "")) for column in HEADER.split(","))


def migrated(folder, *lines):
    (folder / "prior.csv").write_text("\n".join([HEADER, *lines]))
    return read_networks(folder / "prior.csv")


def test_a_row_keeps_its_count_sizes_and_gaps(tmp_path):
    window = {"window_height": 3, "window_width": 5, "stride": 2, "padding": "same"}
    row = line(count=7, batch=2, **IMAGE, **window, input_gap=8, output_gap=4, epilogue="bias relu")
    ((layer, count),) = migrated(tmp_path, row)["net"].items()
    kernel = json.loads(layer.text)
    assert count == 7
    assert kernel["extents"] == [2, 40, 5, 6, 24, 3, 5]
    assert [(each["constant"], each["strides"][-1]) for each in kernel["inputs"]] == [
        (False, 32),
        (True, 1),
        (True, 1),
    ]
    assert kernel["output"]["strides"][-1] == 44


@pytest.mark.parametrize("column", ["prologue", "epilogue"])
def test_each_step_is_fused_into_its_layer(column, tmp_path):
    networks = migrated(
        tmp_path, *(line(network=f"n{step}", **IMAGE, **{column: step}) for step in ["", *STEPS])
    )
    (bare,) = networks.pop("n")
    alike = {name[1:] for name, layers in networks.items() if bare in layers}
    assert alike == ({"scale"} if column == "epilogue" else set())  # it goes into the weights


def test_adding_a_model_carries_the_rows_over(tmp_path):
    before = migrated(tmp_path, line(**IMAGE))
    onnx.save(unary("Relu", [40]), tmp_path / "mine.onnx")
    assert (
        script("dataset_generate/prior.py", tmp_path / "mine.onnx", "-o", tmp_path / "prior.csv").returncode
        == 0
    )
    after = read_networks(tmp_path / "prior.csv")
    assert list(after) == ["net", "mine"]
    assert after["net"] == before["net"]


def test_a_spreadsheets_file_is_read(tmp_path):
    path = tmp_path / "prior.csv"
    rows = [line(network=name, **IMAGE) for name in ("'=1+1", '"a,\n""b"""', "ネット")]
    path.write_bytes("\r\n".join([f"\ufeff{HEADER}", "", ",,,", *rows]).encode())
    assert list(read_networks(path)) == ["=1+1", 'a,\n"b"', "ネット"]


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
        (line(kind="map"), "computes nothing"),
        ('"net', "end of data"),
    ],
)
def test_a_bad_row_is_refused_by_file_and_line(row, message, tmp_path):
    with pytest.raises(sureshot.Error, match=f"prior.csv:4: .*{message}"):
        migrated(tmp_path, line(), "", row)


@pytest.mark.parametrize(("content", "message"), [(b"", ":1: .*starts with"), (b"\n\xff", ":2: .*UTF-8")])
def test_a_file_that_is_no_table_is_refused(content, message, tmp_path):
    (tmp_path / "prior.csv").write_bytes(content)
    with pytest.raises(sureshot.Error, match=message):
        read_networks(tmp_path / "prior.csv")
