"""python -m tools.wheels PROCESSOR: writes a wheel for each Python into dist/."""

import json
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from tools.wheels.kit import PROCESSORS, PYTHONS, ROOT, Kit, run_logged
from tools.wheels.licences import copy_with_licences

_HOST = Kit("x86_64")
_BUILD_WHEEL = (
    "import json, sys, scikit_build_core.build as b; b.build_wheel(sys.argv[1], json.loads(sys.argv[2]))"
)


def _build(kit: Kit, version: str, folder: Path) -> Path:
    """All versions share one build folder, where only the bindings depend on Python's headers."""
    defines = kit.cmake_defines | {"Python_INCLUDE_DIR": kit.python(version) / f"include/python{version}"}
    settings = {f"cmake.define.{name}": str(value) for name, value in defines.items()}
    settings |= {
        "build-dir": str(kit.folder / "build"),
        "build.tool-args": f"-j{len(os.sched_getaffinity(0))}",
    }
    environment = {
        "PYTHONPATH": sysconfig.get_path("purelib"),  # the back end and pybind11 suit any Python
        "_PYTHON_HOST_PLATFORM": f"linux-{kit.processor}",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{version.replace('.', '')}-{kit.processor}-linux-gnu.so",
    }
    python = _HOST.python(version) / "bin/python"
    command = [python, "-BP", "-c", _BUILD_WHEEL, folder, json.dumps(settings)]
    run_logged([*map(str, command)], kit.folder / "build.log", **environment)
    return next(folder.glob("*.whl"))


def _bundle(kit: Kit, wheel: Path, folder: Path) -> Path:
    """auditwheel refuses a wheel that needs more than its tag promises.

    It takes no tag of another processor, but gives such a wheel the oldest that suits it.
    """
    tag = kit.tag if kit == _HOST else "auto"
    programs = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    paths = os.pathsep.join(map(str, [*kit.library_folders, kit.sysroot / "lib64"]))
    options = [f"--plat={tag}", "--only-plat", f"--ldpaths={paths}", f"--wheel-dir={folder}"]
    run_logged(["auditwheel", "repair", *options, wheel], kit.folder / "auditwheel.log", PATH=programs)
    return next(folder.glob("*.whl"))


def main(processor: str) -> None:
    if processor not in PROCESSORS:
        sys.exit(f"error: wheels are built for {' or '.join(PROCESSORS)}, not for {processor}")
    kit = Kit(processor)
    _HOST.add_pythons()
    kit.add_pythons()
    kit.add_compiler()
    kit.add_libraries()
    (ROOT / "dist").mkdir(exist_ok=True)
    for version in PYTHONS:
        print(f"==> Building for Python {version} on {processor}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            wheel = _bundle(kit, _build(kit, version, Path(folder, "plain")), Path(folder, "bundled"))
            copy_with_licences(wheel, destination := ROOT / "dist" / wheel.name, kit.libraries)
        print(f"wrote {destination}: {destination.stat().st_size / 1e6:.1f} MB", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
