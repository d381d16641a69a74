"""A runtime's memory is measured in full."""

from functools import partial

from eval_tuner.checking.reference import Reference
from eval_tuner.networks.workload import Workload
from eval_tuner.rivals.footprint import peak_growth_bytes
from helpers.scripts import save_model


def test_the_footprint_counts_intermediate_results(tmp_path):
    graph = """m (float[4096, 1] x) => (float[1, 1] y) {
        row = Transpose(x)
        square = Add(x, row)
        y = ReduceMax(square)
    }"""
    workload = Workload("m", save_model(tmp_path / "m.onnx", graph))
    growth = peak_growth_bytes(partial(Reference, workload.path), workload.inputs())
    assert 1 <= growth / (4096 * 4096 * 4) < 3
