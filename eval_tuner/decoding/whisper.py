"""Whisper-tiny as optimum exports it, and 30 s of speech for it, which Piper's voice speaks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sureshot
from eval_tuner.checking.inputs import Tensors
from eval_tuner.checking.reference import Reference
from eval_tuner.decoding.catalog import cached, tokenizer, with_pytorch
from eval_tuner.deployments.catalog import MODELS, piper_config
from eval_tuner.deployments.feeds import WHISPER_PROMPT, piper_phrase
from eval_tuner.deployments.sources import exported
from eval_tuner.networks.catalog import Trained

RATE = 16000
PAUSE_SECONDS, SLOWNESS = 0.2, 1.1  # with these the fable fills the 30 s
END, MOST_TOKENS = 50257, 224

#: Aesop's "The North Wind and the Sun".
FABLE = """
ðə nˈɔːɹθ wˈɪnd ænd ðə sˈʌn wɜː dɪspjˈuːɾɪŋ wˌɪtʃ wʌzðə stɹˈɔŋɡɚ,
wɛn ɐ tɹˈævəlɚ kˈeɪm ɐlˈɔŋ ɹˈæpt ɪn ɐ wˈɔːɹm klˈoʊk.
ðeɪ ɐɡɹˈiːd ðætðə wˈʌn hˌuː fˈɜːst mˌeɪd ðə tɹˈævəlɚ tˈeɪk hɪz klˈoʊk ˈɔf,
ʃˌʊd biː kənsˈɪdɚd stɹˈɔŋɡɚ ðɐn ðɪ ˈʌðɚ.
ðˈɛn ðə nˈɔːɹθ wˈɪnd blˈuː æz hˈɑːɹd æz hiː kˈʊd,
bˌʌt ðə mˈoːɹ hiː blˈuː, ðə mˈoːɹ klˈoʊsli dˈɪd ðə tɹˈævəlɚ fˈoʊld hɪz klˈoʊk ɚɹˈaʊnd hˌɪm.
ænd æt lˈæst ðə nˈɔːɹθ wˈɪnd ɡˈeɪv ˌʌp ðɪ ɐtˈɛmpt.
ðˈɛn ðə sˈʌn ʃˈoʊn ˈaʊt wˈɔːɹmli, ænd ɪmˈiːdɪətli ðə tɹˈævəlɚ tˈʊk ˈɔf hɪz klˈoʊk.
"""  # noqa: RUF001

Run = Callable[[Tensors], Tensors]
#: From the features of speech to tokens.
Transcriber = Callable[[Tensors], list[int]]


def files() -> tuple[Path, Path]:
    """The encoder, and the merged decoder."""
    return cached("whisper-encoder.onnx", partial(exported, "whisper-encoder")), MODELS[
        "whisper-decoder"
    ].fetch()


def speech() -> NDArray[np.float32]:
    voice, config = Reference(MODELS["piper"].fetch()), piper_config()
    rate = config["audio"]["sample_rate"]
    phrases = (piper_phrase(config["phoneme_id_map"], line, SLOWNESS) for line in FABLE.strip().splitlines())
    pause = (0, int(PAUSE_SECONDS * rate))
    sound = np.concatenate([np.pad(voice.run(phrase)["output"].ravel(), pause) for phrase in phrases])
    resampled = np.fft.irfft(np.fft.rfft(sound), len(sound) * RATE // rate) * RATE / rate
    return np.asarray(resampled, np.float32)


def features() -> Tensors:
    def write(path: Path) -> None:
        with_pytorch("checkpoints", "write_features", speech(), RATE, path)

    return {"input_features": np.load(cached("fable.npy", write))}


def text_of(tokens: Sequence[int]) -> str:
    file = cached("whisper-tokenizer.json", Trained("openai/whisper-tiny", "tokenizer.json").write)
    return str(tokenizer(file).decode(tokens)).strip()


def _with_caches(decoder: Reference) -> Run:
    """Hands each step's caches on to the next, as optimum does. Only the first gives the encoder's."""
    ports = (port for port in decoder.session.get_inputs() if port.name.startswith("past_key_values"))
    caches: Tensors = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in ports
    }

    def run(inputs: Tensors) -> Tensors:
        results = decoder.run(inputs | caches)
        for name in caches:
            if (present := results[name.replace("past_key_values", "present")]).size:
                caches[name] = present
        return results

    return run


def _transcribe(encoder: Run, step: Run, sound: Tensors) -> list[int]:
    """Greedily."""
    states = encoder(sound)["last_hidden_state"]
    tokens: list[int] = []
    while len(tokens) < MOST_TOKENS:
        inputs: Tensors = {
            "input_ids": np.array([tokens[-1:] or WHISPER_PROMPT], np.int64),
            "encoder_hidden_states": states,
            "use_cache_branch": np.array([bool(tokens)]),
        }
        if (token := int(step(inputs)["logits"][0, -1].argmax())) == END:
            break
        tokens.append(token)
    return tokens


def by_onnxruntime(encoder: Reference, decoder: Reference) -> Transcriber:
    return lambda sound: _transcribe(encoder.run, _with_caches(decoder), sound)


def by_sureshot(encoder: sureshot.Model, decoder: sureshot.Model) -> Transcriber:
    state = decoder.new_state()

    def transcribe(sound: Tensors) -> list[int]:
        state.reset()
        return _transcribe(encoder.run, partial(decoder.run, state=state), sound)

    return transcribe
