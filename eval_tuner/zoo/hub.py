"""Trained models from Hugging Face, through either of PyTorch's exporters."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from torch import nn
from transformers import masking_utils

from eval_tuner.checking.inputs import Tensors, seeded_input
from eval_tuner.networks.pytorch import OPSET, TOKENS, as_arguments


class _Exportable(nn.Module):
    """A model with tensors in and tensors out."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: list[str], **settings: bool) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs, self.settings = model, inputs, outputs, settings

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)), **self.settings)
        return (result,) if isinstance(result, torch.Tensor) else tuple(result[name] for name in self.outputs)


def _traceable_mask(
    make: Callable[..., torch.Tensor | None], *, q_length: int | torch.Tensor, **others: object
) -> torch.Tensor | None:
    """Under the tracer a length is a tensor, which the library would take for a list of positions."""
    return make(q_length=int(q_length), **others)


Example = tuple[_Exportable, Tensors]


def _image(name: str, height: int, width: int) -> Tensors:
    return {name: seeded_input(name, (1, 3, height, width), np.float32, 0)}


def _text() -> Tensors:
    return {name: seeded_input(name, (1, TOKENS), np.int64, 0) for name in ("input_ids", "attention_mask")}


def _example(model: nn.Module, inputs: Tensors, *outputs: str, **settings: bool) -> Example:
    return _Exportable(model, list(inputs), list(outputs), **settings).eval(), inputs


def _whisper() -> Example:
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    features = seeded_input("input_features", (1, 80, 3000), np.float32, 0) / 2
    return _example(encoder, {"input_features": features}, "last_hidden_state")


EXAMPLES: dict[str, Callable[[], Example]] = {
    "timm-resnet-50": lambda: _example(
        timm.create_model("resnet50.a1_in1k", pretrained=True), _image("x", 224, 224), "logits"
    ),
    "vit-base": lambda: _example(
        transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"),
        _image("pixel_values", 224, 224),
        "logits",
    ),
    "distilbert": lambda: _example(
        transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased"),
        _text(),
        "last_hidden_state",
    ),
    "gpt-2": lambda: _example(
        transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2"),
        _text(),
        "logits",
        use_cache=False,
    ),
    "smollm2-135m": lambda: _example(
        transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M", dtype=torch.float32),
        _text(),
        "logits",
        use_cache=False,
    ),
    "t5-small-encoder": lambda: _example(
        transformers.T5EncoderModel.from_pretrained("google-t5/t5-small"), _text(), "last_hidden_state"
    ),
    "whisper-tiny-encoder": _whisper,
    "detr": lambda: _example(
        transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        _image("pixel_values", 480, 640),
        "logits",
        "pred_boxes",
    ),
}


def write(name: str, dynamo: bool, path: Path) -> Tensors:
    """Exports a model, and returns inputs for it."""
    module, inputs = EXAMPLES[name]()
    for implementation in () if dynamo else ("sdpa", "eager"):
        make = masking_utils.ALL_MASK_ATTENTION_FUNCTIONS[implementation]
        transformers.AttentionMaskInterface.register(implementation, functools.partial(_traceable_mask, make))
    with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes that we mean to fix
        torch.onnx.export(
            module.requires_grad_(False),
            as_arguments(inputs),
            path,
            input_names=module.inputs,
            output_names=module.outputs,
            opset_version=None if dynamo else OPSET,
            dynamo=dynamo,
            verbose=False,
        )
    return inputs
