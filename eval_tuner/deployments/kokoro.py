"""Kokoro, whose audio cannot be compared sample by sample.

Its vocoder reads the phases of an STFT, and those turn on the sign of a zero. So of the published file only
the audio's spectrum is compared. The close comparison is of a probed copy. That gives the tensors before the
STFT as outputs, and its vocoder reads ONNX Runtime's STFT from an input, which makes its audio comparable.
"""

import math
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.deployments.feeds import Cases

PROBES = {
    "durations": "/encoder/Div_output_0",  # before they are rounded
    "pitch": "/decoder/decoder/Unsqueeze_output_0",
    "features": "/decoder/decoder/generator/ups.0/ConvTranspose_output_0",  # all else that the vocoder reads
}
WINDOW = 1024

# Each limit leaves room above how far ONNX Runtime is from itself when the biases move by 2e-7. The
# STFT's input is the sine of a phase that reaches thousands, so it moves by 1e-3. With exact zeros in the
# STFT where ONNX Runtime's has rounding errors, the audio is a fifth quieter and its spectrum moves by 0.34.
FLOAT_LIMITS = {"stft": 1e-2, "spectrum": 0.5}
# Each value that is quantised the other way upsets more, until the probes have moved by 0.03 and the probed
# audio by 0.13. The sine's phase is lost altogether.
QUANTIZED_LIMITS = dict.fromkeys(PROBES, 0.08) | {"stft": math.inf, "waveform": 0.3, "spectrum": 0.6}


def _stft_of(model: onnx.ModelProto) -> onnx.NodeProto:
    stft: onnx.NodeProto = next(node for node in model.graph.node if node.op_type == "STFT")
    return stft


def _add_output(model: onnx.ModelProto, name: str, tensor: str) -> None:
    model.graph.node.append(helper.make_node("Identity", [tensor], [name]))
    model.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))


def write_probed(source: Path, path: Path) -> None:
    model = onnx.load(source)
    stft = _stft_of(model)
    given = helper.make_tensor_value_info("given_stft", onnx.TensorProto.FLOAT, [1, "frames", 11, 2])
    model.graph.input.append(given)
    for node in model.graph.node:
        node.input[:] = [given.name if name == stft.output[0] else name for name in node.input]
    for name, tensor in (PROBES | {"stft": stft.output[0]}).items():
        _add_output(model, name, tensor)
    onnx.save(model, path)


def probed_cases(source: Path, cases: Cases) -> Cases:
    model = onnx.load(source)
    _add_output(model, "stft", _stft_of(model).output[0])
    reference = Reference(model.SerializeToString())
    return {label: inputs | {"given_stft": reference.run(inputs)["stft"]} for label, inputs in cases.items()}


def average_voice(source: Path) -> NDArray[np.float32]:
    """A style that the float model speaks well in. With a random one, its audio is a hundred times too loud.

    Training moves a layer's weights by the bias's step times the layer's input. So in the layers that read
    the style, the bias times the weights points along the mean of the styles that they were trained on.
    """
    graph = onnx.load(source).graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    halves = []
    for half in ("/decoder/Slice_output_0", "/encoder/Slice_output_0"):
        layers = [node.input[1:] for node in graph.node if node.op_type == "Gemm" and node.input[0] == half]
        pairs = [[numpy_helper.to_array(weights[name]).astype(float) for name in layer] for layer in layers]
        direction = sum(bias @ matrix for matrix, bias in pairs)
        halves.append(direction / np.linalg.norm(direction))
    return np.concatenate(halves, dtype=np.float32)[None]


def spectrum(results: Tensors) -> Tensors:
    """The magnitudes in each 43 ms of the audio."""
    frames = np.lib.stride_tricks.sliding_window_view(results["waveform"][0], WINDOW)[:: WINDOW // 4]
    return {"spectrum": np.abs(np.fft.rfft(frames * np.hanning(WINDOW)))}
