"""What a process holds after very many runs and loads, and what it uses while it is idle."""

import ctypes
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sureshot
from eval_tuner.rivals.footprint import proc_sizes
from eval_tuner.synthetic import decoder
from eval_tuner.synthetic.control import control_feed, control_model
from scripting.tables import markdown_table

#: Takes the number of the repetition.
Action = Callable[[int], object]

TINY_DECODER = decoder.Shape(2, 4, 2, 32, feed_forward=256, vocabulary=512, context=512, accuracy_level=4)


class Usage(NamedTuple):
    anonymous_mib: float  # the weights' pages come and go with the page cache
    descriptors: int
    mappings: int
    threads: int


SLACK = Usage(1, 0, 2, 1)

#: Large buffers are mapped and moved, and Linux merges neighbours by chance, so the count wanders.
BRANCHING, BRANCHING_SLACK = "100,000 runs with a branch and a loop", SLACK._replace(mappings=8)


def status_mib(key: str) -> float:
    return proc_sizes("self/status")[key] / 2**20


def usage() -> Usage:
    mappings = len(Path("/proc/self/maps").read_bytes().splitlines())
    return Usage(
        status_mib("RssAnon"), len(os.listdir("/proc/self/fd")), mappings, len(os.listdir("/proc/self/task"))
    )


def growth(action: Action, count: int) -> tuple[Usage, Usage]:
    """After a twentieth as many, and at the end."""
    usages = []
    for part in (count // 20, count):
        for i in range(part):
            action(i)
        ctypes.CDLL(None).malloc_trim(0)  # what the C library keeps of freed results is no leak
        usages.append(usage())
    return usages[0], usages[1]


def text(length: int) -> dict[str, Any]:
    ones = np.ones((1, length), np.int64)
    return {"input_ids": 1000 + ones.cumsum(1), "attention_mask": ones, "token_type_ids": 0 * ones}


def branching() -> Action:
    """Sizes, arms and trips all change. One run in a thousand is large, so that the arena has to grow.

    That run is always the same, so the warm-up has reached the most that any run takes.
    """
    model, large = sureshot.compile(control_model()), control_feed(2000, 10, is_long=True)
    return lambda i: model.run(large if i % 1000 == 500 else control_feed(1 + i % 37, i % 11, i % 3 == 0))


def conversing(path: Path) -> Action:
    """A state from its making to its end, with a copy, a run that fails, and caches that outgrow theirs."""
    decoder.write(TINY_DECODER, path)
    model = sureshot.compile(path, state={"present.*": "past_key_values.*"}, last_row="logits")

    def step(state: sureshot.State, count: int, total: int, token: int = 1) -> None:
        feed = {"input_ids": np.full((1, count), token), "attention_mask": np.ones((1, total), np.int64)}
        model.run(feed, state=state)

    def converse(i: int) -> None:
        state, prompt = model.new_state(), 1 + i % 50
        step(state, prompt, prompt)
        for total in range(prompt + 1, prompt + 20):
            step(state, 1, total)
        with suppress(sureshot.Error):
            step(state, 1, prompt + 20, token=TINY_DECODER.vocabulary)
        (copy := state.copy()).truncate(prompt)
        step(copy, 100, prompt + 100)

    return converse


def has_leaks(minilm: Path) -> bool:
    """Other files are written beside that artifact."""
    model = sureshot.load(minilm)
    cases = {
        "100,000 runs": growth(lambda i: model.run(text(1 + i % 8)), 100_000),
        "1,000 loads, each with a run": growth(lambda i: sureshot.load(minilm).run(text(1 + i % 8)), 1000),
        BRANCHING: growth(branching(), 100_000),
        "10,000 states of a 4-bit decoder": growth(conversing(minilm.with_name("decoder.onnx")), 10_000),
    }
    rows = [
        [name, *(f"{a:.5g} → {b:.5g}" for a, b in zip(*pair, strict=True))] for name, pair in cases.items()
    ]
    print(markdown_table(["", "anonymous, MiB", "descriptors", "mappings", "threads"], rows), end="\n\n")

    time.sleep(0.1)
    start = time.process_time()
    time.sleep(10)
    print(f"CPU time in the next 10 s: {1e3 * (time.process_time() - start):.1f} ms", end="\n\n")
    return any(
        after > before + more
        for name, pair in cases.items()
        for before, after, more in zip(*pair, BRANCHING_SLACK if name == BRANCHING else SLACK, strict=True)
    )
