"""Commands and environments outside the checkout."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHECK = "run model.sshot --inputs in.npz --expect out.npz"


def sh(script, **environment):
    return subprocess.check_output(["sh", "-ec", script], text=True, env=os.environ | environment)


def alone(installed, script, **environment):
    """With no program but the environment's own."""
    environment |= {"PATH": str(installed), "ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.check_output(["/bin/sh", "-ec", script], text=True, env=environment)


def wheel_for(python, processor):
    (wheel,) = (ROOT / "dist").glob(f"*-cp{python.replace('.', '')}-manylinux_*_{processor}.whl")
    return wheel


def environment_with(requirement, python, folder):
    sh(f"{python} -m venv {folder}; {folder}/bin/pip -q install '{requirement}'")
    return folder / "bin"
