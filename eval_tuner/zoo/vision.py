"""torchvision's classifiers and segmentation networks, with seeded weights."""

from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

from eval_tuner.checking.accuracy import check_depends_on_input
from eval_tuner.checking.inputs import Tensors, seeded_input
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.pytorch import Seeded


class Segmenter(nn.Module):
    """Gives a tensor in place of a dictionary."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = torchvision.models.get_model(name, weights_backbone=None)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.model(image)["out"]


def write(name: str, path: Path) -> Tensors:
    """Exports a network, and returns inputs for it."""
    side = 299 if name == "inception_v3" else 224

    def sample(batch: int, seed: int) -> Tensors:
        return {"input": seeded_input("input", (batch, 3, side, side), np.float32, seed)}

    torch.backends.mha.set_fastpath_enabled(False)  # it cannot be exported
    segments = name in torchvision.models.list_models(torchvision.models.segmentation)
    settings = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    module = Segmenter(name) if segments else torchvision.models.get_model(name, **settings)
    Seeded(module, sample, ["output"]).write(path)
    reference = Reference(path)
    check_depends_on_input(reference.run(sample(1, 0)), reference.run(sample(1, 1)), least=0.05)
    return sample(1, 0)
