"""ONNX Runtime: the reference for results, and the rival for speed."""

from pathlib import Path

import onnxruntime

from eval_tuner.checking.inputs import Tensors


class Reference:
    """A session with the defaults (every optimisation, spinning threads) that runs as our models do."""

    def __init__(self, model: Path | bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3  # errors only
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._outputs = [output.name for output in self.session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self.session.run(self._outputs, inputs), strict=True))
