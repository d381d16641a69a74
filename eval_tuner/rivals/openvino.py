"""OpenVINO in fp32, run as our models are. It is installed on first use."""

import importlib
from pathlib import Path

from eval_tuner.checking.inputs import Tensors
from scripting.extras import require


class OpenVino:
    def __init__(self, path: Path, inputs: Tensors, threads: int) -> None:
        require("rivals", "openvino", alone=True)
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
