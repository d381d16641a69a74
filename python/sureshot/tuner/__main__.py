"""Starts the scripts that are installed with the package."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from sureshot._command import command

SCRIPTS = {
    "prior": "dataset_generate/prior.py",
    "sampling": "dataset_generate/sampling.py",
    "train": "train_model/train.py",
    "score": "eval_tuner/score.py",
    "search": "eval_tuner/search.py",
    "tune": "eval_tuner/tune.py",
    "main": "main.sh",
    "get_result": "get_result.py",
}
NEEDED = ("onnx", "onnxruntime", "rich", "tabulate")


def main() -> None:
    name, *flags = sys.argv[1:] or [""]
    if name not in SCRIPTS:
        print(f"usage: python -m sureshot.tuner {'|'.join(SCRIPTS)} [FLAGS]", file=sys.stderr)
        sys.exit(0 if name in ("-h", "--help") else 2)
    if missing := [module for module in NEEDED if not importlib.util.find_spec(module)]:
        print(f"Installing {', '.join(missing)} into {sys.prefix}", file=sys.stderr)
        if subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", *missing]) != 0:
            sys.exit(1)

    # In a checkout's build, this file is a link to its source.
    here = Path(__file__).resolve()
    root = installed if (installed := here.parents[1] / "_scripts").exists() else here.parents[3]
    script = root / SCRIPTS[name]
    program = "bash" if script.suffix == ".sh" else sys.executable
    path = os.pathsep.join([os.path.dirname(sys.executable), str(command().parent), *os.get_exec_path()])
    os.execvpe(program, [program, str(script), *flags], os.environ | {"PATH": path})


if __name__ == "__main__":
    main()
