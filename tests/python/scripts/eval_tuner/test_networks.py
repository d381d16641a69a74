"""Finding, keeping and feeding networks."""

import numpy as np
import onnx
import onnx.parser
import pytest

import sureshot
from eval_tuner.networks.cache import cached_model, models_directory
from eval_tuner.networks.catalog import find_workload
from eval_tuner.networks.workload import Workload
from helpers.scripts import save_model
from helpers.small_models import convolutions, seeded


def test_a_cached_file_appears_whole_and_is_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fail_midway(path):
        path.write_text("half")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        cached_model("net", fail_midway)
    assert list(models_directory().iterdir()) == []

    path = cached_model("net", lambda path: path.write_text("whole"))
    assert cached_model("net", fail_midway) == path == tmp_path / "sureshot/models/net.onnx"
    assert path.read_text() == "whole"


def test_an_unknown_network_gets_the_list():
    with pytest.raises(sureshot.Error, match=r"resnet50 is neither a file nor one of .*resnet-50"):
        find_workload("resnet50")


def test_open_dimensions_come_from_the_options(tmp_path):
    path = save_model(tmp_path / "m.onnx", "m (float[seq, 3] x) => (float[seq, 3] y) { y = Relu(x) }")
    with pytest.raises(sureshot.Error, match="add --dim seq=N"):
        Workload("m", path).inputs()

    by_dim, by_shape = Workload("m", path, dims={"seq": 5}), Workload("m", path, shapes={"x": (5, 3)})
    assert by_dim.inputs()["x"].shape == by_shape.inputs()["x"].shape == (5, 3)
    assert by_dim.compile_options() + by_shape.compile_options() == ["--dim=seq=5", "--shape=x=5x3"]


def test_a_network_in_nhwc_gives_the_same_results(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached_model("alexnet", lambda path: onnx.save(convolutions(), path))
    first, last = (
        sureshot.compile(find_workload("alexnet", layout=layout).path) for layout in ("NCHW", "NHWC")
    )
    x = seeded(1, 8, 30, 30)
    np.testing.assert_allclose(
        last.run({"image": x.transpose(0, 2, 3, 1)})["y"], first.run({"x": x})["y"], atol=1e-5
    )
