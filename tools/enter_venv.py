"""Moves the running script into the checkout's .venv, whichever Python started it.

A script in a top-level folder runs this before it imports anything but the standard library:

    if __name__ == "__main__":
        runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools/enter_venv.py"))

After that, `sureshot` and the checkout's own folders, such as `eval_tuner`, can be imported, and ONNX
Runtime sends no telemetry.
"""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
IS_CHECKOUT = (ROOT / "dev").exists()  # an installed copy, or the GPU kit's, stays with its own Python

if IS_CHECKOUT and Path(sys.prefix).resolve() != VENV.resolve():
    python = VENV / "bin/python"
    if not python.exists():
        sys.exit(f"error: {VENV} is not set up; run {ROOT / 'dev'} build")
    script = str(sys.modules["__main__"].__file__)  # runpy has put this file's name in sys.argv[0]
    os.execv(python, [str(python), script, *sys.argv[1:]])

sys.path.insert(0, str(ROOT))
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
