"""Eager PyTorch, run as our models are."""

from pathlib import Path

import torch
from torch import nn

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.pytorch import as_arguments


class Eager:
    """A module, or one from `torch.save`, that runs as our models do."""

    def __init__(self, module: nn.Module | Path, threads: int) -> None:
        torch.set_num_threads(threads)
        self._module = torch.load(module, weights_only=False) if isinstance(module, Path) else module

    def run(self, inputs: Tensors) -> object:
        with torch.inference_mode():
            return self._module(*as_arguments(inputs))
