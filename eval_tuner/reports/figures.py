"""Figures as text."""

import platform
import re
from pathlib import Path


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{1 if seconds >= 0.01 else 2}f}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.2f}"


def count_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def cpu_name() -> str:
    match = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()
