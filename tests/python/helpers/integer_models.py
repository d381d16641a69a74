"""Small quantised models with zero points and odd sizes. Each comes with a feed and its exact outputs."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from helpers.one_node import f32, parse


def _draw(random, dtype, *shape):
    """A third of the values lie at the ends of the range, where a sum of two products overflows 16 bits."""
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return random.integers(least - 64, most + 65, shape).clip(least, most).astype(dtype)


def matmul(left=np.uint8, right=np.int8):
    random = np.random.default_rng(0)
    x, w = _draw(random, left, 13, 131), _draw(random, right, 131, 37)
    x_zero, w_zero = np.array(7, left), _draw(random, right, 37)
    model = parse(
        f"g ({np.dtype(left)}[13, 131] x) => (y) {{ y = MatMulInteger(x, w, x_zero, w_zero) }}",
        **{"w": w, "x_zero": x_zero, "w_zero": w_zero},
    )
    return model, {"x": x}, {"y": (x.astype(np.int32) - x_zero) @ (w.astype(np.int32) - w_zero)}


def _sums(x, zero, w, stride=1, groups=1):
    side = w.shape[-1]
    padded = np.pad(x[0].astype(np.int32) - zero, [(0, 0), *[(side // 2, side // 2)] * 2])
    windows = sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]
    parts = zip(np.split(windows, groups), np.split(w.astype(np.int32), groups), strict=True)
    return np.concatenate([np.einsum("chwij,fcij->fhw", *part) for part in parts])[None]


def convolutions():
    """A strided layer, a depthwise one and a pointwise one, which requantise; and one that gives its sums."""
    random = np.random.default_rng(1)
    x = _draw(random, np.uint8, 1, 5, 19, 15)
    constants = {"one": f32(1), "z0": np.array(121, np.uint8), "none": np.array(0, np.int8)}
    nodes, value = [], x
    for i, (shape, stride, groups) in enumerate(
        [((27, 5, 3, 3), 2, 1), ((27, 1, 3, 3), 1, 27), ((35, 27, 1, 1), 1, 1)]
    ):
        w, bias = _draw(random, np.int8, *shape), random.integers(-9000, 9000, shape[0], np.int32)
        scales = f32(2.0 ** -random.integers(9, 12, shape[0]))  # so that only the last step rounds
        zero = np.array(100 + 17 * i, np.uint8)
        constants |= {f"w{i}": w, f"b{i}": bias, f"s{i}": scales, f"z{i + 1}": zero}
        window = f"strides = {[stride] * 2}, pads = {[shape[-1] // 2] * 4}, group = {groups}"
        nodes.append(
            f"x{i + 1} = QLinearConv <{window}>(x{i}, one, z{i}, w{i}, s{i}, none, one, z{i + 1}, b{i})"
        )
        sums = _sums(value, constants[f"z{i}"], w, stride, groups) + bias[:, None, None]
        value = (np.rint(sums * scales[:, None, None]) + zero).clip(0, 255).astype(np.uint8)

    last = _draw(random, np.int8, 19, 35, 3, 3)
    nodes.append("y = ConvInteger <pads = [1, 1, 1, 1]> (x3, last, z3, last_zero)")
    constants |= {"last": last, "last_zero": np.array(-3, np.int8)}
    model = parse(f"g (uint8{list(x.shape)} x0) => (x3, y) {{ {' '.join(nodes)} }}", **constants)
    return model, {"x0": x}, {"x3": value, "y": _sums(value, constants["z3"], last.astype(np.int32) + 3)}
