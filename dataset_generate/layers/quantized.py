"""The files behind the shipped prior of quantised layers. Their architectures are among the float prior's."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from dataset_generate.layers.architectures import ARCHITECTURES, VOCABULARY, Language
from scripting.quantizers import TRANSFORMER_QDQ, Blocks, Dynamic, Quantizer, Static

CALIBRATION_RUNS = 2  # the scales do not change a kernel's time


@dataclass(frozen=True)
class Quantized:
    architecture: str
    quantizer: Quantizer
    tokens: int | None = None  # in place of a language model's own

    def write(self, path: Path) -> None:
        """Of a language model, one block: the others would differ from it only in their scales."""
        architecture = ARCHITECTURES[self.architecture]
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder) / "float.onnx"
            if isinstance(architecture, Language):
                replace(architecture, tokens=self.tokens or architecture.tokens).write(source, blocks=1)
            else:
                architecture.write(source)
            self.quantizer.write(source, path, _samples(source))


def _samples(model: Path) -> Iterator[dict[str, NDArray[Any]]]:
    rng = np.random.default_rng(0)

    def draw(tensor: onnx.TypeProto.Tensor) -> NDArray[Any]:
        shape = [dim.dim_value for dim in tensor.shape.dim]
        is_float = tensor.elem_type == onnx.TensorProto.FLOAT
        return rng.standard_normal(shape, np.float32) if is_float else rng.integers(VOCABULARY, size=shape)

    inputs = onnx.load(model).graph.input
    for _ in range(CALIBRATION_RUNS):
        yield {value.name: draw(value.type.tensor_type) for value in inputs}


QUANTIZED = {
    "resnet-34-qdq": Quantized("resnet-34", Static()),
    "resnet-101-qdq": Quantized("resnet-101", Static(signed_activations=False)),
    "googlenet-unsigned": Quantized(
        "googlenet", Static(per_channel=False, signed_activations=False, signed_weights=False)
    ),
    "mnasnet-1.0-qoperator": Quantized("mnasnet-1.0", Static(qoperator=True, signed_activations=False)),
    "mobilenetv3-large-qdq": Quantized("mobilenetv3-large", Static()),
    "bert-small-qdq": Quantized("bert-small", TRANSFORMER_QDQ),
    "electra-small-dynamic": Quantized("electra-small", Dynamic()),
    "ernie-dynamic": Quantized("ernie", Dynamic()),
    "smollm-135m-4bit-int8": Quantized("smollm-135m", Blocks(accuracy_level=4)),
    "qwen2-0.5b-4bit": Quantized("qwen2-0.5b", Blocks()),
    "qwen2-0.5b-4bit-int8-one-token": Quantized("qwen2-0.5b", Blocks(accuracy_level=4), tokens=1),
}
