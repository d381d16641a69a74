"""The kernels to time."""

import itertools
import random
from collections.abc import Iterator, Sequence

from dataset_generate.layers import draw_task
from dataset_generate.prior import Prior
from scripting.measuring.explore import Job
from scripting.splits import held_out_shapes, shape_of
from sureshot import tuner

AS_WRITTEN = 0.25  # the share of layers that stay whole and direct, so that the predictor can judge that too
MOST_OF_A_LAYER = 4  # the kernels of a chain's outer strips are near copies of its inner ones


def draw_kernels(
    prior: Prior | None,
    seed: int,
    target: str,
    precisions: Sequence[str] = ("fp32",),
    layout: str = "NCHW",
    batch: int = 1,
) -> Iterator[Job]:
    """Distinct kernels without end, the same for the same arguments. None has a held-out shape."""
    seen = set()
    for index in itertools.count():
        rng = random.Random(f"{seed} {index}")
        task = draw_task(rng, prior, batch, layout)
        origin = {"network": task.network, "layout": layout, "batch": batch}
        precision, as_written = rng.choice(precisions), rng.random() < AS_WRITTEN
        kernels = tuner.kernels(task.model, target=target, precision=precision, as_written=as_written)
        own = sorted(
            (kernel for kernel in kernels if task.anchor in kernel.nodes), key=lambda kernel: -kernel.count
        )
        for kernel in own[:MOST_OF_A_LAYER]:
            if kernel not in seen and shape_of(kernel) not in held_out_shapes():
                seen.add(kernel)
                yield Job(kernel, origin, rng.getrandbits(63))
