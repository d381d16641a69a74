"""A network's files, and PyTorch's time for it. Each runs in a process of its own."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from eval_tuner.networks.cache import models_directory
from eval_tuner.networks.catalog import NETWORKS, Architecture

WARM_UP_RUNS = 10
SECONDS = 1
READY = "ready"


def folder_of(name: str) -> Path:
    """It holds the model and inputs.npz, and, last of all, expected.npz."""
    return models_directory() / "gpu-kit" / name


def model_of(name: str) -> Path:
    return folder_of(name) / f"{name}.onnx"


def _architecture(name: str) -> Architecture:
    network = NETWORKS[name]
    assert isinstance(network, Architecture), f"{name} does not come from PyTorch"
    return network


def write_files(name: str) -> None:
    folder = folder_of(name)
    if (folder / "expected.npz").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    network = _architecture(name).build()
    inputs = network.sample(1, 0)
    network.write(model_of(name))
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    np.savez(folder / "partial.npz", allow_pickle=False, **network.exact_results(inputs))
    (folder / "partial.npz").rename(folder / "expected.npz")


def time_pytorch(name: str, precision: str, mode: str, device: str) -> None:
    """Prints the median milliseconds from the host's inputs to its outputs, as `sureshot bench` does.

    It waits for a line of input before it times, and for another before it gives up its memory.
    """
    import torch

    from eval_tuner.networks.pytorch import as_arguments

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    dtype = torch.float16 if precision == "fp16" else torch.float32
    network = _architecture(name).build()
    inputs = as_arguments(network.sample(1, 0))
    module = network.module.to(device, dtype)
    if mode == "compiled":
        module = torch.compile(module, mode="reduce-overhead")  # with CUDA graphs

    def milliseconds() -> float:
        start = time.perf_counter()
        results = module(*(x.to(device, dtype if x.is_floating_point() else x.dtype) for x in inputs))
        for result in results if isinstance(results, tuple) else [results]:
            result.float().cpu()
        return 1000 * (time.perf_counter() - start)

    with torch.inference_mode():
        for _ in range(WARM_UP_RUNS if mode == "compiled" else 0):
            milliseconds()
        print(READY, flush=True)
        input()
        for _ in range(WARM_UP_RUNS):
            milliseconds()
        torch.cuda.empty_cache()
        times = [milliseconds()]
        while sum(times) < 1000 * SECONDS:
            times.append(milliseconds())
    print(json.dumps(statistics.median(times)), flush=True)
    input()
    os._exit(0)  # PyTorch takes seconds to shut down


if __name__ == "__main__":
    time_pytorch(*sys.argv[1:]) if sys.argv[2:] else write_files(sys.argv[1])
