"""Collects the layers of models, and of the architectures behind the shipped prior."""

import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import sureshot
from dataset_generate.layers.architectures import ARCHITECTURES, Cache, Language, Vision
from dataset_generate.layers.files import Networks
from dataset_generate.layers.quantized import QUANTIZED
from scripting.extras import require
from scripting.splits import HELD_OUT_FAMILIES, has_held_out_shape
from sureshot.tuner._layer import Layer, layers_of


def collect_models(
    models: Sequence[Path], shapes: Mapping[str, tuple[int, ...]], dims: Mapping[str, int]
) -> Networks:
    """Each goes by its file's name, without the suffix."""
    named: dict[str, Path] = {}
    for model in models:
        if (other := named.setdefault(model.stem, model)) != model:
            raise sureshot.Error(f'{other} and {model} would both be called "{model.stem}"; rename one')
    networks = {}
    for name, model in named.items():
        if not (layers := layers_of(model, shapes, dims)):
            raise sureshot.Error(f"{model} has no kernel of fixed sizes")
        networks[name] = _announced(name, layers)
    return networks


def collect_architectures() -> Networks:
    require("torch", "torch", "torchvision", "transformers")
    networks = {}
    for name, architecture in ARCHITECTURES.items():
        networks[name] = _announced(name, _unscored(_layers_of(architecture)))
    return networks | collect_families()


def collect_families() -> Networks:
    from scripting import families

    networks = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in (each for each in families.NETWORKS if each not in HELD_OUT_FAMILIES):
            families.write(name, path := Path(folder) / "model.onnx")
            networks[name] = _announced(name, _unscored(layers_of(path)))
    return networks


def collect_quantized() -> Networks:
    require("torch", "torch", "torchvision", "transformers")
    networks = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, quantized in QUANTIZED.items():
            quantized.write(path := Path(folder) / f"{name}.onnx")
            networks[name] = _announced(name, _unscored(layers_of(path)))
    return networks


def is_held_out(layer: Layer) -> bool:
    """Whether a scored network has a kernel of its shape."""
    return any(has_held_out_shape(kernel) for kernel in layer.kernels("x86-64-v4", as_written=True))


def _unscored(layers: Counter[Layer]) -> Counter[Layer]:
    return Counter({layer: count for layer, count in layers.items() if not is_held_out(layer)})


def _announced(network: str, layers: Counter[Layer]) -> Counter[Layer]:
    print(f"{network}: {len(layers)} distinct layers, {layers.total()} launches", file=sys.stderr)
    return layers


def _layers_of(architecture: Vision | Language | Cache) -> Counter[Layer]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        if not isinstance(architecture, Language):
            architecture.write(path)
            return layers_of(path)

        # Blocks are all alike, so each further one adds what the second does.
        architecture.write(path, blocks=1)
        one = layers_of(path)
        architecture.write(path, blocks=2)
        layers = layers_of(path)
        for layer, count in (layers - one).items():
            layers[layer] += count * (architecture.blocks - 2)
        return layers
