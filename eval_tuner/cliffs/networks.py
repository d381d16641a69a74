"""The parts of audio, upsampling, 3-D, detection and graph networks. `n` multiplies the size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_tuner.cliffs.case import Case, Drawn, between, given, indices, mask, side, weights

SAME = "pads=[1, 1, 1, 1]"


def audio(n: int) -> Iterator[Case]:
    frames, wave = given(1, 128, 200 * n), given(1, 16000 * n, 1)
    yield Case("DFT, 16,384 points", "y = DFT(x)", x=given(n, 16384, 2))
    yield Case("DFT, real rows of 400", "y = DFT<onesided=1>(x)", x=given(50 * n, 400, 1))
    # In float32, ONNX Runtime's own error at a prime length is over the tolerance.
    yield Case("DFT, 1,009 points", "y = DFT<inverse=1>(x)", x=given(4 * n, 1009, 2, dtype="float64"))
    yield Case("DFT, 16 points", "y = DFT(x)", x=given(1000 * n, 16, 2))
    for window, length in (("Hann", 2048), ("Hamming", 512), ("Blackman", 400)):
        nodes = f"w = {window}Window(size); y = STFT(x, step, w)"
        yield Case(f"STFT of {length:,}", nodes, x=wave, size=length, step=length // 4)
    yield Case(
        "MelWeightMatrix",
        "m = MelWeightMatrix(bins, size, rate, low, high); y = MatMul(x, m)",
        x=given(300 * n, 257),
        bins=80,
        size=512,
        rate=16000,
        low=0.0,
        high=8000.0,
    )
    for name, node, x, w in [
        ("Conv, dilated 1-D", "Conv<dilations=[5], pads=[15, 15]>", frames, weights(128, 128, 7)),
        ("Conv, depthwise 1-D", "Conv<group=128, pads=[15, 15]>", frames, weights(128, 1, 31)),
        ("Conv, of a wave", "Conv<strides=[5]>", given(1, 1, 16000 * n), weights(64, 1, 10)),
        ("Conv, a spectrogram", "Conv<strides=[128]>", given(1, 1, 16000 * n), weights(258, 1, 256)),
        ("Conv, to a wave", "Conv<pads=[3, 3]>", given(1, 32, 8000 * n), weights(1, 32, 7)),
        ("ConvTranspose, 16 taps", "ConvTranspose<strides=[8], pads=[4, 4]>", frames, weights(128, 64, 16)),
        (
            "ConvTranspose, to a wave",
            "ConvTranspose<strides=[5]>",
            given(1, 22, 3000 * n),
            weights(22, 1, 20),
        ),
        (
            "ConvTranspose, depthwise 1-D",
            "ConvTranspose<strides=[2], pads=[1, 1], output_padding=[1], group=128>",
            frames,
            weights(128, 1, 3),
        ),
    ]:
        yield Case(name, f"y = {node}(x, w)", x=x, w=w)
    yield Case(
        "Snake",
        "a = Mul(x, w); s = Sin(a); p = Mul(s, s); d = Div(p, w); y = Add(x, d)",
        x=given(1, 128, 1000 * n),
        w=weights(128, 1),
    )
    yield Case("AveragePool, 1-D", "y = AveragePool<kernel_shape=[4], strides=[2], pads=[2, 2]>(x)", x=frames)
    yield Case(
        "Resize, 1-D", 'y = Resize<mode="linear">(x, , s)', x=given(1, 9, 100 * n), s=[1.0, 1.0, 300.0]
    )


def upsampling(n: int) -> Iterator[Case]:
    s, large = side(32, n), side(224, n)
    image, photo, w = given(1, 64, s, s), given(1, 3, large, large), weights(64, 64, 3, 3)
    for name, attributes, x, filters in [
        ("4x4", f"strides=[2, 2], {SAME}", given(1, 128, s, s), weights(128, 64, 4, 4)),
        ("2x2", "strides=[2, 2]", image, weights(64, 32, 2, 2)),
        ("3x3", f"strides=[2, 2], {SAME}, output_padding=[1, 1]", image, weights(64, 32, 3, 3)),
        ("to three channels", f"strides=[2, 2], {SAME}", image, weights(64, 3, 4, 4)),
        ("depthwise", f"strides=[2, 2], {SAME}, group=64", image, weights(64, 1, 4, 4)),
    ]:
        yield Case(f"ConvTranspose, {name}", f"y = ConvTranspose<{attributes}>(x, w)", x=x, w=filters)
    yield Case(
        "ConvTranspose, then Conv",
        f"t = ConvTranspose<strides=[2, 2], {SAME}>(x, u); r = Relu(t); y = Conv<{SAME}>(r, w)",
        x=image,
        u=weights(64, 64, 4, 4),
        w=w,
    )
    yield Case(
        "Conv, then pixel shuffle",
        f'c = Conv<{SAME}>(x, w); y = DepthToSpace<blocksize=4, mode="CRD">(c)',
        x=image,
        w=weights(48, 64, 3, 3),
    )
    for name, attributes, x, scale in [
        ("nearest", 'mode="nearest"', image, 2.0),
        ("nearest, 1.5", 'mode="nearest"', image, 1.5),
        ("linear", 'mode="linear"', image, 2.0),
        ("linear, corners", 'mode="linear", coordinate_transformation_mode="align_corners"', image, 4.0),
        ("cubic", 'mode="cubic"', photo, 1.25),
        ("linear, shrinking", 'mode="linear"', photo, 0.75),
        ("antialiased", 'mode="linear", antialias=1', photo, 0.25),
    ]:
        yield Case(f"Resize, {name}", f"y = Resize<{attributes}>(x, , s)", x=x, s=[1.0, 1.0, scale, scale])
    twice = [1.0, 1.0, 2.0, 2.0]
    yield Case("Upsample", "y = Upsample(x, s)", x=image, s=twice, opset=9)
    yield Case(
        "Resize, then Conv",
        f'r = Resize<mode="linear">(x, , s); y = Conv<{SAME}>(r, w)',
        x=image,
        s=twice,
        w=w,
    )
    yield Case("GridSample", "y = GridSample(x, g)", x=image, g=between(-1, 1, 1, s, s, 2))
    yield Case(
        "AffineGrid and GridSample",
        "g = AffineGrid(t, s); y = GridSample(x, g)",
        x=Drawn(lambda _: np.indices((1, 3, large, large), np.float32).sum(0) + large),
        t=between(-0.3, 0.3, 1, 2, 3),
        s=[1, 3, large, large],
    )


def volumes(n: int) -> Iterator[Case]:
    s = side(16, n, axes=3)
    x, same = given(1, 32, s, s, s), "pads=[1, 1, 1, 1, 1, 1]"
    yield Case("Conv, 3-D", f"y = Conv<{same}>(x, w)", x=x, w=weights(32, 32, 3, 3, 3))
    yield Case(
        "Conv, 3-D stem", f"y = Conv<{same}>(x, w)", x=given(1, 1, s, s, 2 * s), w=weights(16, 1, 3, 3, 3)
    )
    yield Case("Conv, 3-D depthwise", f"y = Conv<{same}, group=32>(x, w)", x=x, w=weights(32, 1, 3, 3, 3))
    yield Case("Conv, along time", "y = Conv<pads=[1, 0, 0, 1, 0, 0]>(x, w)", x=x, w=weights(32, 32, 3, 1, 1))
    yield Case(
        "ConvTranspose, 3-D", "y = ConvTranspose<strides=[2, 2, 2]>(x, w)", x=x, w=weights(32, 16, 2, 2, 2)
    )
    yield Case("MaxPool, 3-D", f"y = MaxPool<kernel_shape=[3, 3, 3], strides=[2, 2, 2], {same}>(x)", x=x)
    yield Case("AveragePool, 3-D", "y = AveragePool<kernel_shape=[2, 2, 2], strides=[2, 2, 2]>(x)", x=x)
    yield Case("Resize, 3-D", 'y = Resize<mode="linear">(x, , s)', x=x, s=[1.0, 1.0, 2.0, 2.0, 2.0])
    yield Case(
        "GridSample, 3-D", "y = GridSample(x, g)", x=given(1, 4, s, s, s), g=between(-1, 1, 1, s, s, s, 3)
    )


def boxes(*shape: int, image: float = 640) -> Drawn:
    def draw(rng: np.random.Generator) -> NDArray[Any]:
        corner = rng.uniform(0, 0.8 * image, (*shape, 2))
        return np.concatenate([corner, corner + rng.uniform(0.02, 0.2, (*shape, 2)) * image], -1, dtype="f4")

    return Drawn(draw)


def detection(n: int) -> Iterator[Case]:
    for name, count, classes, most, least in [
        ("25,200 boxes, the best 300", 25200 * n, 1, 300, 0.0),
        ("80 classes", 8400 * n, 80, 100, 0.995),
        ("no limit", side(1000, n), 1, 2**62, 0.05),
    ]:
        yield Case(
            f"NonMaxSuppression, {name}",
            "y = NonMaxSuppression(b, s, most, overlap, least)",
            b=boxes(1, count),
            s=between(0, 1, 1, classes, count),
            most=[most],
            overlap=[0.5],
            least=[least],
        )
    for name, x, count in [
        ("50 of 128,000", given(n, 128000), 50),
        ("1,000 of 25,200", given(1, 25200 * n), 1000),
        ("all", given(1, 8400 * n), 8400 * n),
        ("2 of 8", given(4096 * n, 8), 2),
        ("20 of 1,024", given(128 * n, 1024), 20),
        ("1 of 80", given(2100 * n, 80), 1),
        ("int64", indices(10**6, 1, 8400 * n), 4000),
    ]:
        yield Case(f"TopK, {name}", "y, y2 = TopK(x, k)", x=x, k=[count])
    yield Case("NonZero", "y = NonZero(x)", x=mask(0.02, 1, 25200 * n, 4))
    yield Case("Compress", "y = Compress<axis=0>(x, c)", x=given(25200 * n, 6), c=mask(0.1, 25200 * n))
    yield Case("Unique", "y, y2, y3, y4 = Unique(x)", x=indices(500, 10000 * n))
    for name, samples in (("RoiAlign", 2), ("RoiAlign, adaptive", 0)):
        yield Case(
            name,
            f"y = RoiAlign<output_height=7, output_width=7, sampling_ratio={samples}>(x, b, i)",
            x=given(1, 128, 50, 50),
            b=boxes(20 * n, image=50),
            i=indices(1, 20 * n),
            opset=21,  # ONNX Runtime has no later one
        )
    yield Case(
        "a detector's head",
        "c = Conv(x, w); r = Reshape(c, s); t = Transpose<perm=[0, 1, 3, 2]>(r); y = Sigmoid(t)",
        x=given(1, 128, side(40, n), side(40, n)),
        w=weights(255, 128, 1, 1),
        s=[1, 3, 85, -1],
    )


def graphs(n: int) -> Iterator[Case]:
    nodes, edges = 2708 * n, 20000 * n
    x, messages, ends = given(nodes, 64), given(edges, 64), indices(nodes, edges, 1)
    for how in ("add", "max"):
        yield Case(
            f"ScatterElements, {how}",
            f's = Shape(u); e = Expand(i, s); y = ScatterElements<reduction="{how}">(x, e, u)',
            x=x,
            i=ends,
            u=messages,
        )
    add = 'y = ScatterElements<reduction="add">(x, i, u)'
    yield Case(
        "ScatterElements, any indices", add, x=x, i=indices(nodes, edges // 4, 64), u=given(edges // 4, 64)
    )
    yield Case("ScatterElements, degrees", add, x=given(nodes), i=indices(nodes, edges), u=given(edges))
    yield Case(
        "Scatter",
        "y = Scatter<axis=1>(x, i, u)",
        x=given(64 * n, 1000),
        i=indices(1000, 64 * n, 50),
        u=given(64 * n, 50),
        opset=10,
    )
    yield Case("ScatterND, add", 'y = ScatterND<reduction="add">(x, i, u)', x=x, i=ends, u=messages)
    yield Case(
        "ScatterND, a few rows", "y = ScatterND(x, i, u)", x=x, i=indices(nodes, 16, 1), u=given(16, 64)
    )
    yield Case(
        "ScatterND, pixels",
        "y = ScatterND(x, i, u)",
        x=given(256 * n, 256),
        i=indices(256, edges, 2),
        u=given(edges),
    )
    yield Case(
        "a graph convolution",
        'h = MatMul(x, w); m = Gather(h, j); u = Mul(m, e); y = ScatterND<reduction="add">(x, i, u)',
        x=x,
        w=weights(64, 64),
        j=indices(nodes, edges),
        e=given(edges, 1),
        i=ends,
    )
    yield Case(
        "nearest neighbours",
        "g = Gather(x, i); y = ReduceMax(g, k)",
        x=given(1024, 64),
        i=indices(1024, 512 * n, 20),
        k=[1],
    )
