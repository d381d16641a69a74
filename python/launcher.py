#!python
"""Installed as the `sureshot` command. It starts the real one, which lies in the package."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("sureshot")  # importing it would take longer than most commands do
if package is None or package.origin is None:
    sys.exit(f"error: {sys.executable} has no sureshot package")

for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
# `sureshot verify` looks for Python beside the name that the command has.
name = os.path.join(os.path.dirname(sys.executable), "sureshot")
os.execv(os.path.join(os.path.dirname(package.origin), "bin/sureshot"), [name, *sys.argv[1:]])
