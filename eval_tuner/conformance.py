"""ONNX's own operator tests, in the form that a compiler needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from eval_tuner.inputs import Tensors

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ("node", "pytorch-converted", "pytorch-operator")

# The inputs whose values decide a shape. ONNX's tests feed them; a compiler needs them as constants.
SHAPE_INPUTS = {
    "ConstantOfShape": [0],
    "Dropout": [2],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Resize": [2, 3],
    "Slice": [1, 2, 3, 4],
    **{name: [1] for name in ["Expand", "Reshape", "Split", "Squeeze", "Tile", "Unsqueeze"]},
}


@dataclass(frozen=True)
class Case:
    folder: Path
    model: onnx.ModelProto
    inputs: Tensors

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}-{self.folder.name}"

    @property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.model.graph.node}

    def expected(self) -> Tensors:
        return _read(self.folder, "output", list(self.model.graph.output))


def _read(folder: Path, kind: str, infos: Sequence[onnx.ValueInfoProto]) -> Tensors:
    paths = [folder / "test_data_set_0" / f"{kind}_{i}.pb" for i in range(len(infos))]
    return {
        info.name: numpy_helper.to_array(onnx.load_tensor(path))
        for info, path in zip(infos, paths, strict=True)
    }


def cases() -> Iterator[Case]:
    """Those whose inputs are all tensors."""
    for folder in (folder for suite in SUITES for folder in sorted((DATA / suite).glob("test_*"))):
        model = onnx.load(folder / "model.onnx")
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        fed = [info for info in graph.input if info.name not in constants]
        if not all(info.type.HasField("tensor_type") for info in fed):
            continue
        inputs = _read(folder, "input", fed)
        for node in graph.node:
            positions = [1] if node.op_type.startswith("Reduce") else SHAPE_INPUTS.get(node.op_type, [])
            for name in [name for i, name in enumerate(node.input) if i in positions and name in inputs]:
                graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
        yield Case(folder, model, inputs)


def difference(results: Tensors, expected: Tensors) -> str:
    """What is wrong with a case's results; empty if nothing is."""
    for name, wanted in expected.items():
        try:
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(results[name], wanted, rtol=1e-3, atol=1e-6, strict=True)
            else:
                np.testing.assert_array_equal(results[name], wanted, strict=True)
        except AssertionError as error:
            return f"{name}: {error}"
    return ""
