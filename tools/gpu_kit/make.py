"""Assembles the kit from a build without LLVM."""

import argparse
import io
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "enter_venv.py"))

import numpy as np

from eval_tuner.onnx_tests.cases import as_files, cases
from scripting.places import ROOT

MOST_BYTES = 40_000_000
LARGEST_CASE_BYTES = 200_000

SCRIPTS = [
    "dataset_generate/*.*",
    "dataset_generate/layers/*.py",
    "eval_tuner/**/*.py",
    "scripting/**/*.py",
    "train_model/*.py",
    "tools/enter_venv.py",
    "tools/gpu_kit/*.py",
    "LICENSE",
]
# In plain Python; the machine may be offline. Progress bars need none of rich's own dependencies.
LIBRARIES = ("rich", "tabulate")
COMMANDS = ("verdict", "check", "sample", "score", "bench", "sweep", "table")
# The part of the package that needs no native module, and so suits any Python.
PACKAGE = [
    "sureshot/_arguments.py",
    "sureshot/_command.py",
    "sureshot/_compare.py",
    "sureshot/_error.py",
    "sureshot/_options.py",
    "sureshot/tuner/*.py",
]
PACKAGE_INIT = "from sureshot._error import Error\n"
# Every Linux has these, and they must be its own.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")

COMMAND = """#!/bin/sh
kit=$(dirname "$(dirname "$(realpath "$0")")")
LD_LIBRARY_PATH="$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" exec "$kit/libexec/sureshot" "$@"
"""
ENTRY = """#!/bin/sh
kit=$(dirname "$(realpath "$0")")
# The working directory may be a checkout, whose modules have the same names.
export PYTHONSAFEPATH=1 PYTHONPATH="$kit${PYTHONPATH:+:$PYTHONPATH}"
export ORT_DISABLE_TELEMETRY=1
exec python3 -u -m tools.gpu_kit.NAME "$@"
"""


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


def copy_files(root: Path, patterns: list[str], kit: Path) -> None:
    for source in (path for pattern in patterns for path in root.glob(pattern)):
        copy = kit / source.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)


def copy_programs(build: Path, kit: Path) -> None:
    programs = {build / "bin/sureshot": kit / "libexec/sureshot"}
    for name in ("libsureshot_runtime.so.0", "libsureshot_compiler.so", "libsureshot_emulator.so"):
        programs[build / "lib" / name] = kit / "lib" / name
    for source, copy in programs.items():
        subprocess.run(["strip", "-o", copy, source], check=True)
        for name, path in re.findall(
            r"(\S+) => (/.*) \(", subprocess.check_output(["ldd", source], text=True)
        ):
            if not SYSTEM_LIBRARIES.match(name) and not name.startswith("libsureshot"):
                shutil.copyfile(path, kit / "lib" / name)
    write_script(kit / "bin/sureshot", COMMAND)


def copy_scripts(kit: Path) -> None:
    copy_files(ROOT, SCRIPTS, kit)
    copy_files(ROOT / "python", PACKAGE, kit)
    (kit / "sureshot/__init__.py").write_text(PACKAGE_INIT)
    for name in COMMANDS:
        write_script(kit / name, ENTRY.replace("NAME", name))


def write_cases(path: Path) -> None:
    """ONNX's own tests that pass, as files, so that the kit does not depend on a release of onnx."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for case in cases():
            if not (frozen := as_files(case)):
                continue
            model, inputs = frozen
            files = {"model.onnx": model.SerializeToString()}
            for name, arrays in (("inputs.npz", inputs), ("expected.npz", case.expected)):
                np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
                files[name] = buffer.getvalue()
            if sum(map(len, files.values())) <= LARGEST_CASE_BYTES:
                for name, data in files.items():
                    archive.writestr(f"{case.name}/{name}", data)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("kit", type=Path)
    arguments = parser.parse_args()
    kit = arguments.kit

    # Results that have come back from a GPU stay.
    for old in kit.glob("*"):
        if old.name != "results":
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--no-deps",
        "--target",
        str(kit),
    ]
    subprocess.run([*pip, "--constraint", ROOT / "tools/requirements/dev.txt", *LIBRARIES], check=True)
    shutil.rmtree(kit / "bin", ignore_errors=True)
    for folder in ("bin", "lib", "libexec"):
        (kit / folder).mkdir()
    copy_programs(arguments.build, kit)
    copy_scripts(kit)
    write_cases(kit / "cases.zip")

    size = sum(
        path.stat().st_size
        for path in kit.rglob("*")
        if path.is_file() and kit / "results" not in path.parents
    )
    print(f"Wrote {kit}: {size / 1e6:.1f} MB. On the GPU machine, run its {', '.join(COMMANDS)}.")
    return 0 if size <= MOST_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
