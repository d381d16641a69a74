"""Writes the folder of a network or a specimen. It is a program, so that commands need not import PyTorch."""

import sys
import warnings
from pathlib import Path

import onnx
import torch

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.catalog import CALIBRATION_SEEDS
from eval_tuner.networks.pytorch import OPSET, Seeded, as_arguments
from eval_tuner.synthetic import decoder
from tools.gpu_kit.modules import build, noise
from tools.gpu_kit.samples import Sample, model_in, write_samples
from tools.gpu_kit.specimens import DECODERS, SPECIMENS, Specimen
from tools.gpu_kit.static_decoder import greedy_samples

QUANTIZED_OPERATORS = {"DequantizeLinear", "MatMulInteger", "MatMulNBits"}


def _write_with_ranges(network: Seeded, specimen: Specimen, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # that the tracer is the older exporter
        torch.onnx.export(
            network.module,
            as_arguments(network.sample(1, 0)),
            path,
            input_names=["input"],
            output_names=network.outputs,
            dynamic_axes={"input": {axis: f"axis{axis}" for axis in specimen.ranges}},
            opset_version=OPSET,
            dynamo=False,
        )


def _quantized_results(model: Path, inputs: Tensors) -> Tensors:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # or its sums saturate on some CPUs
    (result,) = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]).run(None, inputs)
    return {"output": result}


def write_folder(folder: Path) -> None:
    """Its name says of what. Results are PyTorch's in float64, or ONNX Runtime's for a quantised model."""
    folder.mkdir(parents=True, exist_ok=True)
    if decoding := DECODERS.get(folder.name):
        decoder.write(decoding.shape, model_in(folder))
        return write_samples(folder, greedy_samples(decoding, model_in(folder)))
    network, model, specimen = build(folder.name), model_in(folder), SPECIMENS.get(folder.name)
    inputs = [network.sample(1, seed) for seed in range(2)]
    if specimen and specimen.quantizer:
        network.write(original := folder / "original.onnx")
        specimen.quantizer.write(original, model, (network.sample(1, seed) for seed in CALIBRATION_SEEDS))
        operators = {node.op_type for node in onnx.load(model).graph.node}
        assert operators & QUANTIZED_OPERATORS, "the quantiser has left the weights alone"
        return write_samples(folder, [Sample(each, _quantized_results(model, each)) for each in inputs])
    if specimen and specimen.ranges:
        _write_with_ranges(network, specimen, model)
        inputs += [noise(shape, seed) for seed, shape in enumerate(specimen.other_shapes, len(inputs))]
    else:
        network.write(model)
    write_samples(folder, [Sample(each, network.exact_results(each)) for each in inputs])


if __name__ == "__main__":
    write_folder(Path(sys.argv[1]))
