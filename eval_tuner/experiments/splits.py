"""Lists the shapes of the held-out networks' kernels, which sampling and training skip."""

import json

from eval_tuner.networks.catalog import find_workload
from eval_tuner.picks.references import read_references
from scripting.splits import HELD_OUT, shape_of
from sureshot import tuner


def held_out_json() -> str:
    """The shapes that a compile gives each network, and those that its reference timings have."""
    timed = [read_references(None, target) for target in ("host", "cuda")]
    lines = []
    for workload in map(find_workload, HELD_OUT):
        shapes = {
            shape_of(kernel)
            for target in ("x86-64-v4", "cuda:sm_90")
            for as_written in (False, True)
            for kernel in tuner.kernels(
                workload.path, target=target, dims=workload.dims, as_written=as_written
            )
        }
        shapes |= {shape_of(each.kernel) for networks in timed for each in networks.get(workload.name, [])}
        lines.append(f'  "{workload.name}": {json.dumps(sorted(shapes), separators=(",", ":"))}')
    return "\n".join(["{", ",\n".join(lines), "}"])
