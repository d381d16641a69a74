"""The networks and the specimens as PyTorch's modules, with seeded weights."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.catalog import NETWORKS, Architecture
from eval_tuner.networks.pytorch import Seeded
from tools.gpu_kit.specimens import SPECIMENS, Shape, Specimen

HEAD_DEPTH = 32


def _convolution(channels: int, filters: int, taps: int, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(channels, filters, taps, padding=taps // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters), nn.ReLU())


def _feed_forward(width: int) -> nn.Module:
    """With a bias, ONNX Runtime may make a product a Gemm, which its 4-bit quantiser passes over."""
    up, down = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)
    return nn.Sequential(nn.LayerNorm(width), up, nn.GELU(), down)


class _Branches(nn.Module):
    """As Inception's block: small layers that do not depend on each other."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                nn.Sequential(_convolution(channels, 24, 1), _convolution(24, 32, 3)),
                nn.Sequential(_convolution(channels, channels, 3, channels), _convolution(channels, 16, 1)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), _convolution(channels, 16, 1)),
            ]
        )
        self.mix = nn.Conv2d(64, 10, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.mix(torch.cat([branch(x) for branch in self.branches], 1))


class _Attention(nn.Module):
    """The input's first axis holds the queries, the keys and the values."""

    def __init__(self, is_causal: bool = False) -> None:
        super().__init__()
        self.is_causal = is_causal

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return scaled_dot_product_attention(x[0], x[1], x[2], is_causal=self.is_causal)


class _Decoding(nn.Module):
    """The input's first axis holds the keys and the values. The last of each, and their sum, are the queries
    of a group.
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        key, value = x[0, :, :, -1:], x[1, :, :, -1:]
        return scaled_dot_product_attention(torch.cat([key, value, key + value], 2), x[0], x[1])


class _Encoder(nn.Module):
    """One layer of a transformer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_DEPTH
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in "qkv")
        self.mix = nn.Linear(width, width)
        self.feed_forward = _feed_forward(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, tokens, _ = x.shape
        q, k, v = (
            each(x).view(batch, tokens, self.heads, HEAD_DEPTH).transpose(1, 2) for each in self.projections
        )
        mixed = scaled_dot_product_attention(q, k, v, scale=HEAD_DEPTH**-0.5).transpose(1, 2)
        x = x + self.mix(mixed.reshape(batch, tokens, self.heads * HEAD_DEPTH))
        return x + self.feed_forward(x)


def _module_of(specimen: Specimen) -> nn.Module:
    match specimen.module:
        case "branches":
            return _Branches(specimen.shape[1])
        case "attention" | "causal attention":
            return _Attention(is_causal=specimen.module == "causal attention")
        case "decoding":
            return _Decoding()
        case "encoder":
            return _Encoder(specimen.shape[-1])
        case "feed-forward":
            return _feed_forward(specimen.shape[-1])


def noise(shape: Shape, seed: int) -> Tensors:
    """A specimen's input."""
    return {"input": np.random.default_rng(seed).standard_normal(shape, np.float32)}


def build(name: str) -> Seeded:
    if specimen := SPECIMENS.get(name):
        # Calibration needs several rows, and a batch is the first axis of all modules that have weights.
        def sample(batch: int, seed: int) -> Tensors:
            return noise((batch * specimen.shape[0], *specimen.shape[1:]), seed)

        return Seeded(_module_of(specimen), sample, ["output"])
    network = NETWORKS[name]
    assert isinstance(network, Architecture), f"{name} does not come from PyTorch"
    return network.build()
