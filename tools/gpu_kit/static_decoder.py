"""The decoders in PyTorch, written for `torch.compile`: no shape changes from one token to the next."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import embedding, rms_norm, scaled_dot_product_attention, silu

from eval_tuner.checking.inputs import Tensors
from eval_tuner.synthetic.decoder import EPSILON, Shape, read_weights
from tools.gpu_kit.samples import Sample, tokens_to_feed, with_tokens_checked
from tools.gpu_kit.specimens import Decoder


def _normalize(x: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    return rms_norm(x, gains.shape, gains, EPSILON)


def _rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, dim=-1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)


class _Layer(nn.Module):
    def __init__(self, shape: Shape, capacity: int, weights: Iterator[nn.Parameter]) -> None:
        super().__init__()
        self.head_size, self.heads = shape.head_size, (shape.heads, shape.key_heads, shape.key_heads)
        self.first_gains, self.project, self.mix = next(weights), next(weights), next(weights)
        self.second_gains, self.gate, self.up, self.down = (next(weights) for _ in range(4))
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(1, shape.key_heads, capacity, shape.head_size))

    def forward(
        self, x: torch.Tensor, positions: torch.Tensor, mask: torch.Tensor, *turn: torch.Tensor
    ) -> torch.Tensor:
        heads = (_normalize(x, self.first_gains) @ self.project).unflatten(-1, (-1, self.head_size))
        q, k, v = heads.transpose(1, 2).split(self.heads, dim=1)
        self.keys[:, :, positions], self.values[:, :, positions] = _rotate(k, *turn), v
        mixed = scaled_dot_product_attention(_rotate(q, *turn), self.keys, self.values, mask, enable_gqa=True)
        x = x + mixed.transpose(1, 2).flatten(2) @ self.mix
        normal = _normalize(x, self.second_gains)
        return x + (silu(normal @ self.gate) * (normal @ self.up)) @ self.down


class StaticDecoder(nn.Module):
    """With the weights of the specimen's file. It gives the last token's logits."""

    def __init__(self, specimen: Decoder, model: Path) -> None:
        super().__init__()
        weights = (nn.Parameter(torch.tensor(each), requires_grad=False) for each in read_weights(model))
        self.capacity = specimen.prompt + specimen.tokens
        self.cos, self.sin, self.table = next(weights), next(weights), next(weights)
        layers = (_Layer(specimen.shape, self.capacity, weights) for _ in range(specimen.shape.layers))
        self.layers = nn.ModuleList(layers)
        self.gains, self.head = weights

    def forward(self, ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        mask = torch.arange(self.capacity, device=ids.device) <= positions[:, None]
        x, cos, sin = embedding(ids, self.table), self.cos[positions], self.sin[positions]
        for layer in self.layers:
            x = layer(x, positions, mask, cos, sin)
        logits = _normalize(x[0, -1:], self.gains) @ self.head
        return logits[0].to(torch.promote_types(logits.dtype, torch.float32))


def greedy_samples(specimen: Decoder, model: Path) -> list[Sample]:
    """In float64."""
    module, samples = StaticDecoder(specimen, model).double(), []
    for seed in range(2):
        ids = np.random.default_rng(seed).integers(specimen.shape.vocabulary, size=(1, specimen.prompt))
        rows = [module(torch.from_numpy(ids), torch.arange(specimen.prompt))]
        for position in range(specimen.prompt, module.capacity):
            rows.append(module(rows[-1].argmax().view(1, 1), torch.tensor([position])))
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        samples.append(Sample(inputs, {"logits": torch.stack(rows).numpy()}))
    return samples


class Decoding:
    """As c_api.Decoding. Without the copies it waits for the GPU only after the last token."""

    def __init__(
        self,
        eager: nn.Module,
        step: Callable[..., torch.Tensor],
        arguments: Sequence[torch.Tensor],
        sample: Sample,
        on_gpu: bool,
    ) -> None:
        self._step, (self._token, self._position), self._sample = step, arguments, sample
        device = self._token.device
        prompt = torch.from_numpy(sample.inputs["input_ids"]).to(device)
        self._length = prompt.shape[1]
        self._first_row = eager(prompt, torch.arange(self._length, device=device)).cpu().numpy()
        place = device if on_gpu else "cpu"
        self._tokens = torch.from_numpy(tokens_to_feed(sample)).to(place).unbind()
        self._rows = [torch.full(self._first_row.shape, torch.nan, device=place) for _ in self._tokens]
        self._synchronize = torch.get_device_module(device).synchronize

    def run(self) -> None:
        for position, (token, row) in enumerate(zip(self._tokens, self._rows, strict=True), self._length):
            self._token.copy_(token, non_blocking=True)
            self._position.fill_(position)
            row.copy_(self._step(self._token, self._position))
        self._synchronize()

    def take_results(self) -> Tensors:
        rows = [row.cpu().numpy().copy() for row in self._rows]
        for row in self._rows:
            row.fill_(torch.nan)
        return with_tokens_checked(self._sample, [self._first_row, *rows])
