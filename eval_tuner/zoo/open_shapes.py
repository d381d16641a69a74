"""Exports with open dimensions, and one whose data decides its results' size. The weights are seeded."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

from eval_tuner.checking.inputs import Tensors, seeded_input
from eval_tuner.networks import pytorch
from eval_tuner.zoo.vision import Segmenter

#: The library's default ELECTRA is the small one.
ENCODERS = {"bert": "bert", "electra-small": "electra"}
CLASSES = 80
SIDE = 320


def _trace(
    module: nn.Module, inputs: Tensors, outputs: list[str], axes: Mapping[int, str], path: Path
) -> None:
    with warnings.catch_warnings(action="ignore"):  # the tracer's
        torch.onnx.export(
            module,
            pytorch.as_arguments(inputs),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dict.fromkeys(inputs, axes),
            opset_version=pytorch.OPSET,
            dynamo=False,
        )


def _images(batch: int, seed: int) -> Tensors:
    return {"input": seeded_input("input", (batch, 3, 224, 224), np.float32, seed)}


def write(name: str, path: Path) -> None:
    if name == "detector":
        torch.manual_seed(0)
        image = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
        inputs: Tensors = {"image": image, "least_score": np.array(0.25, np.float32)}
        return _trace(Detector(torch.from_numpy(image)), inputs, ["boxes", "scores", "classes"], {}, path)
    if name in ENCODERS:
        network, axes = pytorch.encoder(ENCODERS[name]), {0: "batch", 1: "seq"}
    elif name == "resnet-50":
        network, axes = pytorch.classifier("resnet50"), {0: "batch"}
    else:
        network, axes = pytorch.Seeded(Segmenter(name), _images, ["output"]), {2: "height", 3: "width"}
    return _trace(network.module, network.sample(2 if 0 in axes else 1, 0), network.outputs, axes, path)


def _layer(channels: int, filters: int, side: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(channels, filters, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters, momentum=1), nn.SiLU())


class Detector(nn.Module):
    """In YOLO's manner: from an image of bytes, through heads at two scales, to the boxes that are left."""

    def __init__(self, example: torch.Tensor) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _layer(3, 16, 3, 2), _layer(16, 32, 3, 2), _layer(32, 32), _layer(32, 64, 3, 2), _layer(64, 64)
        )
        self.coarse = nn.Sequential(_layer(64, 128, 3, 2), _layer(128, 128), nn.MaxPool2d(5, 1, 2))
        self.neck = _layer(192, 64, 1)
        self.heads = nn.ModuleList(nn.Conv2d(channels, 5 + CLASSES, 1) for channels in (64, 128))
        self.requires_grad_(False).predict(example)  # sets the norms' statistics
        self.eval()

    def predict(self, image: torch.Tensor) -> torch.Tensor:
        """A row for each cell: a box's corners, its objectness, and a score for each class."""
        fine = self.fine(image.permute(2, 0, 1)[None].float() / 255)
        coarse = self.coarse(fine)
        fine = self.neck(torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2)], 1))
        rows = []
        for head, features, stride in zip(self.heads, (fine, coarse), (8, 16), strict=True):
            cells = head(features)[0].flatten(1).T.sigmoid()
            steps = torch.arange(SIDE // stride)
            centres = (torch.cartesian_prod(steps, steps).flip(1) + cells[:, :2] * 2 - 0.5) * stride
            reach = (cells[:, 2:4] * 2) ** 2 * stride * 2
            rows.append(torch.cat([centres - reach, centres + reach, cells[:, 4:]], 1))
        return torch.cat(rows)

    def forward(self, image: torch.Tensor, least_score: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rows = self.predict(image)
        scores, classes = (rows[:, 5:] * rows[:, 4:5]).max(1)
        is_likely = scores > least_score
        boxes, scores, classes = rows[:, :4][is_likely], scores[is_likely], classes[is_likely]
        kept = torchvision.ops.nms(boxes + classes[:, None] * 4 * SIDE, scores, 0.45)[:300]
        return boxes[kept], scores[kept], classes[kept]
