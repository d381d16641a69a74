"""Lists the shapes of the held-out networks' kernels, which sampling and training skip."""

import itertools
import json
from pathlib import Path

from eval_tuner.networks.catalog import HELD_OUT_QUANTIZED, find_workload
from eval_tuner.picks.references import REFERENCES, read_references
from scripting.splits import HELD_OUT, HELD_OUT_FAMILIES, Shape, shape_of
from sureshot import tuner

CPU = "x86-64-v4-bf16"  # it has every kind of product


def _shapes(name: str, target: str, precision: str, files: list[Path]) -> set[Shape]:
    """Those that a compile gives a network, and those that its reference timings in these files have."""
    workload = find_workload(name)
    compiled = (
        tuner.kernels(workload.path, target=target, dims=workload.dims, as_written=each, precision=precision)
        for each in (False, True)
    )
    timed = ([each.kernel for each in read_references(path, "host").get(name, [])] for path in files)
    return {shape_of(kernel) for kernels in (*compiled, *timed) for kernel in kernels}


def family_shapes() -> set[Shape]:
    return {shape for name in HELD_OUT_FAMILIES for shape in _shapes(name, CPU, "fp32", [])}


def held_out_json() -> str:
    """A list for each float network in fp32, one of what their narrow forms add, and one of the families'."""
    plain = [REFERENCES / f"{kind}.jsonl.xz" for kind in ("cpu", "cuda")]
    narrow = list(REFERENCES.glob("cpu-*.jsonl.xz"))
    lists = {
        name: _shapes(name, CPU, "fp32", plain) | _shapes(name, "cuda:sm_90", "fp32", []) for name in HELD_OUT
    }
    forms = [
        *itertools.product(HELD_OUT, ("bf16", "int8")),
        *itertools.product(HELD_OUT_QUANTIZED, ("fp32",)),
    ]
    more = {shape for name, precision in forms for shape in _shapes(name, CPU, precision, narrow)}
    lists["narrow"] = more.difference(*lists.values())
    lists["families"] = family_shapes()
    lines = (
        f'  "{name}": {json.dumps(sorted(shapes), separators=(",", ":"))}' for name, shapes in lists.items()
    )
    return "\n".join(["{", ",\n".join(lines), "}"])
