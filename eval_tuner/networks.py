"""The networks that Sureshot is measured on. Adding one takes a line in `NETWORKS`."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from eval_tuner.cache import cached_model
from eval_tuner.child import in_child
from eval_tuner.extras import require
from eval_tuner.workload import Workload, WorkloadError


@dataclass(frozen=True)
class Classifier:
    """A torchvision architecture with seeded weights, for one 224 x 224 image."""

    architecture: str

    def write(self, path: Path) -> None:
        require("torch", "torch", "torchvision")
        from eval_tuner.pytorch import export_classifier

        export_classifier(self.architecture, path)


@dataclass(frozen=True)
class Encoder:
    """A transformers architecture in its default size with seeded weights, for one row of 128 tokens."""

    architecture: str

    def write(self, path: Path) -> None:
        require("torch", "torch", "transformers")
        from eval_tuner.pytorch import export_encoder

        export_encoder(self.architecture, path)


@dataclass(frozen=True)
class Trained:
    """A file from Hugging Face, unedited, and the sizes for its open dimensions."""

    repository: str
    file: str
    dims: Mapping[str, int] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        require("hub", "huggingface_hub")
        from huggingface_hub import hf_hub_download

        shutil.move(hf_hub_download(self.repository, self.file, local_dir=path.parent), path)


NETWORKS: dict[str, Classifier | Encoder | Trained] = {
    "alexnet": Classifier("alexnet"),
    "bert": Encoder("bert"),
    "densenet-121": Classifier("densenet121"),
    "efficientnet": Classifier("efficientnet_b0"),
    "minilm": Trained(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", {"batch_size": 1, "sequence_length": 128}
    ),
    "mobilenetv2": Classifier("mobilenet_v2"),
    "resnet-18": Classifier("resnet18"),
    "resnet-50": Classifier("resnet50"),
    "squeezenet_v1.0": Classifier("squeezenet1_0"),
    "vgg-16": Classifier("vgg16"),
}

DEFAULT_NETWORKS = ("resnet-50", "mobilenetv2", "densenet-121", "bert", "minilm")


def find_workload(name_or_file: str) -> Workload:
    """A network of the table, exported or downloaded on first use, or else the user's own file."""
    if network := NETWORKS.get(name_or_file):
        # In a child, so that PyTorch's threads and memory are gone before anything is timed.
        path = cached_model(name_or_file, lambda partial: in_child(network.write, partial))
        return Workload(name_or_file, path, network.dims if isinstance(network, Trained) else {})
    path = Path(name_or_file)
    if not path.is_file():
        raise WorkloadError(f"{name_or_file} is neither a file nor one of {', '.join(NETWORKS)}")
    return Workload(path.stem, path)
