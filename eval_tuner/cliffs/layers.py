"""Products, convolutions, pools, reductions and recurrent layers. `n` multiplies the size."""

from collections.abc import Iterator

import numpy as np

from eval_tuner.cliffs.case import Case, between, constant, given, indices, side, weights

SAME = "pads=[1, 1, 1, 1]"


def products(n: int) -> Iterator[Case]:
    rows, product = 128 * n, "y = MatMul(x, w)"
    yield Case("MatMul", product, x=given(rows, 384), w=weights(384, 384))
    yield Case("MatMul, one row", product, x=given(1, 768), w=weights(768, 1000 * n))
    yield Case("MatMul, one column", product, x=given(8 * rows, 384), w=weights(384, 1))
    yield Case("MatMul, two columns", product, x=given(8 * rows, 384), w=weights(384, 2))
    yield Case("MatMul, points", product, x=given(50000 * n, 3), w=weights(3, 3))
    yield Case("MatMul, two inputs", product, x=given(12, rows, 64), w=given(12, 64, 128))
    yield Case("MatMul, a row and an input", product, x=given(1, 512), w=given(512, 512 * n))
    yield Case("MatMul, weights first", "y = MatMul(w, x)", x=given(201, 300 * n), w=weights(80, 201))
    yield Case("MatMul, small matrices", product, x=given(4000 * n, 4, 4), w=given(4000 * n, 4, 4))
    for dtype in ("float64", "int32", "int64"):
        x, w = between(-9, 9, rows, 256, dtype=dtype), between(-9, 9, 256, 256, dtype=dtype)
        yield Case(f"MatMul, {dtype}", product, x=x, w=constant(w))
    yield Case(
        "MatMul, float64 inputs", product, x=given(rows, 256, dtype="f8"), w=given(256, 256, dtype="f8")
    )
    yield Case("Gemm", "y = Gemm<transB=1>(x, w, b)", x=given(rows, 384), w=weights(384, 384), b=weights(384))
    yield Case(
        "Gemm, transposed", "y = Gemm<transA=1, transB=1>(x, w)", x=given(256, rows), w=given(256, 256)
    )
    for name, formula, x, z in [
        ("scores", "bqhd,bkhd->bhqk", given(1, rows, 8, 64), given(1, 128, 8, 64)),
        ("outer", "bi,bj->bij", given(8 * n, 128), given(8 * n, 128)),
        ("masks", "bqc,bchw->bqhw", given(1, 100, 64), given(1, 64, 32 * n, 32)),
        ("rows", "ij,ij->i", given(8 * rows, 128), given(8 * rows, 128)),
    ]:
        yield Case(f"Einsum, {name}", f'y = Einsum<equation="{formula}">(x, z)', x=x, z=z)
    yield Case("Det", "y = Det(x)", x=given(2000 * n, 3, 3))
    heads = given(1, 8, side(128, n), 64)
    yield Case("Attention", "y = Attention<is_causal=1>(q, k, v)", q=heads, k=heads, v=heads)
    angles = constant(between(-1, 1, 1, rows, 32))
    yield Case(
        "RotaryEmbedding", "y = RotaryEmbedding(x, c, s)", x=given(1, 12, rows, 64), c=angles, s=angles
    )
    data, codes = indices(100, rows, 384, dtype="uint8"), constant(between(-60, 60, 384, 384, dtype="int8"))
    zeros = {"z": np.uint8(50), "wz": np.int8(0)}
    yield Case(
        "MatMulInteger", "y = MatMulInteger(x, w, z, wz)", x=data, w=codes, z=zeros["z"], wz=zeros["wz"]
    )
    yield Case(
        "QLinearMatMul",
        "y = QLinearMatMul(x, s, z, w, s, wz, t, z)",
        x=data,
        w=codes,
        s=0.5,
        t=256.0,
        z=zeros["z"],
        wz=zeros["wz"],
    )


def convolutions(n: int) -> Iterator[Case]:
    s, large = side(32, n), side(224, n)
    image, photo, gray = given(1, 64, s, s), given(1, 3, large, large), given(1, 1, large, large)
    for name, attributes, x, w in [
        ("3x3", SAME, image, weights(64, 64, 3, 3)),
        ("1x1", "group=1", image, weights(128, 64, 1, 1)),
        ("1x7", "pads=[0, 3, 0, 3]", image, weights(64, 64, 1, 7)),
        ("stem", "pads=[3, 3, 3, 3], strides=[2, 2]", photo, weights(32, 3, 7, 7)),
        ("patches", "strides=[16, 16]", photo, weights(96, 3, 16, 16)),
        ("dilated", "pads=[6, 6, 6, 6], dilations=[6, 6]", image, weights(64, 64, 3, 3)),
        ("groups of 4", f"{SAME}, group=16", image, weights(64, 4, 3, 3)),
        ("depthwise", f"{SAME}, group=64", image, weights(64, 1, 3, 3)),
        ("depthwise 7x7", "pads=[3, 3, 3, 3], group=64", image, weights(64, 1, 7, 7)),
        ("depthwise, doubling", f"{SAME}, group=64", image, weights(128, 1, 3, 3)),
        ("a blur", "pads=[2, 2, 2, 2], group=3", photo, weights(3, 1, 5, 5)),
        ("one channel", SAME, gray, weights(1, 1, 3, 3)),
        ("one channel to two", "group=1", gray, weights(2, 1, 3, 3)),
        ("to three channels", SAME, given(1, 32, 2 * s, 2 * s), weights(3, 32, 3, 3)),
        ("to one channel", SAME, given(1, 32, 2 * s, 2 * s), weights(1, 32, 3, 3)),
    ]:
        yield Case(f"Conv, {name}", f"y = Conv<{attributes}>(x, w)", x=x, w=w)
    conv, w = f"c = Conv<{SAME}>(x, w)", weights(64, 64, 3, 3)
    yield Case(
        "Conv, cropped", f"{conv}; y = Slice(c, a, b, k)", x=image, w=w, a=[1, 1], b=[-1, -1], k=[2, 3]
    )
    yield Case("Conv, padded after", f"{conv}; y = Pad(c, p)", x=image, w=w, p=[0, 0, 1, 1] * 2)
    yield Case(
        "Conv, mirrored", 'm = Pad<mode="reflect">(x, p); y = Conv(m, w)', x=image, w=w, p=[0, 0, 1, 1] * 2
    )
    yield Case("DeformConv", f"y = DeformConv<{SAME}>(x, w, d)", x=image, w=w, d=between(-2, 2, 1, 18, s, s))
    data, codes = (
        indices(100, 1, 64, s, s, dtype="uint8"),
        constant(between(-60, 60, 64, 64, 3, 3, dtype="int8")),
    )
    yield Case("ConvInteger", f"y = ConvInteger<{SAME}>(x, w, z)", x=data, w=codes, z=np.uint8(50))
    yield Case(
        "QLinearConv",
        f"y = QLinearConv<{SAME}>(x, s, z, w, s, wz, t, z)",
        x=data,
        w=codes,
        s=0.5,
        t=256.0,
        z=np.uint8(50),
        wz=np.int8(0),
    )
    yield Case(
        "Col2Im",
        f"y = Col2Im<{SAME}>(x, size, block)",
        x=given(1, 16 * 9, s * s),
        size=[s, s],
        block=[3, 3],
    )


def pools(n: int) -> Iterator[Case]:
    s, large = side(56, n), side(256, n)
    image, gray = given(1, 64, s, s), given(1, 1, large, large)
    for name, node, x in [
        ("MaxPool 3x3", f"MaxPool<kernel_shape=[3, 3], strides=[2, 2], {SAME}>", image),
        ("MaxPool 2x2", "MaxPool<kernel_shape=[2, 2], strides=[2, 2]>", image),
        ("MaxPool 13x13", "MaxPool<kernel_shape=[13, 13], pads=[6, 6, 6, 6]>", given(n, 128, 20, 20)),
        ("MaxPool 9x9, one channel", "MaxPool<kernel_shape=[9, 9], pads=[4, 4, 4, 4]>", gray),
        ("AveragePool 3x3", f"AveragePool<kernel_shape=[3, 3], {SAME}>", image),
        ("AveragePool 8x8", "AveragePool<kernel_shape=[8, 8], strides=[8, 8]>", image),
        ("AveragePool 11x11, one channel", "AveragePool<kernel_shape=[11, 11]>", gray),
        ("LpPool", "LpPool<kernel_shape=[3, 3], strides=[2, 2]>", image),
        ("GlobalAveragePool", "GlobalAveragePool", given(n, 1280, 7, 7)),
        ("GlobalMaxPool", "GlobalMaxPool", image),
        ("GlobalLpPool", "GlobalLpPool", image),
        ("LRN", "LRN<size=5>", image),
    ]:
        yield Case(name, f"y = {node}(x)", x=x, opset=21)
    window = "<kernel_shape=[2, 2], strides=[2, 2]>"
    yield Case("MaxPool and MaxUnpool", f"p, i = MaxPool{window}(x); y = MaxUnpool{window}(p, i)", x=image)


def reductions(n: int) -> Iterator[Case]:
    s, rows = side(56, n), 128 * n
    image, tokens, pairs = given(1, 64, s, s), given(1, rows, 768), given(50000 * n, 2)
    for name in ("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"):
        yield Case(f"Reduce{name}", f"y = Reduce{name}(x, k)", x=tokens, k=[2])
    for name in ("Prod", "LogSum"):
        yield Case(f"Reduce{name}", f"y = Reduce{name}(x, k)", x=between(0.99, 1.01, rows, 768), k=[1])
    yield Case("ReduceMean, channels", "y = ReduceMean(x, k)", x=image, k=[1])
    yield Case("ReduceMax, channels", "y = ReduceMax(x, k)", x=image, k=[1])
    yield Case("ReduceSum, all", "y = ReduceSumSquare(x)", x=image)
    yield Case("ReduceSum, pairs", "y = ReduceSum(x, k)", x=pairs, k=[1])
    yield Case("ReduceMax, down pairs", "y = ReduceMax(x, k)", x=pairs, k=[0])
    yield Case("ArgMax, logits", "y = ArgMax<axis=1>(x)", x=given(n, 128000))
    yield Case("ArgMax, classes", "y = ArgMax<axis=1>(x)", x=given(1, 21, 2 * s, 2 * s))
    yield Case("ArgMin, pairs", "y = ArgMin<axis=1>(x)", x=pairs)
    for name in ("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"):
        yield Case(name, f"y = {name}(x)", x=tokens)
    yield Case("Softmax, channels", "y = Softmax<axis=1>(x)", x=given(1, 21, 2 * s, 2 * s))
    yield Case("Softmax, pairs", "y = Softmax(x)", x=pairs)
    yield Case("LpNormalization, channels", "y = LpNormalization<axis=1>(x)", x=image)
    for name in ("LayerNormalization", "RMSNormalization"):
        yield Case(name, f"y = {name}(x, w)", x=tokens, w=weights(768))
    w, variance = weights(64), constant(between(1, 2, 64))
    yield Case("BatchNormalization", "y = BatchNormalization(x, w, w, w, v)", x=image, w=w, v=variance)
    yield Case("InstanceNormalization", "y = InstanceNormalization(x, w, w)", x=image, w=w)
    yield Case("GroupNormalization", "y = GroupNormalization<num_groups=8>(x, w, w)", x=image, w=w)
    yield Case("MeanVarianceNormalization", "y = MeanVarianceNormalization(x)", x=image)
    for name in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield Case(name, f"y = {name}(x, i)", x=given(rows, 1000), i=indices(1000, rows))
    yield Case("CumSum", "y = CumSum(x, k)", x=given(1, 128000 * n), k=1)
    yield Case("CumSum, rows", "y = CumSum(x, k)", x=tokens, k=1)
    yield Case("CumSum, few columns", "y = CumSum(x, k)", x=given(1, 12000 * n, 9), k=1)


def recurrent(n: int) -> Iterator[Case]:
    for name, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        w, r = weights(1, gates * 128, 64), weights(1, gates * 128, 128)
        yield Case(name, f"y = {name}<hidden_size=128>(x, w, r)", x=given(50 * n, 1, 64), w=w, r=r)
    yield Case(
        "LSTM, both ways",
        'y = LSTM<hidden_size=64, direction="bidirectional">(x, w, r)',
        x=given(40 * n, 8, 64),
        w=weights(2, 256, 64),
        r=weights(2, 256, 64),
    )
    body = "b (float[256] h, float[256] v) => (float[256] g, float[256] o) { g = Add(h, v) o = Tanh(g) }"
    yield Case(
        "Scan", f"y, y2 = Scan<num_scan_inputs=1, body={body}>(s, x)", s=given(256), x=given(100 * n, 256)
    )
