"""The networks that Sureshot is measured on. Adding one takes a line in `NETWORKS`."""

import functools
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import onnx

import sureshot
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.workload import Workload
from scripting.child import in_child
from scripting.extras import require
from scripting.quantizers import TRANSFORMER_QDQ, Blocks, Dynamic, Quantizer, Static
from scripting.splits import HELD_OUT, HELD_OUT_FAMILIES

if TYPE_CHECKING:
    from eval_tuner.networks.pytorch import Seeded

#: Of the inputs that a static quantiser calibrates on. Errors are measured on others.
CALIBRATION_SEEDS = range(100, 108)


@dataclass(frozen=True)
class Architecture:
    """With seeded weights: from torchvision for a 224 x 224 image, or from transformers for 128 tokens."""

    library: Literal["torchvision", "transformers"]
    name: str

    def build(self) -> "Seeded":
        require("torch", "torch", self.library)
        from eval_tuner.networks import pytorch

        return pytorch.classifier(self.name) if self.library == "torchvision" else pytorch.encoder(self.name)

    def write(self, path: Path, batch: int = 1) -> None:
        network = self.build()
        from eval_tuner.networks.pytorch import write_checked

        write_checked(network, path, batch)


def _write_of_family(name: str, path: Path) -> None:
    require("torch", "torch", "torchvision", "transformers")
    from scripting import families

    families.write(name, path)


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


@dataclass(frozen=True)
class Quantized:
    """A float network of the table, as a quantiser or its publisher has quantised it."""

    original: str
    source: Quantizer | Trained

    def write(self, path: Path, original: Workload) -> None:
        if isinstance(self.source, Trained):
            self.source.write(path)
        else:
            self.source.write(original.path, path, map(original.inputs, CALIBRATION_SEEDS))


NETWORKS: dict[str, Architecture | Trained | Quantized] = {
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
    "resnet-50-qdq": Quantized("resnet-50", Static()),
    "mobilenetv2-qdq": Quantized("mobilenetv2", Static()),
    "efficientnet-qdq": Quantized("efficientnet", Static()),
    "bert-dynamic": Quantized("bert", Dynamic()),
    "minilm-dynamic": Quantized("minilm", Trained("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")),
    "minilm-qdq": Quantized("minilm", TRANSFORMER_QDQ),
    "resnet-18-qoperator": Quantized("resnet-18", Static(qoperator=True, signed_activations=False)),
    "squeezenet-unsigned": Quantized(
        "squeezenet_v1.0", Static(per_channel=False, signed_activations=False, signed_weights=False)
    ),
    "densenet-121-qdq": Quantized("densenet-121", Static(signed_activations=False)),
    "alexnet-per-tensor": Quantized("alexnet", Static(per_channel=False)),
    "minilm-4bit": Quantized("minilm", Blocks()),
    "minilm-4bit-int8": Quantized("minilm", Blocks(accuracy_level=4)),
}

GPU_NETWORKS = ("resnet-50", "mobilenetv2", "densenet-121", "bert")
SWEPT_NETWORKS = (
    "resnet-18",
    "vgg-16",
    "squeezenet_v1.0",
    "densenet-121",
    "mobilenetv2",
    "efficientnet",
    "alexnet",
    "bert",
)
NINE_NETWORKS = tuple(sorted((*SWEPT_NETWORKS, "resnet-50")))
DEFAULT_NETWORKS = (*GPU_NETWORKS, "minilm")
FOUR_QUANTIZED = ("resnet-50-qdq", "mobilenetv2-qdq", "efficientnet-qdq", "bert-dynamic")
SIX_QUANTIZED = (
    "minilm-dynamic",
    "minilm-qdq",
    "resnet-18-qoperator",
    "squeezenet-unsigned",
    "densenet-121-qdq",
    "alexnet-per-tensor",
)
FOUR_BIT_NETWORKS = ("minilm-4bit", "minilm-4bit-int8")
HELD_OUT_QUANTIZED = tuple(
    name
    for name, network in NETWORKS.items()
    if isinstance(network, Quantized) and network.original in HELD_OUT
)


def _write_channels_last(source: Path, path: Path) -> None:
    """The same network for an image in NHWC."""
    model = onnx.load(source)
    (image,) = model.graph.input
    model.graph.node.insert(0, onnx.helper.make_node("Transpose", ["image"], [image.name], perm=[0, 3, 1, 2]))
    image.name = "image"
    dims = image.type.tensor_type.shape.dim
    dims[1].dim_value, dims[2].dim_value, dims[3].dim_value = (dims[axis].dim_value for axis in (2, 3, 1))
    onnx.save(model, path)


def find_workload(name_or_file: str, batch: int = 1, layout: str = "NCHW") -> Workload:
    """A network of the table, exported or downloaded on first use, or else the user's own file.

    The layout is that of an input image, and means nothing to a network without one.
    """
    # Each is written in a child, so that PyTorch's threads and memory are gone before anything is timed.
    match NETWORKS.get(name_or_file):
        case Trained() as trained:
            path = cached_model(name_or_file, lambda partial: in_child(trained.write, partial))
            return Workload(name_or_file, path, {**trained.dims, "batch_size": batch})
        case Architecture() as network:
            name = name_or_file if batch == 1 else f"{name_or_file}-batch{batch}"
            path = cached_model(name, lambda partial: in_child(network.write, partial, batch))
            if layout == "NHWC" and network.library == "torchvision":
                path = cached_model(f"{name}-nhwc", functools.partial(_write_channels_last, path))
            return Workload(name_or_file, path)
        case Quantized() as quantized:
            original = find_workload(quantized.original, batch, layout)
            # Its name ends as the original's does, with the batch size and the layout.
            name = name_or_file + original.path.stem.removeprefix(quantized.original)
            path = cached_model(name, lambda partial: in_child(quantized.write, partial, original))
            return Workload(name_or_file, path, original.dims, original=original)
    if name_or_file in HELD_OUT_FAMILIES and (batch, layout) == (1, "NCHW"):
        path = cached_model(name_or_file, lambda partial: in_child(_write_of_family, name_or_file, partial))
        return Workload(name_or_file, path)
    path = Path(name_or_file)
    if not path.is_file():
        raise sureshot.Error(f"{name_or_file} is neither a file nor one of {', '.join(NETWORKS)}")
    if (batch, layout) != (1, "NCHW"):
        raise sureshot.Error(
            f"{path} has its own batch size and layout; --batch and --layout are for named networks"
        )
    return Workload(path.stem, path)
