"""OpenVINO, run as our models are. It is installed on first use."""

import functools
import importlib
from pathlib import Path
from typing import Any

from eval_tuner.checking.inputs import Tensors
from scripting.extras import require

HINT = "INFERENCE_PRECISION_HINT"

#: Its nearest to each `--precision`. It cannot run a float file in int8, and then gets bf16.
HINTS = {"fp32": "f32", "tf32": "f32", "fp16": "f16", "bf16": "bf16", "int8": "bf16"}


def _core() -> Any:
    require("rivals", "openvino", alone=True)
    return importlib.import_module("openvino").Core()


@functools.cache
def default_precision() -> str:
    """What it computes floats in on this CPU, unless it is told otherwise."""
    name = str(_core().get_property("CPU", HINT).get_type_name())
    return next((ours for ours, theirs in HINTS.items() if theirs == name), name)


class OpenVino:
    """Without a precision, it has its default."""

    def __init__(self, path: Path, inputs: Tensors, threads: int, precision: str | None = "fp32") -> None:
        core = _core()
        model = core.read_model(path)
        model.reshape({name: list(array.shape) for name, array in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # or it would keep this thread, which rivals use too, on one core
        }
        if precision:
            settings[HINT] = HINTS[precision]
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()

    def run(self, inputs: Tensors) -> Tensors:
        results = self._request.infer(inputs, share_inputs=True, share_outputs=True)
        return {port.any_name: array for port, array in results.items()}
