"""Exports with each library's own tools: `python -m eval_tuner.deployments.exporters JOB PATH...`.

This runs in an environment of its own, and may leave other files beside the one that it writes.
"""

import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from eval_tuner.checking.inputs import Tensors
from eval_tuner.deployments import detectors, feeds
from eval_tuner.networks.pytorch import Seeded


def optimum(model: str, task: str, folder: Path) -> None:
    from optimum.exporters.onnx import main_export

    main_export(model, folder, task=f"{task}-with-past", do_validation=False)


def whisper(file: str, path: Path) -> None:
    JOBS["whisper"](folder := path.parent / "optimum")
    (folder / file).replace(path)


def yolo(path: Path) -> None:
    # Read as the package is imported. Offline, it reports no events; nor may it install anything.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(path.parent))
    import ultralytics

    def sample(batch: int, seed: int) -> Tensors:
        return {"images": feeds.pictures(batch, 256, 256, seed)}

    ultralytics.settings.update(sync=False)
    detector = ultralytics.YOLO("yolo11n.yaml")
    steps = detector.model.model[-1].dfl.conv.weight  # 0, 1, 2 and so on, which training leaves alone
    counting = steps.clone()
    Seeded(detector.model, sample, ["output0"])
    steps.copy_(counting)
    Path(detector.export(format="onnx", dynamic=True, device="cpu")).replace(path)


def keras_lstm(path: Path) -> None:
    import keras

    from eval_tuner.zoo import frozen

    keras.utils.set_random_seed(0)
    bias = keras.initializers.RandomNormal(stddev=0.2)
    model = keras.Sequential(
        [
            keras.Input((None, feeds.LSTM_FEATURES)),
            keras.layers.LSTM(128, return_sequences=True, bias_initializer=bias),
            keras.layers.LSTM(64, bias_initializer=bias),
            keras.layers.Dense(10, bias_initializer=bias),
        ]
    )
    frozen.freeze(lambda x: model(x, training=False), model.input_shape, path)


def record(model: Path, path: Path) -> None:
    """TensorFlow's results for the LSTM, since the process that checks it has no TensorFlow."""
    from eval_tuner.zoo.frozen import Session

    session = Session(model, [feeds.LSTM_OUTPUT])
    results = {label: session.run(inputs)[feeds.LSTM_OUTPUT] for label, inputs in feeds.keras_lstm().items()}
    np.savez(path, allow_pickle=False, **results)


JOBS: dict[str, Callable[..., None]] = {
    "smollm2": partial(optimum, "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation"),
    "whisper": partial(optimum, "openai/whisper-tiny", "automatic-speech-recognition"),
    "whisper-encoder": partial(whisper, "encoder_model.onnx"),
    "whisper-decoder": partial(whisper, "decoder_model_merged.onnx"),
    "ssdlite": partial(detectors.write, "ssdlite320_mobilenet_v3_large"),
    "faster-rcnn": partial(detectors.write, "fasterrcnn_mobilenet_v3_large_320_fpn"),
    "yolo11n": yolo,
    "keras-lstm": keras_lstm,
    "record": record,
}

if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # the tracer's
        JOBS[sys.argv[1]](*map(Path, sys.argv[2:]))
