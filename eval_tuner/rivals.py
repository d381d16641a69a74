"""OpenVINO and ncnn in fp32, run as our models are. Each is installed on first use."""

import importlib
import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from eval_tuner.extras import require
from eval_tuner.inputs import Tensors


def _install() -> None:
    require("rivals", "openvino", "ncnn", "pnnx", alone=True)


class OpenVino:
    def __init__(self, path: Path, inputs: Tensors, threads: int) -> None:
        _install()
        core = importlib.import_module("openvino").Core()
        model = core.read_model(path)
        model.reshape({name: list(array.shape) for name, array in inputs.items()})
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
        }
        # Pinned, it would keep this thread, which its rivals use too, on one core.
        self._request = core.compile_model(
            model, "CPU", settings | {"ENABLE_CPU_PINNING": False}
        ).create_infer_request()

    def run(self, inputs: Tensors) -> Tensors:
        results = self._request.infer(inputs, share_inputs=True, share_outputs=True)
        return {port.any_name: array for port, array in results.items()}


class Ncnn:
    """For a network of one image in and one tensor out. Its converter reads the ONNX file."""

    def __init__(self, path: Path, output: str, threads: int) -> None:
        _install()
        self._ncnn, self._output = importlib.import_module("ncnn"), output
        self._net = self._ncnn.Net()
        options = self._net.opt
        options.num_threads = threads
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_storage = options.use_vulkan_compute = False
        converter = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("model.onnx").symlink_to(path)
            subprocess.run(
                [str(converter), "model.onnx", "fp16=0"], cwd=folder, check=True, capture_output=True
            )
            self._net.load_param(str(folder / "model.ncnn.param"))
            self._net.load_model(str(folder / "model.ncnn.bin"))

    def run(self, inputs: Tensors) -> Tensors:
        (images,) = inputs.values()
        with self._net.create_extractor() as extractor:
            extractor.input("in0", self._ncnn.Mat(images[0]))
            return {self._output: np.array(extractor.extract("out0")[1])[None]}
