"""Operators that take an element at a time, and those that only move elements. `n` multiplies the size."""

from collections.abc import Iterator

import numpy as np

from eval_tuner.cliffs.case import Case, between, given, indices, mask, side, weights

ANY_FLOAT = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN
    LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu"""
FRACTIONS = "Acos Asin Atanh Log Reciprocal Sqrt Tan"
OF_TWO = "Add Sub Mul Div Max Min Mean Sum Equal Less LessOrEqual Greater GreaterOrEqual"


def elementwise(n: int) -> Iterator[Case]:
    shape = (1, 128 * n, 768)
    x, whole, truth = given(*shape), indices(1000, *shape, dtype="int32"), mask(0.5, *shape)
    for name in ANY_FLOAT.split():
        yield Case(name, f"y = {name}(x)", x=x)
    for name in FRACTIONS.split():
        yield Case(name, f"y = {name}(x)", x=between(0.01, 0.99, *shape))
    for name in OF_TWO.split():
        yield Case(name, f"y = {name}(x, z)", x=x, z=x)
    for name in ("And", "Or", "Xor"):
        yield Case(name, f"y = {name}(x, z)", x=truth, z=truth)
    for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        yield Case(name, f"y = {name}(x, z)", x=whole, z=whole)
    yield Case("Acosh", "y = Acosh(x)", x=between(1, 9, *shape))
    yield Case("Not", "y = Not(x)", x=truth)
    yield Case("BitwiseNot", "y = BitwiseNot(x)", x=whole)
    yield Case(
        "BitShift",
        'y = BitShift<direction="RIGHT">(x, k)',
        x=indices(99, *shape, dtype="uint8"),
        k=np.uint8(4),
    )
    yield Case("Clip", "y = Clip(x, low, high)", x=x, low=0.0, high=6.0)
    yield Case("Where", "y = Where(c, x, z)", c=truth, x=x, z=x)
    yield Case("Pow, cube", "y = Pow(x, k)", x=x, k=3.0)
    yield Case("Pow, 0.3", "y = Pow(x, k)", x=between(0, 9, *shape), k=0.3)
    yield Case("Mod, floats", "y = Mod<fmod=1>(x, k)", x=between(0, 99, *shape), k=1.0)
    yield Case(
        "Mod, int64", "y = Mod(x, z)", x=indices(9999, *shape), z=between(1, 99, *shape, dtype="int64")
    )
    yield Case("Div, int64", "y = Div(x, k)", x=indices(9999, *shape), k=80)
    yield Case("Add, bytes", "y = Add(x, x)", x=indices(99, *shape, dtype="uint8"))
    yield Case("Tanh, float64", "y = Tanh(x)", x=given(*shape, dtype="float64"))
    yield Case("Exp, float64", "y = Exp(x)", x=given(*shape, dtype="float64"))
    yield Case("Cast to float16", "y = Cast<to=10>(x)", x=x)
    yield Case("CastLike, int64", "y = CastLike(x, k)", x=x, k=1)
    yield Case("PRelu", "y = PRelu(x, w)", x=given(1, 64, side(56, n), side(56, n)), w=weights(64, 1, 1))
    yield Case("Mul, boxes", "y = Mul(x, w)", x=given(25200 * n, 4), w=weights(4))
    yield Case("Sub, all pairs", "y = Sub(x, z)", x=given(200 * n, 1, 2), z=given(1, 200, 2))
    yield Case("QuantizeLinear", "y = QuantizeLinear(x, s, z)", x=x, s=0.05, z=np.uint8(128))
    yield Case("DequantizeLinear", "y = DequantizeLinear(x, s)", x=indices(99, *shape, dtype="int8"), s=0.05)
    yield Case("DynamicQuantizeLinear", "y, y2, y3 = DynamicQuantizeLinear(x)", x=x)
    yield Case("Dropout and Identity", "t = Dropout(x); y = Identity(t)", x=x)


def movement(n: int) -> Iterator[Case]:
    s, rows = side(56, n), 128 * n
    image, tokens = given(1, 64, s, s), given(1, rows, 768)
    for name, order, x in [
        ("to channels last", "0, 2, 3, 1", image),
        ("to channels first", "0, 3, 1, 2", given(1, s, s, 64)),
        ("a photo to planes", "0, 3, 1, 2", given(1, 4 * s, 4 * s, 3)),
        ("planes to a photo", "0, 2, 3, 1", given(1, 3, 4 * s, 4 * s)),
        ("heads", "0, 2, 1, 3", given(1, rows, 12, 64)),
        ("keys", "0, 2, 3, 1", given(1, rows, 12, 64)),
        ("a matrix", "1, 0", given(side(512, n), side(512, n))),
        ("bytes", "2, 0, 1", indices(255, 4 * s, 4 * s, 3, dtype="uint8")),
    ]:
        yield Case(f"Transpose, {name}", f"y = Transpose<perm=[{order}]>(x)", x=x)
    yield Case(
        "channel shuffle",
        "a = Reshape(x, s); b = Transpose<perm=[0, 2, 1, 3]>(a); t = Shape(x); y = Reshape(b, t)",
        x=image,
        s=[1, 2, 32, -1],
    )
    yield Case("Flatten", "a = Unsqueeze(x, k); b = Squeeze(a, k); y = Flatten(b)", x=image, k=[0])
    yield Case("Concat, channels", "y = Concat<axis=1>(x, z)", x=image, z=image)
    yield Case(
        "Concat, columns", "y = Concat<axis=1>(x, z, x, z)", x=given(25200 * n, 1), z=given(25200 * n, 1)
    )
    yield Case("Split, thirds", "y, y2, y3 = Split<axis=2, num_outputs=3>(x)", x=tokens)
    yield Case("Split, boxes", "y, y2, y3, y4 = Split<axis=1, num_outputs=4>(x)", x=given(25200 * n, 4))
    yield Case(
        "Slice, every other", "y = Slice(x, a, b, k, d)", x=image, a=[0, 1], b=[s, s], k=[2, 3], d=[2, 2]
    )
    yield Case("Slice, reversed", "y = Slice(x, a, b, k, d)", x=tokens, a=[-1], b=[-999], k=[2], d=[-1])
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Case(f"Pad, {mode}", f'y = Pad<mode="{mode}">(x, p)', x=image, p=[0, 0, 3, 3] * 2)
    yield Case("CenterCropPad", "y = CenterCropPad<axes=[2, 3]>(x, s)", x=image, s=[s - 8, s + 8])
    yield Case("Expand", "y = Expand(x, s)", x=given(1, 2, 1, rows, 64), s=[1, 2, 7, rows, 64])
    yield Case("Tile", "y = Tile(x, r)", x=given(rows, 100), r=[2, 4])
    yield Case("Tile, pairs", "y = Tile(x, r)", x=given(25200 * n, 2), r=[1, 2])
    for mode in ("DCR", "CRD"):
        yield Case(f"DepthToSpace, {mode}", f'y = DepthToSpace<blocksize=2, mode="{mode}">(x)', x=image)
    yield Case("SpaceToDepth", "y = SpaceToDepth<blocksize=2>(x)", x=image)
    yield Case("Trilu", "y = Trilu(x)", x=given(n, 256, 256))
    yield Case("EyeLike", "e = EyeLike(x); y = Add(x, e)", x=given(side(256, n), side(256, n)))
    yield Case("OneHot", "y = OneHot(i, d, v)", i=indices(256, 512 * n), d=256, v=[0.0, 1.0])
    yield Case(
        "Range and ConstantOfShape",
        "c = Size(x); r = Range(zero, c, one); s = Shape(x); z = ConstantOfShape<value=int64[1] {2}>(s);"
        "a = Add(x, r); y = Mul(a, z)",
        x=indices(9, 65536 * n),
        zero=0,
        one=1,
    )
    yield Case("Gather, embeddings", "y = Gather(w, i)", w=weights(30000, 384), i=indices(30000, 1, rows))
    yield Case("Gather, columns", "y = Gather<axis=1>(x, i)", x=given(rows, 1000), i=indices(1000, 500))
    yield Case("Gather, boxes", "y = Gather(x, i)", x=given(25200, 4), i=indices(25200, 5000 * n))
    yield Case(
        "GatherElements", "y = GatherElements<axis=1>(x, i)", x=given(rows, 999), i=indices(999, rows, 500)
    )
    yield Case("GatherND", "y = GatherND(x, i)", x=given(100, 100, 32), i=indices(100, 4000 * n, 2))
    yield Case("ReverseSequence", "y = ReverseSequence(x, k)", x=given(rows, 8, 128), k=indices(rows, 8))
