"""Exports architectures from torchvision and transformers, with seeded weights that act like trained ones.

As the libraries initialise them, networks give almost the same answer for any input, and their scales and
biases are all ones and zeros, which the exporter merges and a faulty compiler may drop unnoticed.
"""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from eval_tuner.checking.accuracy import TOLERANCE, check_depends_on_input, worst_error
from eval_tuner.checking.inputs import Tensors, seeded_input

OPSET = 17
TOKENS = 128
CALIBRATION_BATCH = 8

#: Makes a network's inputs, given the batch size and a seed.
Sampler = Callable[[int, int], Tensors]


@dataclass(frozen=True)
class Seeded:
    """A network with its weights seeded and calibrated."""

    module: nn.Module
    sample: Sampler
    outputs: list[str]

    def __post_init__(self) -> None:
        self.module.eval().requires_grad_(False)
        _seed(self.module)
        _calibrate(self.module, self.sample(CALIBRATION_BATCH, 100))

    def write(self, path: Path, batch: int = 1) -> None:
        inputs = self.sample(batch, 0)
        with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes that we mean to fix
            torch.onnx.export(
                self.module,
                as_arguments(inputs),
                path,
                input_names=list(inputs),
                output_names=self.outputs,
                opset_version=OPSET,
                dynamo=False,
            )

    def exact_results(self, inputs: Tensors) -> Tensors:
        """In double, since PyTorch's single-precision sums are less accurate than ONNX Runtime's."""
        arguments = (x.double() if x.is_floating_point() else x for x in as_arguments(inputs))
        results = copy.deepcopy(self.module).double()(*arguments)
        arrays = [result.numpy() for result in (results if isinstance(results, tuple) else [results])]
        return dict(zip(self.outputs, arrays, strict=True))


def classifier(architecture: str) -> Seeded:
    import torchvision

    def sample(batch: int, seed: int) -> Tensors:
        return {"input": seeded_input("input", (batch, 3, 224, 224), np.float32, seed)}

    return Seeded(torchvision.models.get_model(architecture), sample, ["output"])


def encoder(architecture: str) -> Seeded:
    import transformers

    def sample(batch: int, seed: int) -> Tensors:
        names = ("input_ids", "attention_mask", "token_type_ids")
        return {name: seeded_input(name, (batch, TOKENS), np.int64, seed) for name in names}

    config = transformers.AutoConfig.for_model(architecture)
    model = transformers.AutoModel.from_config(config, attn_implementation="eager")
    outputs = ["last_hidden_state", *(["pooler_output"] if hasattr(model, "pooler") else [])]
    return Seeded(_Positional(model, outputs), sample, outputs)


class _Positional(nn.Module):
    """An encoder with tensors in and tensors out, as the tracer wants."""

    def __init__(self, encoder: nn.Module, outputs: list[str]) -> None:
        super().__init__()
        self.model, self.outputs = encoder, outputs

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> tuple[torch.Tensor, ...]:
        # The library's own way to this additive mask cannot be traced.
        dtype = self.model.dtype
        additive = (1.0 - mask[:, None, None, :].to(dtype)) * torch.finfo(dtype).min
        result = self.model(input_ids=ids, attention_mask=additive, token_type_ids=types)
        return tuple(result[name] for name in self.outputs)


def write_checked(network: Seeded, path: Path, batch: int) -> None:
    """Exports a network, and makes sure that ONNX Runtime's results on it can serve as the reference."""
    from eval_tuner.checking.reference import Reference  # a GPU machine may lack ONNX Runtime

    network.write(path, batch)
    reference = Reference(path)
    inputs = network.sample(batch, 0)
    answer = reference.run(inputs)
    check_depends_on_input(answer, reference.run(network.sample(batch, 1)))

    error = worst_error(answer, network.exact_results(inputs))
    if error > TOLERANCE / 20:
        raise AssertionError(f"{path.name} is ill-conditioned: ONNX Runtime's own error is {error:.1e}")


def as_arguments(inputs: Tensors) -> tuple[torch.Tensor, ...]:
    return tuple(torch.from_numpy(value) for value in inputs.values())


def _seed(network: nn.Module) -> None:
    torch.manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.Embedding):
            layer.weight.normal_(std=layer.weight[0].numel() ** -0.5)
        elif isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
            layer.weight.uniform_(0.7, 1.3)

        # A normalised random network is chaotic: each ReLU that cuts off half of its input magnifies
        # rounding errors. With a positive shift it cuts off an eighth, and errors stay as small as in a
        # trained network.
        if isinstance(bias := getattr(layer, "bias", None), torch.Tensor):
            shifted = isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
            bias.normal_(mean=1.2 if shifted else 0.0, std=0.2)


def _calibrate(network: nn.Module, batch: Tensors) -> None:
    """Gives every layer a signal of unit scale, in one pass: each is adjusted just before it runs."""

    def adjust(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_var, layer.running_mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        elif isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            # No batch norm follows such a layer, so it takes on that job, or else the part of the signal that
            # all inputs share would drown the rest. Taking out more than half would magnify rounding errors.
            channel = 1 if isinstance(layer, nn.Conv2d) else -1
            y = layer.forward(inputs[0]).movedim(channel, -1).flatten(end_dim=-2) - layer.bias
            shared = 0.5 * y.mean(dim=0)
            scale = (y - shared).std()
            layer.weight.div_(scale)
            layer.bias.sub_(shared / scale)

    hooks = [layer.register_forward_pre_hook(adjust) for layer in network.modules()]
    network(*as_arguments(batch))
    for hook in hooks:
        hook.remove()
