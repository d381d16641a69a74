"""Runs models that are compiled for Arm, as standalone projects under qemu."""

import json
import math
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers.cli import command

needs_qemu = pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")),
    reason="there is no cross compiler or no qemu; ./dev test installs them",
)

# For each target, a CPU of qemu's that runs it; and the extensions that each of those has.
CPU_FOR = {
    "aarch64": "cortex-a53",
    "aarch64-dot": "neoverse-n1",
    "aarch64-i8mm": "max",
    "aarch64-bf16": "max",
}
EXTENSIONS_OF = {"cortex-a53": set(), "neoverse-n1": {"dotprod"}, "max": {"dotprod", "i8mm", "bf16"}}

# It reads the inputs, and writes the number of the target that it has taken and then the outputs.
_MAIN = """
#include "model.c"
#include <stdio.h>
{buffers}
int main(void) {{
  if ({reads} cpu_init(NULL, 2) != 0 || kernel_entry({arguments}) != 0) return 1;
  putchar(best_target());
  {writes}
  return cpu_free();
}}
"""


def cross_compile(folder, program, *arguments, compiler="gcc"):
    flags = ["-O1", "-static", "-pthread", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(
        [f"aarch64-linux-gnu-{compiler}", *flags, *arguments, "-o", program], cwd=folder, check=True
    )


def emulate(folder, cpu, program, *arguments, given=b""):
    line = ["qemu-aarch64", "-cpu", cpu, program, *arguments]
    return subprocess.run(line, cwd=folder, input=given, capture_output=True, timeout=120)


def _bytes_of(tensor):
    return math.prod(tensor["shape"]) * np.dtype(tensor["dtype"]).itemsize


class ArmProgram:
    """A model of fixed sizes, built once in `folder`. The flags are those of `sureshot compile`."""

    def __init__(self, model, target, folder, *flags):
        onnx.save(model, folder / "model.onnx")
        self.project = folder / "project"
        for name, result in (("compile", folder / "model.sshot"), ("export", self.project)):
            command(name, folder / "model.onnx", "--target", target, *flags, "-o", result)
        self.info = json.loads(command("inspect", folder / "model.sshot", "--json").stdout)
        self.targets = [self.info["target"], *self.info.get("better_targets", [])]

        sizes = [_bytes_of(tensor) for tensor in self.info["inputs"] + self.info["outputs"]]
        tensors, inputs = list(enumerate(sizes)), len(self.info["inputs"])
        source = _MAIN.format(
            buffers="".join(f"static _Alignas(64) char t{i}[{size} + 1];" for i, size in tensors),
            reads="".join(f"fread(t{i}, 1, {size}, stdin) != {size} || " for i, size in tensors[:inputs]),
            arguments=", ".join(f"(void*)t{i}" for i, _ in tensors),
            writes="".join(f"fwrite(t{i}, 1, {size}, stdout);" for i, size in tensors[inputs:]),
        )
        (self.project / "main.c").write_text(source)
        cross_compile(self.project, "main", "main.c", "kernels.o")

    def run(self, feed, cpu):
        """The outputs by their names, and the target whose code has computed them."""
        given = b"".join(np.asarray(feed[x["name"]], x["dtype"]).tobytes() for x in self.info["inputs"])
        result = emulate(self.project, cpu, "main", given=given)
        assert result.returncode == 0, result.stderr
        outputs, offset = {}, 1
        for tensor in self.info["outputs"]:
            values = np.frombuffer(result.stdout, tensor["dtype"], math.prod(tensor["shape"]), offset)
            outputs[tensor["name"]] = values.reshape(tensor["shape"])
            offset += values.nbytes
        return outputs, self.targets[result.stdout[0]]


def run_on_arm(model, feed, target, *flags, cpu=None):
    """The outputs by their names; by default on the least CPU that has all of the target's features."""
    with tempfile.TemporaryDirectory() as folder:
        return ArmProgram(model, target, Path(folder), *flags).run(feed, cpu or CPU_FOR[target])[0]
