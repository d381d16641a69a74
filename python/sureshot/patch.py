"""Runs a Python program with Sureshot in ONNX Runtime's place."""

import argparse
import os
import runpy
import sys

from sureshot._error import Error
from sureshot._ort.patching import patch_onnxruntime


def _main() -> None:
    parser = argparse.ArgumentParser("python -m sureshot.patch", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--no-fallback", action="store_true", help="raises for a model that Sureshot refuses")
    add("--precision", default="fp32", help="the least that is allowed (default: fp32)")
    add("--cache-dir", metavar="DIR", help="where compiled models are kept")
    add("-m", action="store_true", dest="is_module", help="PROGRAM is a module's name")
    add("command", nargs=argparse.REMAINDER, metavar="PROGRAM [ARGS...]")
    given = parser.parse_args()
    if not given.command:
        parser.error("a program is required")
    program = given.command[0]
    if not given.is_module and not os.path.exists(program):
        parser.error(f"there is no file {program}")
    try:
        patch_onnxruntime(not given.no_fallback, given.precision, given.cache_dir)
    except Error as error:
        parser.error(str(error))

    sys.argv = given.command
    if given.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(program))
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    _main()
