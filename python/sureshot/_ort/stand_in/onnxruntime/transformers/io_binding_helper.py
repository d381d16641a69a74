"""From names such as "tensor(float)" to the types of NumPy and PyTorch."""

from typing import Any

from sureshot._ort.types import NUMBERS, numpy_type, onnx_name


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return numpy_type(ort_type).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, {onnx_name(name): name for name in NUMBERS}[ort_type])

    @staticmethod
    def get_io_numpy_type_map(ort_session: Any) -> dict[str, Any]:
        tensors = (*ort_session.get_inputs(), *ort_session.get_outputs())
        return {each.name: TypeHelper.ort_type_to_numpy_type(each.type) for each in tensors}
