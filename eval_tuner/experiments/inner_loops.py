"""The inner loops of networks' products, as llvm-mca sees them."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import sureshot
from eval_tuner.networks.workload import Workload
from eval_tuner.timing.compiling import compile_seconds
from scripting.tables import markdown_table

ANALYSER = "llvm-mca-19"
TURNS = 100

KERNEL = re.compile(r"^; (\w+) \{.*$", re.MULTILINE)
LOOP = re.compile(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\t(?:j\w+|b\.\w+|cbnz)\t(?:\w+, )?\1$", re.MULTILINE)
MULTIPLY_ADD = re.compile(r"^\t(?:vfmadd\d+ps|fmla)\t", re.MULTILINE)
ACTIVATION = re.compile(r"^\t[vf](?:cm|max|min|div)", re.MULTILINE)
VECTOR_ON_STACK = re.compile(r"^(?=.*(?:%[xyz]mm|\t[qsd])\d)(?=.*(?:%rsp|\[sp))", re.MULTILINE)


@dataclass(frozen=True)
class Core:
    target: str
    triple: str
    model: str  # by LLVM's name
    multiply_adds_per_cycle: int


CORES = (
    Core("x86-64-v3", "x86_64", "znver3", 2),
    Core("x86-64-v4", "x86_64", "skylake-avx512", 2),
    Core("aarch64", "aarch64", "neoverse-n1", 2),
    Core("aarch64", "aarch64", "neoverse-v2", 4),
)


def inner_loops(workload: Workload, target: str) -> Iterator[tuple[str, int]]:
    """Each product's loop with the most multiply-adds and no activation, and the product's operations."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        compile_seconds(workload, folder / "model.sshot", [f"--target={target}", f"--dump={folder}"])
        (listing,) = (path.read_text() for path in folder.glob("*-assembly.s"))
        (manifest,) = (json.loads(path.read_text()) for path in folder.glob("*-manifest.json"))
    flops: Counter[str] = Counter()
    for kernel in manifest["kernels"]:
        flops[kernel["name"]] += kernel["flops"]
    _, *pieces = KERNEL.split(listing)
    for name, code in zip(pieces[::2], pieces[1::2], strict=True):
        loops = [
            body
            for _, body in LOOP.findall(code)
            if MULTIPLY_ADD.search(body) and not ACTIVATION.search(body)
        ]
        if name.startswith(("contraction", "attention")) and loops and flops[name]:
            yield max(loops, key=lambda body: len(MULTIPLY_ADD.findall(body))), flops[name]


def share_of_peak(loop: str, core: Core) -> float:
    command = [ANALYSER, f"-mtriple={core.triple}", f"-mcpu={core.model}", f"-iterations={TURNS}"]
    report = subprocess.run(command, input=loop, capture_output=True, text=True, check=True).stdout
    (cycles,) = re.findall(r"Total Cycles: +(\d+)", report)
    return len(MULTIPLY_ADD.findall(loop)) * TURNS / int(cycles) / core.multiply_adds_per_cycle


def analyse(workloads: Sequence[Workload]) -> str:
    if shutil.which(ANALYSER) is None:
        raise sureshot.Error(f"{ANALYSER} is not on the PATH; Debian's llvm-19 has it")

    rows = []
    for core in CORES:
        print(f"Analysing {core.model}", file=sys.stderr)
        loops = [each for workload in workloads for each in inner_loops(workload, core.target)]
        spilling = sum(bool(VECTOR_ON_STACK.search(loop)) for loop, _ in loops)
        time = sum(flops / share_of_peak(loop, core) for loop, flops in loops)
        share = sum(flops for _, flops in loops) / time
        rows.append([core.target, core.model, str(len(loops)), str(spilling), f"{share:.2f}"])
    return markdown_table(["target", "core", "loops", "that spill", "share of the peak"], rows)
