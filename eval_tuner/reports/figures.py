"""Figures as text."""

import platform
import re
from pathlib import Path

#: What decides the speed of products, by Linux's names for it.
INSTRUCTIONS = {
    "avx2": "AVX2",
    "avx512f": "AVX-512",
    "avx_vnni": "VNNI",
    "avx512_vnni": "VNNI",
    "avx512_bf16": "bf16",
    "amx_tile": "AMX",
    "asimd": "Neon",
    "asimddp": "dot product",
    "i8mm": "i8mm",
    "bf16": "bf16",
}


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{1 if seconds >= 0.01 else 2}f}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.2f}"


def count_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def cpu_name() -> str:
    match = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def describe_cpu() -> str:
    """Such as "AMD EPYC with AVX2, AVX-512, VNNI, bf16"."""
    words = set(Path("/proc/cpuinfo").read_text().split())
    names = dict.fromkeys(name for flag, name in INSTRUCTIONS.items() if flag in words)
    return f"{cpu_name()} with {', '.join(names)}" if names else cpu_name()
