#!/usr/bin/env python3
"""Compiles networks for GPUs, runs their CUDA in the emulator, and checks it against ONNX Runtime.

It needs no GPU, and says nothing about one's speed. Exits with 1 if a result is wrong or a kernel spills.
"""

import argparse
import runpy
import sys
import tempfile
import time
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

import sureshot
from eval_tuner.checking.accuracy import TOLERANCES, worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.networks.catalog import GPU_NETWORKS, find_workload
from eval_tuner.networks.workload import Workload
from eval_tuner.reports.figures import mebibytes
from eval_tuner.rivals.contest import arena_over_bound
from scripting.tables import markdown_table

CONFIGURATIONS = ("sm_75,fp32", "sm_90,fp32", "sm_90,tf32", "sm_90,fp16")
HEADER = [
    "network",
    "target",
    "precision",
    "compile, s",
    "spills",
    "arena, MiB",
    "over bound",
    "emulate, s",
    "error",
]


def check(workload: Workload, capability: str, precision: str) -> tuple[list[str], bool]:
    """A row of the table, and whether all is well."""
    inputs = workload.inputs()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.sshot"
        start = time.perf_counter()
        sureshot.compile(
            workload.path, target=f"cuda:{capability}", precision=precision, dims=workload.dims
        ).save(path)
        compiled = time.perf_counter()
        model = sureshot.load(path, emulate=True)
        results = model.run(inputs)
        emulated = time.perf_counter()

    info = model.info
    error = worst_error(results, Reference(workload.path).run(inputs))
    spills = sum(module["spilled_bytes"] > 0 for module in info["cuda"]["modules"])
    row = [
        *(workload.name, capability, precision, f"{compiled - start:.1f}", str(spills)),
        mebibytes(info["arena_bytes"]),
        f"{arena_over_bound(info['arena_bytes'], info['arena_lower_bound_bytes']):.3f}",
        *(f"{emulated - compiled:.0f}", f"{error:.1e}"),
    ]
    return row, error <= TOLERANCES[precision] and spills == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=GPU_NETWORKS, metavar="NETWORK|FILE")
    parser.add_argument(
        "--only", nargs="+", choices=CONFIGURATIONS, default=CONFIGURATIONS, metavar="sm_90,fp16"
    )
    arguments = parser.parse_args()
    outcomes = []
    try:
        for name in arguments.networks:
            for configuration in arguments.only:
                print(f"Checking {name} for {configuration}", file=sys.stderr)
                outcomes.append(check(find_workload(name), *configuration.split(",")))
    except sureshot.Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(markdown_table(HEADER, [row for row, _ in outcomes]))
    return 0 if all(is_well for _, is_well in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
