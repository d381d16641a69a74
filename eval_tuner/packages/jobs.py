"""Runs one package's job as its users do: `jobs.py NAME FOLDER REPORT ROUNDS`.

It is a program of its own, and knows nothing of the engine: `python -m sureshot.patch` changes that.
"""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

#: A job is some requests. An answer is a text, an array, or a list of those.
Requests = list[Callable[[], Any]]


def _texts(folder: Path) -> list[str]:
    return list(json.loads((folder / "texts.json").read_text()))


def _speech(folder: Path) -> Any:
    import numpy as np

    return np.load(folder / "speech.npy")


def rapidocr(folder: Path) -> Requests:
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})

    def read(page: Path) -> Any:
        result = engine(page)
        return [*result.txts, result.boxes]

    return [partial(read, page) for page in sorted(folder.glob("page-*.png"))]


def silero_vad(folder: Path) -> Requests:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, speech = load_silero_vad(onnx=True), torch.from_numpy(_speech(folder))
    return [lambda: str(get_speech_timestamps(speech, model))]


def magika(folder: Path) -> Requests:
    from magika import Magika

    engine = Magika()

    def identify(paths: list[Path]) -> Any:
        return [str(result.output.label) for result in engine.identify_paths(paths)]

    files = sorted(Path(os.__file__).parent.glob("*.py"))[:40]
    return [partial(identify, files[:1]), partial(identify, [*files[1:], *sorted(folder.glob("*.*"))])]


def fastembed(folder: Path) -> Requests:
    from fastembed import TextEmbedding

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", _texts(folder)
    model = TextEmbedding(name, specific_model_path=str(folder / "minilm"), local_files_only=True)
    return [partial(lambda some: [*model.embed(some)], some) for some in (texts[:1], texts)]


def piper(folder: Path) -> Requests:
    from piper import PiperVoice, SynthesisConfig

    voice, steady = PiperVoice.load(folder / "voice.onnx"), SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def speak(text: str) -> Any:
        return [chunk.audio_float_array for chunk in voice.synthesize(text, steady)]

    return [partial(speak, text) for text in ("Hello, and welcome.", *_texts(folder)[:2])]


def ultralytics(folder: Path) -> Requests:
    from ultralytics import ASSETS, YOLO, settings

    settings.update(sync=False)
    model = YOLO(folder / "yolo11n.onnx", task="detect")

    def detect(picture: Path) -> Any:
        (result,) = model.predict(picture, max_det=10, verbose=False)
        return [result.boxes.xyxy.numpy(), result.boxes.conf.numpy(), result.boxes.cls.numpy()]

    return [partial(detect, picture) for picture in (ASSETS / "bus.jpg", ASSETS / "zidane.jpg")]


def optimum_whisper(folder: Path) -> Requests:
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    model = ORTModelForSpeechSeq2Seq.from_pretrained(folder / "whisper")
    processor = AutoProcessor.from_pretrained(folder / "whisper")

    def transcribe(speech: Any) -> Any:
        features = processor(speech, sampling_rate=16000, return_tensors="pt").input_features
        return processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)

    return [partial(transcribe, _speech(folder)[: 16000 * seconds]) for seconds in (5, 30)]


def optimum_smollm2(folder: Path) -> Requests:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    model = ORTModelForCausalLM.from_pretrained(folder / "smollm2")
    tokenizer = AutoTokenizer.from_pretrained(folder / "smollm2")

    def answer(question: str) -> Any:
        chat = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        return tokenizer.decode(model.generate(**prompt, max_new_tokens=24, do_sample=False)[0])

    return [partial(answer, text) for text in ("What does a compiler do?", f"Summarise: {_texts(folder)[0]}")]


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (rapidocr, silero_vad, magika, fastembed, piper, ultralytics, optimum_whisper, optimum_smollm2)
}


def _watch_compiles() -> list[bytes]:
    """It will hold the path of the model of each."""
    compiled: list[bytes] = []
    if (child := sys.modules.get("sureshot._child")) is not None:
        compile = child.compile

        def watched(model: Any, *arguments: Any) -> Any:
            compiled.append(model.path)
            return compile(model, *arguments)

        vars(child)["compile"] = watched
    return compiled


def main(name: str, folder: str, report: str, rounds: str) -> None:
    compiled = _watch_compiles()
    first, *others = requests = JOBS[name](Path(folder))
    answers = [first()]
    answered_at, processor_seconds = time.monotonic(), sum(os.times()[:4])
    answers += [request() for request in others]

    warm_seconds = []
    for _ in range(int(rounds)):
        start = time.perf_counter()
        for request in requests:
            request()
        warm_seconds.append(time.perf_counter() - start)
    # Not `ru_maxrss`, which starts from that of the process that started this one.
    peak_bytes = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    Path(report).write_bytes(
        pickle.dumps((answers, compiled, answered_at, processor_seconds, warm_seconds, peak_bytes))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
