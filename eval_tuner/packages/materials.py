"""The folder of local files that the jobs read, made on first use."""

import json
import shutil
import textwrap
from pathlib import Path

import numpy as np

from eval_tuner.decoding import whisper
from eval_tuner.deployments.catalog import MODELS, piper_config
from eval_tuner.deployments.feeds import printed
from eval_tuner.deployments.sources import exported
from eval_tuner.narrow.samples import paragraphs
from eval_tuner.networks.cache import cached_model
from eval_tuner.networks.catalog import Trained

_PAGE_SIDES = ((300, 500), (480, 360), (200, 700))
_MINILM = (
    "onnx/model.onnx",
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def _write_page(path: Path, text: str, height: int, width: int) -> None:
    pixels = printed(textwrap.wrap(text, width // 11), height, width, 18)
    from PIL import Image  # which `printed` has installed

    Image.fromarray(np.round(127.5 * (pixels.transpose(1, 2, 0) + 1)).astype(np.uint8)).save(path)


def _write(folder: Path) -> None:
    (folder / "minilm").mkdir(parents=True)
    texts = paragraphs(64, 30)
    (folder / "texts.json").write_text(json.dumps(texts))
    for i, sides in enumerate(_PAGE_SIDES):
        _write_page(folder / f"page-{i}.png", " ".join(texts[4 * i :][:4]), *sides)
    np.save(folder / "speech.npy", whisper.speech())

    shutil.copy(MODELS["yolo11n"].fetch(), folder)
    shutil.copy(MODELS["piper"].fetch(), folder / "voice.onnx")
    (folder / "voice.onnx.json").write_text(json.dumps(piper_config()))
    for file in _MINILM:
        Trained("Xenova/all-MiniLM-L6-v2", file).write(folder / "minilm" / Path(file).name)
    for name in ("whisper", "smollm2"):
        exported(name, folder / name)


def materials() -> Path:
    return cached_model("applications", _write, suffix="")
