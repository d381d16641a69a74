"""Runs the `sureshot` command."""

import os
import subprocess
import sys
from pathlib import Path

from helpers.places import BUILD

# The build folder holds python/sureshot and bin/sureshot.
COMMAND = BUILD / "bin/sureshot"


def command(*arguments: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments: str | Path, status: int = 1) -> str:
    """The message of a command that must fail and leave the folder as it was."""
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = command(*arguments, status=status)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert result.stderr.startswith("error: ")
    return result.stderr


def verify(*arguments, status=0):
    """The command finds the Python beside it, or else that on the PATH."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run([COMMAND, "verify", *arguments], capture_output=True, text=True, env=environment)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr
