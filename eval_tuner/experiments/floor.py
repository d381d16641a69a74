"""The least time that a network could take on one core, from its products and its weights."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import sureshot
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.latency import latencies
from sureshot import tuner


@dataclass(frozen=True)
class Core:
    flops_per_second: float
    bytes_per_second: float


def _best_seconds(rows: int, depth: int, columns: int) -> float:
    source = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g (float[{rows}, {depth}] x) => (y) {{ y = MatMul(x, w) }}'
    )
    weights = np.random.default_rng(0).random((depth, columns), np.float32)
    source.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    inputs = {"x": np.ones((rows, depth), np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        sureshot.compile(source).save(path := Path(folder) / "product.sshot")
        model = sureshot.load(path, threads=1)
        return min(latencies([lambda: model.run(inputs)], rounds=3)[0])


def measure_core() -> Core:
    """By a product that stays in the cache, and one whose weights come from memory."""
    return Core(
        2 * 384 * 512 * 384 / _best_seconds(384, 512, 384), 4 * 8192**2 / _best_seconds(1, 8192, 8192)
    )


def floor_seconds(workload: Workload, core: Core, as_written: bool) -> float:
    """Each distinct sum takes the longer of its multiply-adds and of reading its weights once."""
    total = 0.0
    for kernel in tuner.kernels(workload.path, dims=workload.dims, as_written=as_written):
        description = kernel.description
        weights = sum(4 * math.prod(each["shape"]) for each in description["inputs"] if each["constant"])
        if kernel.space.sketch == "contraction" or (kernel.space.sketch == "window" and weights):
            products = kernel.count * 2 * math.prod(description["extents"]) / core.flops_per_second
            total += max(products, weights / core.bytes_per_second)
    return total
