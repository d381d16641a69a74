"""Networks for audio, upsampling, volumes, detection and graphs, by name. Their weights are left random.

Some join the prior, and others are held out for scoring (`splits.py`). Importing this needs PyTorch.
"""

import itertools
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn import functional

OPSET = 18

Network = tuple[nn.Module, tuple[Tensor, ...]]  # with an example of its inputs


class _Function(nn.Module):
    """Some layers, and a function that takes them before the inputs."""

    def __init__(self, function: Callable[..., Any], *layers: nn.Module) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*self.layers, *inputs)


def _residual(*layers: nn.Module) -> nn.Module:
    return _Function(lambda block, x: x + block(x), nn.Sequential(*layers))


def _image(*shape: int) -> tuple[Tensor]:
    return (torch.zeros(1, *shape),)


def _unet(axes: int, widths: Sequence[int], classes: int, interpolates: bool) -> nn.Module:
    """The first width is the input's."""
    conv, transposed, pool, norm = (
        getattr(nn, f"{name}{axes}d") for name in ("Conv", "ConvTranspose", "MaxPool", "InstanceNorm")
    )

    def block(given: int, width: int) -> nn.Module:
        between = [norm(width, affine=True)] if axes == 3 else []
        return nn.Sequential(
            conv(given, width, 3, 1, 1), *between, nn.ReLU(), conv(width, width, 3, 1, 1), nn.ReLU()
        )

    def level(given: int, width: int, *deeper: int) -> nn.Module:
        if not deeper:
            return block(given, width)
        mode = "bilinear" if axes == 2 else "trilinear"
        up = (
            nn.Sequential(conv(deeper[0], width, 1), nn.Upsample(scale_factor=2, mode=mode))
            if interpolates
            else transposed(deeper[0], width, 2, 2)
        )
        inner = _Function(
            lambda f, x: torch.cat([x, f(x)], 1), nn.Sequential(pool(2), level(width, *deeper), up)
        )
        return nn.Sequential(block(given, width), inner, block(2 * width, width))

    return nn.Sequential(level(*widths), conv(widths[1], classes, 1))


def _vocoder(width: int, rates: Sequence[int], taps: int, frames: int) -> Network:
    """As MelGAN has it: transposed convolutions, each followed by dilated ones."""
    layers: list[nn.Module] = [nn.Conv1d(80, width, 7, padding=3, padding_mode="reflect")]
    for rate in rates:
        layers += [
            nn.LeakyReLU(0.2),
            nn.ConvTranspose1d(width, width := width // 2, 2 * rate, rate, rate // 2),
        ]
        for dilation in (1, 3, 9):
            dilated = nn.Conv1d(width, width, taps, padding=dilation * (taps // 2), dilation=dilation)
            layers.append(
                _residual(nn.LeakyReLU(0.2), dilated, nn.LeakyReLU(0.2), nn.Conv1d(width, width, 1))
            )
    return nn.Sequential(*layers, nn.Conv1d(width, 1, 7, padding=3), nn.Tanh()), _image(80, frames)


def _spotter(length: int, width: int, taps: Sequence[int], samples: int) -> Network:
    """A spectrogram, and then separable convolutions along time, as in QuartzNet."""

    def spectrogram(wave: Tensor) -> Tensor:
        parts = torch.stft(
            wave, length, length // 4, window=torch.ones(length), center=False, return_complex=False
        )
        return (parts**2).sum(-1).add(1e-6).log()

    layers = [_Function(spectrogram), nn.Conv1d(length // 2 + 1, width, 1)]
    for size in taps:
        depthwise = nn.Conv1d(width, width, size, padding=size // 2, groups=width)
        layers.append(_residual(depthwise, nn.Conv1d(width, width, 1), nn.ReLU()))
    return nn.Sequential(*layers, nn.Conv1d(width, 29, 1), nn.LogSoftmax(1)), _image(samples)


def _generator(widths: Sequence[int], taps: int, side: int) -> Network:
    """Transposed convolutions that each double the image, as in DCGAN."""
    layers: list[nn.Module] = []
    for given, width in itertools.pairwise(widths):
        layers += [nn.ReLU(), nn.ConvTranspose2d(given, width, taps, 2, 1, taps % 2)]
    return nn.Sequential(*layers, nn.Tanh()), _image(widths[0], side, side)


def _stylist() -> Network:
    """Johnson and others' network for style transfer."""

    def conv(given: int, width: int, taps: int, stride: int = 1) -> list[nn.Module]:
        return [
            nn.ReflectionPad2d(taps // 2),
            nn.Conv2d(given, width, taps, stride),
            nn.InstanceNorm2d(width),
        ]

    layers = [*conv(3, 32, 9), nn.ReLU(), *conv(32, 64, 3, 2), nn.ReLU(), *conv(64, 128, 3, 2), nn.ReLU()]
    layers += [_residual(*conv(128, 128, 3), nn.ReLU(), *conv(128, 128, 3)) for _ in range(5)]
    for width in (64, 32):
        layers += [nn.Upsample(scale_factor=2), *conv(2 * width, width, 3), nn.ReLU()]
    return nn.Sequential(*layers, *conv(32, 3, 9)[:2]), _image(3, 200, 264)


def _enlarger(channels: int, scale: int, side: int) -> Network:
    """ESPCN, with a blur and a bicubic copy of its input added."""
    body = nn.Sequential(
        *(nn.Conv2d(channels, 64, 5, 1, 2), nn.Tanh(), nn.Conv2d(64, 32, 3, 1, 1), nn.Tanh()),
        *(nn.Conv2d(32, channels * scale**2, 3, 1, 1), nn.PixelShuffle(scale)),
    )
    base = nn.Sequential(
        nn.Conv2d(channels, channels, 5, 1, 2, groups=channels),
        nn.Upsample(scale_factor=scale, mode="bicubic"),
    )
    return _Function(lambda f, g, x: f(x) + g(x), body, base), _image(channels, side, side)


def _keypoints(width: int, radius: int, shape: tuple[int, int]) -> Network:
    """As SuperPoint: the peaks of a map of scores, and a descriptor for each cell."""
    layers: list[nn.Module] = []
    for given, own in itertools.pairwise((1, width, width, 2 * width)):
        layers += [nn.Conv2d(given, own, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(2)]

    def detect(body: nn.Module, cells: nn.Module, describe: nn.Module, image: Tensor) -> tuple[Tensor, ...]:
        features = body(image)
        scores = functional.pixel_shuffle(cells(features).softmax(1)[:, :-1], 8)
        peaks = scores * (scores == functional.max_pool2d(scores, 2 * radius + 1, 1, radius))
        return *peaks.flatten().topk(512), functional.normalize(describe(features))

    heads = (nn.Conv2d(2 * width, count, 1) for count in (65, 256))
    return _Function(detect, nn.Sequential(*layers), *heads), _image(1, *shape)


def _detector(name: str, side: int, **options: Any) -> Network:
    """torchvision's, up to the best thousand scores and their boxes."""
    model = torchvision.models.get_model(name, weights_backbone=None, **options)

    def detect(backbone: nn.Module, head: nn.Module, image: Tensor) -> tuple[Tensor, Tensor]:
        found = head(list(backbone(image).values()))
        scores, best = found["cls_logits"][0].sigmoid().amax(1).topk(1000)
        return scores, found["bbox_regression"][0][best]

    return _Function(detect, model.backbone, model.head), _image(3, side, side)


def _message_passer(nodes: int, edges: int, width: int, attends: bool) -> Network:
    def layer(mix: nn.Module, score: nn.Module, x: Tensor, start: Tensor, end: Tensor) -> Tensor:
        h = mix(x)
        weight = functional.leaky_relu(score(h)[start] + score(h)[end]).exp() if attends else score(h)[start]
        sums = torch.zeros_like(h).scatter_add(0, end[:, None].expand(-1, width), h[start] * weight)
        return (x + sums / torch.ones(nodes, 1).scatter_add(0, end[:, None], weight.abs())).relu()

    layers = (_Function(layer, nn.Linear(width, width), nn.Linear(width, 1)) for _ in range(3))
    ends = torch.zeros(2, edges, dtype=torch.int64)
    return (
        _Function(lambda f, g, h, x, e: h(g(f(x, *e), *e), *e).log_softmax(1), *layers),
        (torch.zeros(nodes, width), ends),
    )


def _point_cloud(points: int, neighbours: int, widths: Sequence[int]) -> Network:
    """EdgeConv, as in DGCNN."""

    def layer(mix: nn.Module, x: Tensor) -> Tensor:
        nearest = (2 * x @ x.T - (x**2).sum(1)).topk(neighbours).indices
        edges = torch.cat([x[nearest] - x[:, None], x[:, None].expand(-1, neighbours, -1)], 2)
        return mix(edges).relu().amax(1)

    layers = (_Function(layer, nn.Linear(2 * given, width)) for given, width in itertools.pairwise(widths))
    return nn.Sequential(*layers), (torch.zeros(points, widths[0]),)


def _video(name: str, frames: int, side: int) -> Network:
    return torchvision.models.get_model(name), _image(3, frames, side, side)


def _speech(name: str, part: str, shape: tuple[int, ...], **options: Any) -> Network:
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **options))
    return getattr(model, part), _image(*shape)


NETWORKS: dict[str, Callable[[], Network]] = {
    "hifi-gan": lambda: (
        transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(upsample_initial_channel=256)),
        _image(48, 80),
    ),
    "dac": lambda: _speech("dac", "decoder", (1024, 12), decoder_hidden_size=384),
    "wav2vec2-features": lambda: _speech("wav2vec2", "feature_extractor", (24000,), num_hidden_layers=1),
    "quartznet": lambda: _spotter(320, 256, (33, 39, 51), 48000),
    "melgan": lambda: _vocoder(512, (8, 8, 2, 2), 3, 37),
    "matchboxnet": lambda: _spotter(512, 64, (11, 13, 15, 17, 29), 16000),
    "dcgan": lambda: _generator((512, 256, 128, 64, 3), 4, 4),
    "autoencoder": lambda: _generator((96, 48, 24, 1), 3, 30),
    "espcn": lambda: _enlarger(3, 3, 120),
    "espcn-gray": lambda: _enlarger(1, 4, 160),
    "unet-bilinear": lambda: (_unet(2, (1, 24, 48, 96), 4, interpolates=True), _image(1, 160, 160)),
    "unet": lambda: (_unet(2, (3, 32, 64, 128, 256), 2, interpolates=False), _image(3, 176, 240)),
    "style-transfer": _stylist,
    "r3d-18": lambda: _video("r3d_18", 8, 64),
    "s3d": lambda: _video("s3d", 16, 224),
    "vnet": lambda: (_unet(3, (2, 8, 16, 32), 2, interpolates=True), _image(2, 32, 32, 32)),
    "r2plus1d-18": lambda: _video("r2plus1d_18", 6, 80),
    "unet-3d": lambda: (_unet(3, (1, 16, 32, 64), 3, interpolates=False), _image(1, 24, 40, 48)),
    "retinanet": lambda: _detector("retinanet_resnet50_fpn", 256, num_classes=20),
    "ssd300": lambda: _detector("ssd300_vgg16", 300),
    "corners": lambda: _keypoints(24, 2, (192, 256)),
    "fcos": lambda: _detector("fcos_resnet50_fpn", 352),
    "superpoint": lambda: _keypoints(64, 4, (240, 320)),
    "gcn": lambda: _message_passer(2000, 10000, 32, attends=False),
    "pointnet": lambda: _point_cloud(512, 16, (3, 32, 96)),
    "gat": lambda: _message_passer(3327, 12431, 64, attends=True),
    "dgcnn": lambda: _point_cloud(1024, 20, (3, 64, 64, 128)),
}


def write(name: str, path: Path) -> None:
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes that we mean to fix
        module, inputs = NETWORKS[name]()
        torch.onnx.export(
            module.eval().requires_grad_(False), inputs, path, opset_version=OPSET, dynamo=False
        )
