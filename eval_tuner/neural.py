"""A study: a small neural predictor, with attention as in One-Shot Tuner, made with `sureshot.tuner` alone.

An instance is a scorer, so `sureshot.compile(model, picker=NeuralPredictor(records))` works.
"""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from sureshot import tuner

WIDTH = 32
STEPS = 1500
BATCH = 64


class _Network(nn.Module):
    """Each feature is a token. It gives the logarithm of a time over the analytical estimate."""

    def __init__(self, features: torch.Tensor) -> None:
        super().__init__()
        self.spread, self.mean = torch.std_mean(_compress(features), dim=0, correction=0)
        self.scales, self.places = (nn.Parameter(torch.randn(features.shape[1], WIDTH) / 2) for _ in range(2))
        layer = nn.TransformerEncoderLayer(
            WIDTH, nhead=2, dim_feedforward=2 * WIDTH, dropout=0, batch_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, num_layers=2)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        standard = ((_compress(features) - self.mean) / (self.spread + 1e-3)).clamp(-5, 5)
        return self.head(self.encoder(standard[..., None] * self.scales + self.places).mean(dim=1))[:, 0]


def _compress(features: torch.Tensor) -> torch.Tensor:
    """Most are ratios that span several powers of ten."""
    return torch.asinh(10 * features.nan_to_num())


def _fit(arrays: tuner.Arrays) -> _Network:
    best = np.full(arrays.group.max() + 1, np.inf)
    np.minimum.at(best, arrays.group, arrays.us)
    weights = torch.tensor(np.maximum((best[arrays.group] / arrays.us) ** 2, 0.1)).float()  # as for the trees
    labels = torch.tensor(np.log(arrays.us / arrays.estimate_us)).float()
    features = torch.tensor(arrays.features)

    network = _Network(features)
    steps = min(STEPS, len(labels)) + 10
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=4e-3, total_steps=steps)
    for rows in torch.randint(len(labels), (steps, BATCH)):
        optimizer.zero_grad()
        (weights[rows] * (network(features[rows]) - labels[rows]) ** 2).mean().backward()
        optimizer.step()
        schedule.step()
    network.eval()
    return network


class NeuralPredictor:
    def __init__(self, records: Iterable[tuner.Record]) -> None:
        torch.manual_seed(0)
        self._networks = {sketch: _fit(arrays) for sketch, arrays in tuner.as_arrays(records).items()}

    def __call__(self, kernel: tuner.Kernel, schedules: list[tuner.Schedule]) -> NDArray[np.float64]:
        times = tuner.predict(kernel, schedules, tuner.ESTIMATE)
        if network := self._networks.get(kernel.space.sketch):
            with torch.inference_mode():
                times *= network(torch.tensor(tuner.features(kernel, schedules))).exp().numpy()
        return times

    def pick(self, kernel: tuner.Kernel) -> tuner.Schedule:
        """As a compile does: it scores the estimate's favourites of a sample, and climbs from the best."""
        drawn = kernel.space.sample(1536)
        fresh = [drawn[i] for i in np.argsort(tuner.predict(kernel, drawn, tuner.ESTIMATE))[:384]]
        scores: dict[tuner.Schedule, float] = {}
        for seed in range(6):
            scores.update(zip(fresh, self(kernel, fresh), strict=True))
            best = sorted(scores, key=scores.__getitem__)[:4]
            fresh = list(dict.fromkeys(kernel.space.mutate(best * 16, seed)))
        return best[0]
