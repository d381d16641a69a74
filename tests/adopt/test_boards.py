"""What `./dev board` builds, and a standalone project, under qemu."""

import json
from pathlib import Path

import numpy as np
import onnx
from outside import CHECK, ROOT, sh
from resnet import expected

from eval_tuner.checking.accuracy import TOLERANCE, relative_error
from helpers import integer_models

ARM_LIBRARIES = ROOT / "build/aarch64/libraries"
QEMU = (
    "qemu-aarch64 -L /usr/aarch64-linux-gnu -E "
    f"LD_LIBRARY_PATH={ARM_LIBRARIES}/lib/aarch64-linux-gnu:{ARM_LIBRARIES}/usr/lib/aarch64-linux-gnu"
)


def test_an_export_for_aarch64():
    Path("main.c").write_text("""
#include <stdio.h>
#include "arm/model.h"
static float image[3 * 224 * 224], scores[1000];
int main(void) {
  if (fread(image, sizeof image, 1, stdin) != 1) return 1;
  if (cpu_init(NULL, 2) != 0 || kernel_entry(image, scores) != 0) return 1;
  fwrite(scores, sizeof scores, 1, stdout);
  return cpu_free();
}""")
    sh("sureshot export model.onnx --target aarch64 -o arm")
    sh("aarch64-linux-gnu-gcc -O2 main.c arm/model.c arm/kernels.o -pthread -o arm/main")
    sh(f"cd arm; {QEMU} main <../image.raw >../scores.raw")
    assert relative_error(np.fromfile("scores.raw", np.float32), expected()) <= TOLERANCE


def test_the_runtime_on_a_board():
    sh(f"cp -r {ROOT}/dist/aarch64 board")
    board = f"{QEMU} board/bin/sureshot"
    sh(f"{board} target -o board.json; sureshot compile model.onnx --target board.json; {board} {CHECK}")
    assert "median" in sh(f"{board} bench model.sshot")
    assert "cannot compile" in sh(f"! {board} compile model.onnx 2>&1")


def test_a_board_takes_the_target_that_its_cpu_has():
    model, feed, outputs = integer_models.matmul()
    onnx.save(model, "model.onnx")
    np.savez("in.npz", **feed)
    np.savez("out.npz", **outputs)
    sh("sureshot compile model.onnx --target aarch64,aarch64-dot,aarch64-bf16")
    for cpu, name in {"cortex-a53": "aarch64", "neoverse-n1": "aarch64-dot", "max": "aarch64-bf16"}.items():
        board = f"{QEMU} -cpu {cpu} {ROOT}/dist/aarch64/bin/sureshot"
        assert json.loads(sh(f"{board} target"))["name"] == name
        sh(f"{board} {CHECK}")
