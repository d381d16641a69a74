"""The ways in which people quantise a model file, each by ONNX Runtime's own tools.

Those are imported only when a file is written, since a machine that only reads the files may lack them.
"""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnx.version_converter
from numpy.typing import NDArray

from scripting.extras import require

#: The model's inputs for each run of a calibration.
Samples = Iterable[Mapping[str, NDArray[Any]]]

#: The quantiser would give an older file this number, and leave its nodes as they were.
FIRST_OPSET_WITH_INT4 = 21


@contextmanager
def _prepared(source: Path) -> Iterator[Path]:
    """The model with its constants folded and its shapes inferred, as the quantiser asks."""
    require("quantizers", "sympy")
    from onnxruntime.quantization import quant_pre_process

    logging.disable(logging.WARNING)  # the quantisers remark on every node
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.onnx"
            quant_pre_process(source, path, skip_symbolic_shape=True)
            yield path
    finally:
        logging.disable(logging.NOTSET)


class _Reader:
    def __init__(self, samples: Samples) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Mapping[str, NDArray[Any]] | None:
        return next(self._samples, None)


@dataclass(frozen=True)
class Static:
    """Weights and activations are bytes, with scales from a calibration. Unsigned weights get zero points."""

    qoperator: bool = False  # QLinearConv and its like, instead of QuantizeLinear and DequantizeLinear
    per_channel: bool = True
    signed_activations: bool = True
    signed_weights: bool = True
    operators: tuple[str, ...] = ()  # those to quantise; all, if none are named

    def write(self, source: Path, path: Path, samples: Samples) -> None:
        with _prepared(source) as prepared:
            from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

            quantize_static(
                prepared,
                path,
                _Reader(samples),
                quant_format=QuantFormat.QOperator if self.qoperator else QuantFormat.QDQ,
                op_types_to_quantize=list(self.operators),
                per_channel=self.per_channel,
                activation_type=QuantType.QInt8 if self.signed_activations else QuantType.QUInt8,
                weight_type=QuantType.QInt8 if self.signed_weights else QuantType.QUInt8,
            )


@dataclass(frozen=True)
class Dynamic:
    """Weights are bytes, and each product's activations get a scale as they run."""

    def write(self, source: Path, path: Path, samples: Samples) -> None:
        with _prepared(source) as prepared:
            from onnxruntime.quantization import quantize_dynamic

            quantize_dynamic(prepared, path)


@dataclass(frozen=True)
class Blocks:
    """Matrices and embeddings are in 4 bits, with a scale for each block of weights."""

    accuracy_level: int | None = None  # 4 lets activations become bytes
    block_size: int = 32

    def write(self, source: Path, path: Path, samples: Samples) -> None:
        require("quantizers", "onnx_ir")
        with _prepared(source) as prepared:
            from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

            quantizer = MatMulNBitsQuantizer(
                onnx.version_converter.convert_version(onnx.load(prepared), FIRST_OPSET_WITH_INT4),
                block_size=self.block_size,
                is_symmetric=True,
                accuracy_level=self.accuracy_level,
                op_types_to_quantize=("MatMul", "Gather"),
            )
            quantizer.process()
            quantizer.model.save_model_to_file(str(path))


Quantizer = Static | Dynamic | Blocks

#: A transformer's mask holds the least float, which no scale suits. So people quantise only these.
TRANSFORMER_QDQ = Static(per_channel=False, signed_activations=False, operators=("MatMul", "Gemm", "Gather"))
