"""The kernels to time."""

import itertools
import random
from collections.abc import Iterator, Sequence

from dataset_generate.layers.distribution import Prior
from scripting.measuring.explore import Job
from scripting.splits import held_out_shapes, shape_of
from sureshot.tuner._layer import Sizes

UNPERTURBED = 0.2  # the share of draws that keep their layer's sizes
AS_WRITTEN = 0.25  # the share of layers that stay whole and direct, so that the predictor can judge that too
MOST_OF_A_LAYER = 4  # kernels to time; a layer that is cut into strips gives many that are nearly the same


def draw_kernels(
    prior: Prior,
    seed: int,
    target: str,
    precisions: Sequence[str] = ("fp32",),
    layout: str = "NCHW",
    batch: int = 1,
    uniform: bool = False,
) -> Iterator[Job]:
    """Distinct kernels without end, the same for the same arguments. None has a held-out shape.

    With `uniform`, the prior gives only what each layer computes, and not its sizes.
    """
    seen = set()
    for index in itertools.count():
        rng = random.Random(f"{seed} {index}")
        entry = prior.draw(rng)
        sizes: Sizes = "uniform" if uniform else "own" if rng.random() < UNPERTURBED else "nearby"
        if not (layer := entry.layer.resized(sizes, rng.getrandbits(63), batch)):
            continue
        origin = {"network": "" if uniform else entry.network, "layout": layout, "batch": batch}
        kernels = layer.kernels(target, layout, rng.random() < AS_WRITTEN, precision=rng.choice(precisions))
        for kernel in sorted(kernels, key=lambda kernel: -kernel.count)[:MOST_OF_A_LAYER]:
            if kernel not in seen and shape_of(kernel) not in held_out_shapes():
                seen.add(kernel)
                yield Job(kernel, origin, rng.getrandbits(63))
