"""The least time that a network could take on one core, from its products and its weights."""

import functools
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

import sureshot
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.latency import latencies
from sureshot import tuner


def _best_seconds(rows: int, depth: int, columns: int, precision: str) -> float:
    is_integer = precision == "int8"
    element, operator = ("uint8", "MatMulInteger") if is_integer else ("float", "MatMul")
    graph = f"g ({element}[{rows}, {depth}] x) => (y) {{ y = {operator}(x, w) }}"
    source = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    weights = 127 * np.random.default_rng(0).random((depth, columns), np.float32)
    source.graph.initializer.append(
        onnx.numpy_helper.from_array(weights.astype(np.int8 if is_integer else np.float32, copy=False), "w")
    )
    inputs = {"x": np.ones((rows, depth), np.uint8 if is_integer else np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        sureshot.compile(source, precision=precision).save(path := Path(folder) / "product.sshot")
        model = sureshot.load(path, threads=1)
        return min(latencies([lambda: model.run(inputs)], rounds=3)[0])


@functools.cache
def flops_per_second(precision: str) -> float:
    """Measured on a product that stays in the cache."""
    return 2 * 384 * 512 * 384 / _best_seconds(384, 512, 384, precision)


@functools.cache
def bytes_per_second() -> float:
    """Measured on a product whose weights come from memory."""
    return 4 * 8192**2 / _best_seconds(1, 8192, 8192, "fp32")


def precision_of_product(description: Mapping[str, Any]) -> str:
    """That of the instructions which a kernel's first sum can use."""
    body = next(stage["body"] for stage in description["stages"] if stage["reduced"])
    if body[-1][1] == "int32":
        return "int8"
    return "bf16" if any(node[1] == "bfloat16" for node in body) else "fp32"


def weight_bytes(description: Mapping[str, Any]) -> int:
    weights = [each for each in description["inputs"] if each["constant"]]
    return sum(
        np.dtype(each["type"].replace("bfloat", "float")).itemsize * math.prod(each["shape"])
        for each in weights
    )


def floor_seconds(workload: Workload, as_written: bool, precision: str) -> float:
    """Each distinct sum takes the longer of its multiply-adds and of reading its weights once."""
    total = 0.0
    for kernel in tuner.kernels(
        workload.path, dims=workload.dims, as_written=as_written, precision=precision
    ):
        description = kernel.description
        weights = weight_bytes(description)
        if kernel.space.sketch == "contraction" or (kernel.space.sketch == "window" and weights):
            rate = flops_per_second(precision_of_product(description))
            products = kernel.count * 2 * math.prod(description["extents"]) / rate
            total += max(products, weights / bytes_per_second())
    return total
