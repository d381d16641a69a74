"""Puts ResNet-18 into a folder, with an input and ONNX Runtime's result."""

import shutil
import sys
from pathlib import Path

import numpy as np


def write(folder):
    from eval_tuner.checking.reference import Reference
    from eval_tuner.networks.catalog import find_workload

    workload = find_workload("resnet-18")
    shutil.copy(workload.path, folder / "model.onnx")
    inputs = workload.inputs()
    np.savez(folder / "in.npz", **inputs)
    inputs["input"].tofile(folder / "image.raw")
    np.savez(folder / "out.npz", **Reference(workload.path).run(inputs))


def expected():
    return np.load("out.npz")["output"][0]


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    write(Path(sys.argv[1]))
