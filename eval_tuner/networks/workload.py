"""A model file with its open dimensions fixed: all that it takes to compile it and to make its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import onnx

import sureshot
from eval_tuner.checking.inputs import Tensors, seeded_input


@dataclass(frozen=True)
class Workload:
    name: str
    path: Path
    dims: Mapping[str, int] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    original: "Workload | None" = None  # the float model, if this one is quantised

    def compile_options(self) -> list[str]:
        dims = [f"--dim={name}={size}" for name, size in self.dims.items()]
        shapes = [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in self.shapes.items()]
        return dims + shapes

    def inputs(self, seed: int = 0) -> Tensors:
        graph = onnx.load(self.path, load_external_data=False).graph
        weights = {initializer.name for initializer in graph.initializer}
        inputs = {}
        for value in graph.input:
            if value.name not in weights:
                dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
                inputs[value.name] = seeded_input(value.name, self._shape(value), dtype, seed)
        return inputs

    def _shape(self, value: onnx.ValueInfoProto) -> tuple[int, ...]:
        if value.name in self.shapes:
            return self.shapes[value.name]
        shape = []
        for dim in value.type.tensor_type.shape.dim:
            if dim.HasField("dim_value"):
                shape.append(dim.dim_value)
            elif dim.dim_param in self.dims:
                shape.append(self.dims[dim.dim_param])
            else:
                flag = f"--dim {dim.dim_param}=N" if dim.dim_param else f"--shape {value.name}=AxBx..."
                raise sureshot.Error(f'{self.path}: input "{value.name}" has an open dimension; add {flag}')
        return tuple(shape)
