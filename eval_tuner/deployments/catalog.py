"""The models by name: where each comes from, what it is fed, and how its results are compared."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eval_tuner.checking.inputs import Tensors
from eval_tuner.deployments import feeds, kokoro
from eval_tuner.deployments.sources import exported, from_wheel
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.catalog import Trained

PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


@dataclass(frozen=True)
class Deployed:
    file: str
    write: Callable[[Path], None]
    cases: Callable[[], feeds.Cases]
    #: From results to the tensors that are compared.
    view: Callable[[Tensors], Tensors] = dict
    #: For those of them that cannot be held to the usual tolerance.
    limits: Mapping[str, float] = field(default_factory=dict)
    is_timed: bool = True

    @property
    def name(self) -> str:
        return Path(self.file).stem

    def fetch(self) -> Path:
        return _cached(self.file, self.write)

    def recorded_results(self) -> dict[str, Tensors] | None:
        """Of a frozen graph, TensorFlow's in each case."""
        if not self.file.endswith(".pb"):
            return None
        with np.load(_cached(f"{self.name}.npz", partial(exported, "record", self.fetch()))) as recorded:
            return {label: {feeds.LSTM_OUTPUT: result} for label, result in recorded.items()}


def _cached(file: str, write: Callable[[Path], None]) -> Path:
    return cached_model(f"deployed/{Path(file).stem}", write, Path(file).suffix)


def _json(file: str, source: Trained) -> Any:
    return json.loads(_cached(file, source.write).read_bytes())


def piper_config() -> Any:
    return _json("piper.json", Trained(PIPER[0], f"{PIPER[1]}.json"))


def _piper_cases() -> feeds.Cases:
    return feeds.piper(piper_config()["phoneme_id_map"])


def _kokoro_cases() -> feeds.Cases:
    ids = _json("kokoro.json", Trained(KOKORO, "tokenizer.json"))["model"]["vocab"]
    return feeds.kokoro(ids, kokoro.average_voice(MODELS["kokoro"].fetch()))


def _kokoro(name: str, file: str, limits: Mapping[str, float]) -> list[Deployed]:
    """The published file, and its probed copy."""
    whole = Deployed(f"{name}.onnx", Trained(KOKORO, file).write, _kokoro_cases, kokoro.spectrum, limits)

    def write(path: Path) -> None:
        kokoro.write_probed(whole.fetch(), path)

    def cases() -> feeds.Cases:
        return kokoro.probed_cases(whole.fetch(), whole.cases())

    return [whole, Deployed(f"{name}-probed.onnx", write, cases, limits=limits, is_timed=False)]


def with_logarithms(probabilities: Tensors) -> Tensors:
    """A classifier that is sure gives a 1 among zeros, which hides nearly any fault."""
    return probabilities | {f"log {name}": np.log(p + 1e-30) for name, p in probabilities.items()}


def _boxes_and_scores(results: Tensors) -> Tensors:
    """Together, the coordinates would drown the scores."""
    return {"boxes": results["output0"][:, :4], "scores": results["output0"][:, 4:]}


def _silero(file: str) -> Callable[[Path], None]:
    return partial(from_wheel, "silero-vad", f"silero_vad/data/{file}.onnx")


def _rapidocr(file: str) -> Callable[[Path], None]:
    return partial(from_wheel, "rapidocr", f"rapidocr/models/{file}.onnx")


_MODELS = [
    Deployed(
        "silero-vad.onnx", _silero("silero_vad"), lambda: feeds.silero_streaming(MODELS["silero-vad"].fetch())
    ),
    Deployed("silero-vad-sequence.onnx", _silero("silero_vad_16k_sequence"), feeds.silero_sequence),
    Deployed("rapidocr-det.onnx", _rapidocr("PP-OCRv6_det_small"), feeds.pages),
    Deployed(
        "rapidocr-cls.onnx",
        _rapidocr("ch_ppocr_mobile_v2.0_cls_mobile"),
        feeds.lines_to_turn,
        with_logarithms,
    ),
    Deployed("rapidocr-rec.onnx", _rapidocr("PP-OCRv6_rec_small"), feeds.lines_to_read, with_logarithms),
    Deployed(
        "magika.onnx",
        partial(from_wheel, "magika", "magika/models/standard_v3_3/model.onnx"),
        feeds.files,
        with_logarithms,
    ),
    Deployed("piper.onnx", Trained(*PIPER).write, _piper_cases),
    *_kokoro("kokoro", "onnx/model.onnx", kokoro.FLOAT_LIMITS),
    *_kokoro("kokoro-quantized", "onnx/model_quantized.onnx", kokoro.QUANTIZED_LIMITS),
    Deployed(
        "whisper-decoder.onnx",
        partial(exported, "whisper-decoder"),
        lambda: feeds.whisper(MODELS["whisper-decoder"].fetch()),
    ),
    Deployed("ssdlite.onnx", partial(exported, "ssdlite"), feeds.scenes),
    Deployed("faster-rcnn.onnx", partial(exported, "faster-rcnn"), feeds.scenes),
    Deployed("yolo11n.onnx", partial(exported, "yolo11n"), feeds.yolo, _boxes_and_scores),
    Deployed("keras-lstm.pb", partial(exported, "keras-lstm"), feeds.keras_lstm),
]
MODELS: dict[str, Deployed] = {model.name: model for model in _MODELS}
