"""Types for the scripts' options. Each raises `ValueError` for argparse to report."""

import math

LAYOUTS = ("NCHW", "NHWC")
PRECISIONS = ("fp32", "tf32", "fp16", "bf16", "int8")


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise ValueError(text)
    return value


def duration(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise ValueError(text)
    return value


def dim(text: str) -> tuple[str, int]:
    """Such as seq=128."""
    name, size = text.rsplit("=", 1)
    return name, int(size)


def shape(text: str) -> tuple[str, tuple[int, ...]]:
    """Such as input=1x3x224x224."""
    name, sizes = text.rsplit("=", 1)
    return name, tuple(map(int, sizes.split("x")))
