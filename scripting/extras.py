"""Large dependencies that few runs need, installed on first use."""

import importlib.util
import subprocess
import sys

from scripting.places import ROOT

REQUIREMENTS = ROOT / "tools/requirements"


def require(extra: str, *modules: str, alone: bool = False) -> None:
    """Installs the pinned packages of `extra` unless all of `modules` are there.

    With `alone`, their own dependencies are left out.
    """
    if all(importlib.util.find_spec(module) for module in modules):
        return
    print(f"Installing {', '.join(modules)} into {sys.prefix}", file=sys.stderr)
    command = [sys.executable, "-m", "pip", "install", "--quiet", "-r", str(REQUIREMENTS / f"{extra}.txt")]
    subprocess.run([*command, *(["--no-deps"] if alone else [])], stdout=sys.stderr, check=True)
    importlib.invalidate_caches()
