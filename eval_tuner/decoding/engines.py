"""Sureshot, onnxruntime-genai and llama.cpp behind one interface, each through its lowest calls in Python.

An engine's package is imported only when it is loaded, so that no process pays for another engine's.
"""

import json
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]


class Decoder(Protocol):
    def feed(self, tokens: Sequence[int]) -> None:
        """Appends them, and computes logits."""

    def logits(self) -> Logits:
        """Of the latest feed: a row for each of its tokens, or for the last alone."""

    def rewind(self, length: int) -> None:
        """Forgets all but the first tokens."""


@dataclass(frozen=True)
class Engine:
    """One of the three, set up in one way for one model."""

    name: str
    package: str
    #: From the number of threads, and the most tokens that it will hold.
    load: Callable[[int, int], Decoder]
    gives_all_rows: bool = False
    artifact: Path | None = None

    @property
    def is_ours(self) -> bool:
        return self.artifact is not None


def greedy(decoder: Decoder, prompt: Sequence[int], count: int) -> Iterator[int]:
    tokens = prompt
    for _ in range(count):
        decoder.feed(tokens)
        tokens = [int(decoder.logits()[-1].argmax())]
        yield tokens[0]


class Sureshot:
    def __init__(self, artifact: Path, threads: int, capacity: int, emulate: bool = False) -> None:
        import sureshot

        self._model = sureshot.load(artifact, threads=threads, emulate=emulate)
        self._state = self._model.new_state()
        self._mask, self._length = np.ones((1, capacity), np.int64), 0

    def feed(self, tokens: Sequence[int]) -> None:
        self._length += len(tokens)
        inputs = {"input_ids": np.array([tokens], np.int64), "attention_mask": self._mask[:, : self._length]}
        self._results = self._model.run(inputs, state=self._state)

    def logits(self) -> Logits:
        return np.asarray(self._results["logits"][0])

    def rewind(self, length: int) -> None:
        self._state.truncate(length)
        self._length = length


class GenAi:
    """It keeps its cache in place, in buffers of the capacity."""

    def __init__(self, folder: Path, threads: int, capacity: int) -> None:
        import onnxruntime_genai as genai

        genai.disable_telemetry_events()
        config = genai.Config(str(folder))
        config.overlay(
            json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
        )
        self._model = genai.Model(config)
        parameters = genai.GeneratorParams(self._model)
        parameters.set_search_options(max_length=capacity + 1)  # it counts the token that it would pick
        self._generator = genai.Generator(self._model, parameters)

    def feed(self, tokens: Sequence[int]) -> None:
        self._generator.append_tokens(np.array(tokens, np.int32))

    def logits(self) -> Logits:
        return np.asarray(self._generator.get_output("logits")[0])

    def rewind(self, length: int) -> None:
        self._generator.rewind_to(length)


class LlamaCpp:
    """Without a word on flash attention, it decides for itself."""

    def __init__(self, file: Path, threads: int, capacity: int, flash_attention: bool | None = None) -> None:
        import llama_cpp as llama

        self._llama = llama
        start_llama_cpp()
        model = llama.llama_model_load_from_file(bytes(file), llama.llama_model_default_params())
        if not model:
            raise OSError(f"llama.cpp cannot load {file}")
        weakref.finalize(self, llama.llama_model_free, model)
        self._vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

        settings = llama.llama_context_default_params()
        settings.n_ctx = settings.n_batch = capacity
        settings.n_threads = settings.n_threads_batch = threads
        if flash_attention is not None:
            settings.flash_attn_type = int(flash_attention)
        self._context = llama.llama_init_from_model(model, settings)
        weakref.finalize(self, llama.llama_free, self._context)

    def feed(self, tokens: Sequence[int]) -> None:
        array = (self._llama.llama_token * len(tokens))(*tokens)
        if status := self._llama.llama_decode(
            self._context, self._llama.llama_batch_get_one(array, len(array))
        ):
            raise OSError(f"llama.cpp failed to decode, with status {status}")

    def logits(self) -> Logits:
        row = self._llama.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(row, (1, self._vocabulary)).copy()

    def rewind(self, length: int) -> None:
        self._llama.llama_memory_seq_rm(self._llama.llama_get_memory(self._context), 0, length, -1)


def start_llama_cpp() -> None:
    import llama_cpp

    llama_cpp._logger.set_verbose(False)
    llama_cpp.llama_backend_init()
