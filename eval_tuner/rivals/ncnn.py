"""ncnn in fp32, run as our models are. It is installed on first use."""

import importlib
import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from eval_tuner.checking.inputs import Tensors
from scripting.extras import require


class Ncnn:
    """For a network of one image in and one tensor out. Its converter reads the ONNX file."""

    def __init__(self, path: Path, output: str, threads: int) -> None:
        require("rivals", "ncnn", "pnnx", alone=True)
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
