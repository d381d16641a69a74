"""Times prompts and tokens. The engines take turns, and all get the same tokens; none is sampled."""

import os
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import sureshot
from eval_tuner.checking.accuracy import relative_error
from eval_tuner.decoding.engines import Decoder, Engine
from eval_tuner.timing.latency import PAUSE_SECONDS, seconds_of

PROMPT = 128
TOKENS_IN_TURN = 16
TURN_SECONDS = 0.2  # at least
PIECE = 256  # of a long prompt, whose logits would otherwise take gigabytes
#: Between two engines' logits. Their quantisers differ, but with more than this one has another model.
LARGEST_DIFFERENCE = 0.7


@dataclass
class Speeds:
    """Tokens a second, by an engine's name."""

    prompt: dict[str, float] = field(default_factory=dict)
    #: By the number of tokens that came before.
    decode: dict[int, dict[str, float]] = field(default_factory=dict)


def _turn(decoder: Decoder, length: int, feeds: Sequence[Sequence[int]]) -> list[float]:
    """The seconds of each feed. They follow that many tokens, as often as the turn has time for."""
    seconds: list[float] = []
    while sum(seconds) < TURN_SECONDS:
        decoder.rewind(length)
        seconds += [seconds_of(partial(decoder.feed, tokens)) for tokens in feeds]
    return seconds


def _rates(
    decoders: dict[str, Decoder], length: int, feeds: Sequence[Sequence[int]], rounds: int, pause: float
) -> dict[str, float]:
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for name, decoder in decoders.items():
            time.sleep(pause)
            seconds[name] += _turn(decoder, length, feeds)
    _require_agreement(decoders)
    return {name: len(feeds[0]) / statistics.median(each) for name, each in seconds.items()}


def _require_agreement(decoders: dict[str, Decoder]) -> None:
    rows = {name: decoder.logits()[-1] for name, decoder in decoders.items()}
    (first, expected), *others = ((name, row - row.mean()) for name, row in rows.items())
    for name, row in others:
        if not (error := relative_error(row, expected)) <= LARGEST_DIFFERENCE:
            raise sureshot.Error(f"the logits of {name} differ from those of {first} by {error:.2f}")


def _fill(decoder: Decoder, length: int, tokens: Sequence[int]) -> None:
    decoder.rewind(length)
    for start in range(length, len(tokens), PIECE):
        decoder.feed(tokens[start : start + PIECE])


def race(
    engines: Sequence[Engine], tokens: Sequence[int], lengths: Sequence[int], threads: int, rounds: int
) -> Speeds:
    """Ours with all rows of logits enters only for the prompt. The lengths rise, from the prompt's."""
    decoders = {engine.name: engine.load(threads, max(lengths) + TOKENS_IN_TURN) for engine in engines}
    rates = partial(_rates, rounds=rounds, pause=PAUSE_SECONDS if threads > 1 else 0)
    for decoder in decoders.values():
        decoder.feed(tokens[:TOKENS_IN_TURN])  # brings the weights in
    speeds = Speeds(rates(decoders, 0, [tokens[:PROMPT]]))

    decoders = {
        each.name: decoders[each.name] for each in engines if not (each.is_ours and each.gives_all_rows)
    }
    for filled, length in zip([PROMPT, *lengths], lengths, strict=False):
        with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // threads, 1)) as pool:  # it is not timed
            list(pool.map(partial(_fill, length=filled, tokens=tokens[:length]), decoders.values()))
        speeds.decode[length] = rates(decoders, length, [[each] for each in tokens[length:][:TOKENS_IN_TURN]])
    return speeds


def prompt_lead(speeds: Speeds, engines: Sequence[Engine], ours: Engine) -> float | None:
    """Over the fastest rival that computes the same logits, if there is one."""
    rivals = (each for each in engines if not each.is_ours and each.gives_all_rows == ours.gives_all_rows)
    return min((speeds.prompt[ours.name] / speeds.prompt[each.name] for each in rivals), default=None)


def decode_lead(rates: dict[str, float], engines: Sequence[Engine], ours: Engine) -> float | None:
    """Over the fastest rival."""
    return min((rates[ours.name] / rates[each.name] for each in engines if not each.is_ours), default=None)
