"""The networks that Sureshot is measured on. Adding one takes a line in `NETWORKS`."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from eval_tuner.cache import cached_model
from eval_tuner.child import in_child
from eval_tuner.extras import require
from eval_tuner.workload import Workload, WorkloadError

if TYPE_CHECKING:
    from eval_tuner.pytorch import Seeded


@dataclass(frozen=True)
class Architecture:
    """With seeded weights: from torchvision for a 224 x 224 image, or from transformers for 128 tokens."""

    library: Literal["torchvision", "transformers"]
    name: str

    def build(self) -> "Seeded":
        require("torch", "torch", self.library)
        from eval_tuner import pytorch

        return pytorch.classifier(self.name) if self.library == "torchvision" else pytorch.encoder(self.name)

    def write(self, path: Path) -> None:
        network = self.build()
        from eval_tuner.pytorch import write_checked

        write_checked(network, path)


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


NETWORKS: dict[str, Architecture | Trained] = {
    "alexnet": Architecture("torchvision", "alexnet"),
    "bert": Architecture("transformers", "bert"),
    "densenet-121": Architecture("torchvision", "densenet121"),
    "efficientnet": Architecture("torchvision", "efficientnet_b0"),
    "minilm": Trained(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", {"batch_size": 1, "sequence_length": 128}
    ),
    "mobilenetv2": Architecture("torchvision", "mobilenet_v2"),
    "resnet-18": Architecture("torchvision", "resnet18"),
    "resnet-50": Architecture("torchvision", "resnet50"),
    "squeezenet_v1.0": Architecture("torchvision", "squeezenet1_0"),
    "vgg-16": Architecture("torchvision", "vgg16"),
}

GPU_NETWORKS = ("resnet-50", "mobilenetv2", "densenet-121", "bert")
DEFAULT_NETWORKS = (*GPU_NETWORKS, "minilm")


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
