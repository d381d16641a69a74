"""torchvision's detectors, with seeded weights that find boxes in a picture and none in a blank one."""

from pathlib import Path

import torch
import torchvision
from torch import nn

from eval_tuner.checking.inputs import Tensors
from eval_tuner.deployments import feeds
from eval_tuner.networks.pytorch import OPSET, Seeded

OUTPUTS = ["boxes", "scores", "labels"]
CLASSES = 91
#: As many as a trained detector finds in a busy photograph.
BOXES = 40


class _Detector(nn.Module):
    """Gives the first picture's tensors, in place of a list of dictionaries."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *pictures: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.model(list(pictures))[0]
        return tuple(found[name] for name in OUTPUTS)


def _pictures(count: int, seed: int) -> Tensors:
    """Of every contrast, so that a blank one is not out of the ordinary."""
    pictures = feeds.pictures(count, 240, 320, seed) - 0.5
    return {str(index): 0.5 + picture * (1 - index / count) for index, picture in enumerate(pictures)}


def _scale(layer: nn.Module, factor: float) -> None:
    layer.weight.mul_(factor)
    layer.bias.sub_(layer.bias.mean()).mul_(factor)


def _ignore(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """A hook that makes a layer blind to the main directions of this input."""
    features = inputs[0].movedim(1, -1).flatten(end_dim=-2)
    directions = torch.linalg.svd(features, full_matrices=False).Vh[:16]
    weights = layer.weight.flatten(1)
    weights -= weights @ directions.T @ directions


def _heads(model: nn.Module) -> tuple[list[nn.Module], list[nn.Module]]:
    """The last layers: those that score classes, and those that move boxes."""
    if hasattr(model, "roi_heads"):
        predictor = model.roi_heads.box_predictor
        return [predictor.cls_score], [predictor.bbox_pred, model.rpn.head.bbox_pred]
    scoring, moving = model.head.classification_head, model.head.regression_head
    return [block[-1] for block in scoring.module_list], [block[-1] for block in moving.module_list]


def write(name: str, path: Path) -> None:
    model = torchvision.models.get_model(name, weights_backbone=None, num_classes=CLASSES)
    detector = _Detector(model)
    Seeded(detector, _pictures, OUTPUTS)
    scoring, moving = _heads(model)
    for layer in moving:
        _scale(layer, 0.2)  # a box stays near its anchor
    for layer in scoring:
        _scale(layer, 3)

    picture = torch.from_numpy(feeds.pictures(1, 240, 320, 0)[0])
    blank = torch.full_like(picture, 0.5)
    hooks = [layer.register_forward_pre_hook(_ignore) for layer in scoring]
    detector(blank)
    for hook in hooks:
        hook.remove()

    # Class 0 is the background. It wins more and more often, until few enough boxes are left.
    while len(detector(picture)[0]) > BOXES or len(detector(blank)[0]) > 0:
        for layer in scoring:
            layer.bias[::CLASSES] += 0.5
    if len(detector(picture)[0]) == 0:
        raise AssertionError(f"{name} finds no more in a picture than in a blank one")

    torch.onnx.export(
        detector,
        (picture,),
        path,
        input_names=["image"],
        output_names=OUTPUTS,
        dynamic_axes={"image": {1: "height", 2: "width"}} | {output: {0: "boxes"} for output in OUTPUTS},
        opset_version=OPSET,
        dynamo=False,
    )
