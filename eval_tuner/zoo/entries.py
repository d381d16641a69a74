"""The models by name. Each is made on first use, in a folder of the cache, together with its inputs."""

import functools
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.cache import models_directory
from scripting.child import in_child
from scripting.extras import require

TRAINED = (
    "timm-resnet-50",
    "vit-base",
    "distilbert",
    "gpt-2",
    "t5-small-encoder",
    "whisper-tiny-encoder",
    "detr",
)
EXPORTERS = ("torchscript", "dynamo")

#: The smallest of each family.
TORCHVISION = (
    *("alexnet", "convnext_tiny", "densenet121", "efficientnet_b0", "efficientnet_v2_s", "googlenet"),
    *("inception_v3", "maxvit_t", "mnasnet0_5", "mobilenet_v2", "mobilenet_v3_small", "regnet_y_400mf"),
    *("resnet18", "resnext50_32x4d", "shufflenet_v2_x0_5", "squeezenet1_1", "swin_t", "swin_v2_t", "vgg11"),
    *("vit_b_16", "wide_resnet50_2"),
    *("deeplabv3_mobilenet_v3_large", "fcn_resnet50", "lraspp_mobilenet_v3_large"),
)
TRANSFORMERS = (*TRAINED[1:], "maxvit", "swin", "vit")
KERAS = ("ResNet50", "MobileNetV2", "InceptionV3", "EfficientNetB0")


def _from_hub(name: str, exporter: str, path: Path) -> Tensors:
    require("torch", "torch", "transformers")
    require("exporters", "timm", "onnxscript")
    from eval_tuner.zoo import hub

    return hub.write(name, exporter == "dynamo", path)


def _from_torchvision(name: str, path: Path) -> Tensors:
    require("torch", "torch", "torchvision")
    from eval_tuner.zoo import vision

    return vision.write(name, path)


def _from_tensorflow(name: str, path: Path) -> Tensors:
    require("tensorflow", "tensorflow")
    from eval_tuner.zoo import frozen

    return frozen.write_lstm(path) if name == "lstm" else frozen.write_application(name, path)


@dataclass(frozen=True)
class Entry:
    name: str
    group: str
    write: Callable[[Path], Tensors]

    @property
    def is_frozen(self) -> bool:
        return self.group == "tensorflow"

    @property
    def kind(self) -> str:
        if self.is_frozen:
            return "frozen"
        return "transformers" if self.name.startswith(TRANSFORMERS) else "convolutional"

    def fetch(self) -> tuple[Path, Tensors]:
        """The model's file and its inputs. The folder appears whole or not at all."""
        folder = models_directory() / "zoo" / self.name
        file = "model.pb" if self.is_frozen else "model.onnx"
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr)
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
                (partial := Path(scratch) / self.name).mkdir()
                np.savez(partial / "inputs.npz", allow_pickle=False, **in_child(self.write, partial / file))
                partial.rename(folder)
        return folder / file, dict(np.load(folder / "inputs.npz"))


def hub_entry(name: str, exporter: str) -> Entry:
    return Entry(f"{name}-{exporter}", "hub", functools.partial(_from_hub, name, exporter))


ENTRIES = (
    *(hub_entry(name, exporter) for name in TRAINED for exporter in EXPORTERS),
    *(Entry(name, "torchvision", functools.partial(_from_torchvision, name)) for name in TORCHVISION),
    *(Entry(name, "tensorflow", functools.partial(_from_tensorflow, name)) for name in (*KERAS, "lstm")),
)
