"""The architectures behind the shipped prior. Only their shapes matter, so their weights are left random.

ResNet-18, MobileNetV2, SqueezeNet, AlexNet, BERT-base and MiniLM are missing on purpose: the predictor is
scored on them.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OPSET = 17
VOCABULARY = 1000  # an embedding's kernel is much the same for any, and a real one takes long to export


def _export(module: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch

    torch.backends.mha.set_fastpath_enabled(False)  # its fused operator has no ONNX form
    with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes that we mean to fix
        torch.onnx.export(
            module.eval().requires_grad_(False), inputs, path, opset_version=OPSET, dynamo=False
        )


@dataclass(frozen=True)
class Vision:
    """From torchvision, for one square image."""

    name: str
    side: int = 224
    options: Mapping[str, Any] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        import torch
        import torchvision

        torch.manual_seed(0)
        module = torchvision.models.get_model(self.name, **self.options)
        _export(module, (torch.zeros(1, 3, self.side, self.side),), path)


@dataclass(frozen=True)
class Language:
    """From transformers, without a head, for one sequence."""

    name: str
    tokens: int
    blocks: int
    options: Mapping[str, Any] = field(default_factory=dict)

    def write(self, path: Path, blocks: int) -> None:
        """Cut to its first `blocks` blocks."""
        import torch
        import transformers

        config = transformers.AutoConfig.for_model(
            self.name, num_hidden_layers=blocks, vocab_size=VOCABULARY, pad_token_id=1, **self.options
        )
        config.use_cache = False
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(config, attn_implementation="eager")

        # The tracer wants tensors in and out, and cannot follow the library's own way to an additive mask.
        module = torch.nn.ModuleList([model])
        module.forward = lambda ids, mask: model(input_ids=ids, attention_mask=mask).last_hidden_state
        ids = torch.zeros(1, self.tokens, dtype=torch.int64)
        is_causal = any(getattr(part, "is_causal", False) for part in model.modules())
        _export(module, (ids, torch.zeros(1, 1, self.tokens if is_causal else 1, self.tokens)), path)


@dataclass(frozen=True)
class Cache:
    """One token's attention over a decoder's cache, which lies as a state keeps it."""

    keys: int
    heads: int
    group: int  # query heads for each of those
    depth: int

    def write(self, path: Path) -> None:
        import onnx

        kept = f"float[1, {self.keys}, {self.heads}, {self.depth}]"
        queries = f"float[1, {self.heads * self.group}, 1, {self.depth}]"
        text = f"""<ir_version: 11, opset_import: ["": 23]>
            step ({queries} q, {kept} kept_k, {kept} kept_v) => ({queries} y) {{
                k = Transpose <perm = [0, 2, 1, 3]> (kept_k)
                v = Transpose <perm = [0, 2, 1, 3]> (kept_v)
                y = Attention (q, k, v)
            }}"""
        onnx.save(onnx.parser.parse_model(text), path)


def _widths(hidden: int, heads: int, inner: int, **others: int) -> dict[str, int]:
    return {"hidden_size": hidden, "num_attention_heads": heads, "intermediate_size": inner, **others}


_UNTRAINED_BACKBONE = {"weights_backbone": None}
_NO_SIDE_HEADS = {"aux_logits": False, "init_weights": False}

ARCHITECTURES: dict[str, Vision | Language | Cache] = {
    "vgg-11": Vision("vgg11_bn", options={"init_weights": False}),
    "vgg-16": Vision("vgg16", options={"init_weights": False}),
    "resnet-34": Vision("resnet34", 288),
    "resnet-50": Vision("resnet50"),
    "resnet-101": Vision("resnet101", 176),
    "wide-resnet-50": Vision("wide_resnet50_2"),
    "resnext-50": Vision("resnext50_32x4d"),
    "regnet-x-800mf": Vision("regnet_x_800mf"),
    "regnet-y-400mf": Vision("regnet_y_400mf"),
    "regnet-y-3.2gf": Vision("regnet_y_3_2gf"),
    "googlenet": Vision("googlenet", options=_NO_SIDE_HEADS),
    "inception-v3": Vision("inception_v3", 299, _NO_SIDE_HEADS),
    "densenet-121": Vision("densenet121"),
    "densenet-161": Vision("densenet161", 192),
    "mnasnet-0.5": Vision("mnasnet0_5", 192),
    "mnasnet-1.0": Vision("mnasnet1_0"),
    "mobilenetv3-small": Vision("mobilenet_v3_small"),
    "mobilenetv3-large": Vision("mobilenet_v3_large"),
    "shufflenetv2-1.0": Vision("shufflenet_v2_x1_0"),
    "efficientnet": Vision("efficientnet_b0"),
    "efficientnet-b3": Vision("efficientnet_b3", 300),
    "efficientnetv2-s": Vision("efficientnet_v2_s", 256),
    "convnext-tiny": Vision("convnext_tiny"),
    "fcn-resnet-50": Vision("fcn_resnet50", 256, _UNTRAINED_BACKBONE),
    "deeplabv3-mobilenetv3": Vision("deeplabv3_mobilenet_v3_large", 320, _UNTRAINED_BACKBONE),
    "lraspp-mobilenetv3": Vision("lraspp_mobilenet_v3_large", 512, _UNTRAINED_BACKBONE),
    "vit-b-16": Vision("vit_b_16"),
    "vit-b-32": Vision("vit_b_32"),
    "bert-tiny": Language("bert", 512, 2, _widths(128, 2, 512)),
    "bert-small": Language("bert", 64, 4, _widths(512, 8, 2048)),
    "bert-large": Language("bert", 384, 24, _widths(1024, 16, 4096)),
    "tinybert": Language("bert", 96, 4, _widths(312, 12, 1200)),
    "ernie": Language("ernie", 256, 12),
    "distilbert": Language("distilbert", 32, 6),
    "electra-small": Language("electra", 128, 12),
    "mobilebert": Language("mobilebert", 192, 24),
    "albert": Language("albert", 160, 12, _widths(768, 12, 3072)),
    "gpt2": Language("gpt2", 64, 12),
    "pythia-70m": Language("gpt_neox", 256, 6, _widths(512, 8, 2048)),
    "smollm-135m": Language("llama", 128, 30, _widths(576, 9, 1536, num_key_value_heads=3)),
    "qwen2-0.5b": Language("qwen2", 48, 24, _widths(896, 14, 4864, num_key_value_heads=2)),
    "whisper-base-cache": Cache(1500, 8, 1, 64),
    "smollm-360m-cache": Cache(512, 5, 3, 64),
    "qwen2-0.5b-cache": Cache(2048, 2, 7, 64),
    "phi-3-mini-cache": Cache(256, 32, 1, 96),
    "llama-3-8b-cache": Cache(1024, 8, 4, 128),
    "gemma-2b-cache": Cache(768, 1, 8, 256),
}
