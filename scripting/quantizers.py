"""The ways in which people quantise a model file, each by ONNX Runtime's own tools."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

#: The model's inputs for each run of a calibration.
Samples = Iterable[Mapping[str, NDArray[Any]]]


@contextmanager
def _prepared(source: Path) -> Iterator[Path]:
    """The model with its constants folded and its shapes inferred, as the quantiser asks."""
    with tempfile.TemporaryDirectory() as folder:
        quantization.quant_pre_process(source, path := Path(folder) / "model.onnx", skip_symbolic_shape=True)
        yield path


def _byte(is_signed: bool) -> QuantType:
    return QuantType.QInt8 if is_signed else QuantType.QUInt8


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
            quantization.quantize_static(
                prepared,
                path,
                _Reader(samples),
                quant_format=QuantFormat.QOperator if self.qoperator else QuantFormat.QDQ,
                op_types_to_quantize=list(self.operators),
                per_channel=self.per_channel,
                activation_type=_byte(self.signed_activations),
                weight_type=_byte(self.signed_weights),
            )


@dataclass(frozen=True)
class Dynamic:
    """Weights are bytes, and each product's activations get a scale as they run."""

    def write(self, source: Path, path: Path, samples: Samples) -> None:
        with _prepared(source) as prepared:
            quantization.quantize_dynamic(prepared, path)


@dataclass(frozen=True)
class Blocks:
    """Matrices are in 4 bits, with a scale for each block of their depth: MatMulNBits."""

    accuracy_level: int | None = None  # 4 lets activations become bytes
    block_size: int = 32

    def write(self, source: Path, path: Path, samples: Samples) -> None:
        from onnxruntime.quantization import matmul_nbits_quantizer as nbits  # it needs onnx-ir

        logging.getLogger(nbits.__name__).setLevel(logging.WARNING)  # or it names every node
        with _prepared(source) as prepared:
            quantizer = nbits.MatMulNBitsQuantizer(
                str(prepared), block_size=self.block_size, is_symmetric=True, accuracy_level=self.accuracy_level
            )
            quantizer.process()
            quantizer.model.save_model_to_file(str(path))


Quantizer = Static | Dynamic | Blocks

#: A transformer's mask holds the least float, which no scale suits. So people quantise only these.
TRANSFORMER_QDQ = Static(signed_activations=False, operators=("MatMul", "Gemm", "Gather"))
