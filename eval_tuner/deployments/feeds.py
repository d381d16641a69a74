"""Seeded inputs of the kind that each model meets in use, at several sizes. Each case has a label."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_tuner.checking.inputs import Tensors, seeded_input
from eval_tuner.checking.reference import Reference
from eval_tuner.narrow.samples import paragraphs
from scripting.extras import require

Cases = dict[str, Tensors]
Floats = NDArray[np.float32]

LSTM_FEATURES = 40
LSTM_OUTPUT = "Identity:0"
WHISPER_PROMPT = (50258, 50259, 50359, 50363)  # start, English, transcribe, no timestamps


def pictures(count: int, height: int, width: int, seed: int) -> Floats:
    """From 0 to 1."""
    noise = seeded_input("picture", (count, 3, height, width), np.float32, seed)
    return np.asarray(np.clip(0.5 + noise / 4, 0, 1))


def speech(samples: int, rate: int, seed: int) -> Floats:
    """Five vowels a second: the harmonics of a wavering pitch, shaped by three formants, over faint noise."""
    random = np.random.default_rng(seed)
    time = np.arange(samples) / rate
    syllables = np.arange(0, time[-1] + 0.4, 0.2)

    def wandering(low: float, high: float) -> NDArray[Any]:
        return np.interp(time, syllables, random.uniform(low, high, len(syllables)))

    pitch, harmonics = wandering(100, 160), np.arange(1, 24)[:, None]
    formants = wandering(300, 800), wandering(900, 2200), wandering(2400, 3000)
    gains = sum(1 / (1 + ((harmonics * pitch - formant) / 80) ** 2) for formant in formants) / harmonics
    voice = (gains * np.sin(harmonics * 2 * np.pi * np.cumsum(pitch) / rate)).sum(axis=0)
    loudness = np.sin(5 * np.pi * time) ** 2
    return np.asarray(loudness * voice + random.normal(0, 0.002, samples), np.float32)


def _frames(count: int, rate: int, seed: int) -> Floats:
    """Of 32 ms each, after the last 4 ms of the one before."""
    step, context = rate * 32 // 1000, rate * 4 // 1000
    sound = speech(context + count * step, rate, seed)
    return np.lib.stride_tricks.sliding_window_view(sound, context + step)[::step].copy()


def silero_streaming(path: Path) -> Cases:
    """Frames from the midst of speech, with the state that those before them left."""
    reference, cases = Reference(path), {}
    for rate, batch in ((16000, 1), (8000, 1), (16000, 5), (8000, 3)):
        state = np.zeros((2, batch, 128), np.float32)
        for frame in np.stack([_frames(10, rate, seed) for seed in range(batch)], axis=1):
            inputs = {"input": frame, "state": state, "sr": np.array(rate, np.int64)}
            state = reference.run(inputs)["stateN"]
        cases[f"{rate // 1000} kHz, batch {batch}"] = inputs
    return cases


def silero_sequence() -> Cases:
    state = np.zeros((1, 1, 128), np.float32)
    return {
        f"{count} frames": {"input": _frames(count, 16000, count), "h": state, "c": state}
        for count in (37, 1, 512)
    }


def printed(lines: list[str], height: int, width: int, size: int) -> Floats:
    """Black on white, from -1 to 1."""
    require("photographs", "PIL", alone=True)
    from PIL import Image, ImageDraw

    page = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(page).multiline_text((6, 4), "\n".join(lines), "black", spacing=size, font_size=size)
    return np.asarray(page, np.float32).transpose(2, 0, 1) / 127.5 - 1


def pages() -> Cases:
    prose = " ".join(paragraphs(12, 30))
    return {
        f"{height} x {width}": {
            "x": printed(textwrap.wrap(prose, width // 11), height, width, 18)[None].copy()
        }
        for height, width in ((160, 320), (96, 96), (736, 544))
    }


def _lines(count: int, width: int) -> Floats:
    return np.ascontiguousarray([printed([line], 48, width, 30) for line in paragraphs(count, 30)])


def lines_to_read() -> Cases:
    sizes = ((1, 320), (3, 173), (6, 650))
    return {f"{count} x {width} wide": {"x": _lines(count, width)} for count, width in sizes}


def lines_to_turn() -> Cases:
    cases = {}
    for count, width in ((1, 192), (6, 192), (3, 131)):
        lines = _lines(count, width)
        lines[1::2] = lines[1::2, :, ::-1, ::-1]
        cases[f"{count} x {width} wide"] = {"x": lines}
    return cases


def files() -> Cases:
    """The first and last 1,024 bytes of files of three kinds: code, prose and noise."""
    contents = [
        Path(textwrap.__file__).read_bytes(),
        "\n\n".join(paragraphs(20, 30)).encode(),
        np.random.default_rng(0).bytes(4096),
    ]
    ends = np.array([list(content[:1024] + content[-1024:]) for content in contents], np.int32)
    return {f"batch {batch}": {"bytes": np.resize(ends, (batch, 2048))} for batch in (1, 3, 16)}


#: "Hello.", "This is a test." and "The quick brown fox jumps over the lazy dog."
PHONEMES = ("həlˈoʊ.", "ðɪs ɪz ɐ tˈɛst.", "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˈoʊvɚ ðə lˈeɪzi dˈɑːɡ.")  # noqa: RUF001


def piper_phrase(ids: dict[str, list[int]], phonemes: str, length_scale: float) -> Tensors:
    """With both scales of noise at 0, a run gives the same audio whatever it draws."""
    spaced = [ids[symbol][0] for symbol in "_".join(f"^{phonemes}$")]
    return {
        "input": np.array([spaced], np.int64),
        "input_lengths": np.array([len(spaced)], np.int64),
        "scales": np.array([0, length_scale, 0], np.float32),
    }


def piper(ids: dict[str, list[int]]) -> Cases:
    return {
        f"{len(phonemes)} phonemes": piper_phrase(ids, phonemes, length_scale)
        for phonemes, length_scale in zip(PHONEMES, (1.0, 1.2, 1.0), strict=True)
    }


def kokoro(ids: dict[str, int], style: Floats) -> Cases:
    """At these speeds no duration is near a half, where quantising's noise would change the length."""
    return {
        f"{len(phonemes)} phonemes": {
            "input_ids": np.array([[ids[symbol] for symbol in f"${phonemes}$"]], np.int64),
            "style": style,
            "speed": np.array([speed], np.float32),
        }
        for phonemes, speed in zip(PHONEMES, (1.04, 1.35, 1.44), strict=True)
    }


def whisper(path: Path) -> Cases:
    """First steps, and steps that take the cache which those before them left."""
    reference, cases = Reference(path), {}
    pasts = [port.name for port in reference.session.get_inputs() if port.name.startswith("past_key_values")]
    for batch, cached_steps in ((1, (1, 20)), (2, (3,))):
        inputs: Tensors = {
            "input_ids": np.array([WHISPER_PROMPT] * batch, np.int64),
            "encoder_hidden_states": seeded_input("sound", (batch, 1500, 384), np.float32, 0),
            "use_cache_branch": np.array([False]),
            **dict.fromkeys(pasts, np.zeros((batch, 6, 0, 64), np.float32)),
        }
        cases[f"first step, batch {batch}"] = inputs
        for step in range(1, max(cached_steps) + 1):
            results = reference.run(inputs)
            # Only the first step gives the encoder's keys and values.
            renewed = [name for name in pasts if step == 1 or ".decoder." in name]
            inputs = inputs | {name: results[name.replace("past_key_values", "present")] for name in renewed}
            inputs["input_ids"] = results["logits"][:, -1:].argmax(axis=-1)
            inputs["use_cache_branch"] = np.array([True])
            if step in cached_steps:
                cases[f"cached step {step}, batch {batch}"] = inputs
    return cases


def scenes() -> Cases:
    sizes = ((240, 320), (333, 251), (480, 640))
    cases = {f"{height} x {width}": {"image": pictures(1, height, width, 0)[0]} for height, width in sizes}
    return cases | {"blank, no boxes": {"image": np.full((3, 240, 320), 0.5, np.float32)}}


def yolo() -> Cases:
    return {
        f"{batch} x {height} x {width}": {"images": pictures(batch, height, width, 0)}
        for batch, height, width in ((1, 256, 320), (2, 96, 160), (1, 640, 640))
    }


def keras_lstm() -> Cases:
    return {
        f"{batch} x {steps} steps": {"x:0": seeded_input("x", (batch, steps, LSTM_FEATURES), np.float32, 0)}
        for batch, steps in ((1, 20), (3, 1), (8, 300))
    }
