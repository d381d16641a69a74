"""Lists the shapes of the held-out networks' kernels, which sampling and training skip."""

import json

from eval_tuner.networks.catalog import HELD_OUT_QUANTIZED, find_workload
from eval_tuner.picks.references import REFERENCES, read_references
from scripting.splits import HELD_OUT, shape_of
from sureshot import tuner

CPU = "x86-64-v4-bf16"  # it has every kind of product

#: Targets, and the precisions that a float network is compiled in for each.
COMPILES = {CPU: ("fp32", "bf16", "int8"), "cuda:sm_90": ("fp32",)}


def held_out_json() -> str:
    """The shapes that a compile gives each network, and those that its reference timings have."""
    timed = [read_references(path, "host") for path in REFERENCES.glob("*.jsonl.xz")]
    lines = []
    for workload in map(find_workload, (*HELD_OUT, *HELD_OUT_QUANTIZED)):
        shapes = {
            shape_of(kernel)
            for target, precisions in ({CPU: ("fp32",)} if workload.original else COMPILES).items()
            for precision in precisions
            for as_written in (False, True)
            for kernel in tuner.kernels(
                workload.path, target=target, dims=workload.dims, as_written=as_written, precision=precision
            )
        }
        shapes |= {shape_of(each.kernel) for networks in timed for each in networks.get(workload.name, [])}
        lines.append(f'  "{workload.name}": {json.dumps(sorted(shapes), separators=(",", ":"))}')
    return "\n".join(["{", ",\n".join(lines), "}"])
