"""Decoders beside onnxruntime-genai and llama.cpp. Each part gives its tables."""

import importlib
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

import sureshot
from eval_tuner.checking.accuracy import relative_error
from eval_tuner.checking.reference import Reference
from eval_tuner.decoding import catalog, race, whisper
from eval_tuner.decoding.bandwidth import bytes_per_second
from eval_tuner.decoding.engines import Decoder, Engine, Logits, Sureshot, greedy
from eval_tuner.decoding.first_token import time_start
from eval_tuner.decoding.lineup import LAST_ROW, STATE, Lineup
from eval_tuner.narrow.trained import divergences
from eval_tuner.networks.cache import models_directory
from eval_tuner.reports.figures import count_threads, describe_cpu, milliseconds
from eval_tuner.rivals.footprint import proc_sizes
from eval_tuner.timing.latency import PAUSE_SECONDS, seconds_of
from scripting.child import in_child
from scripting.tables import markdown_table
from sureshot import _native

Tables = Iterator[str]

FIRST_PROMPT = 16
EMULATED_PROMPT, EMULATED_TOKENS = "The capital of France is", 4


@dataclass(frozen=True)
class Settings:
    parts: Sequence[str]
    models: Sequence[str]
    engines: Sequence[str]
    precisions: Sequence[str]
    threads: Sequence[int]
    lengths: Sequence[int]
    rounds: int

    @property
    def raced(self) -> list[str]:
        return [model for model in self.models if model in catalog.RACED]


def prepare(settings: Settings, lineup: Lineup) -> Tables:
    """What the timed parts would otherwise make and compile as they go."""
    for model in settings.models:
        lineup.all(model, with_all_rows=model in settings.raced)
    lineup.whisper()
    whisper.features()
    yield "The models and the artifacts are there."


def _with_lead(rate: float, lead: float | None) -> str:
    return f"{rate:.1f}" + (f" ({lead:.2f} ×)" if lead else "")


def speed_table(title: str, engines: Sequence[Engine], speeds: race.Speeds, whole_rate: float) -> str:
    """`whole_rate` is the tokens a second at which reading the weights would take all of the bandwidth."""
    rows, shortest = [], min(speeds.decode)
    for engine in engines:
        lead = race.prompt_lead(speeds, engines, engine) if engine.is_ours else None
        row = [engine.name, _with_lead(speeds.prompt[engine.name], lead)]
        if engine.name in speeds.decode[shortest]:
            for rates in speeds.decode.values():
                lead = race.decode_lead(rates, engines, engine) if engine.is_ours else None
                row.append(_with_lead(rates[engine.name], lead))
            row.append(f"{100 * speeds.decode[shortest][engine.name] / whole_rate:.0f} %")
        rows.append(row + [""] * (3 + len(speeds.decode) - len(row)))
    decodes = (f"decode after {length:,}" for length in speeds.decode)
    return markdown_table([title, f"prompt of {race.PROMPT}", *decodes, "of the bandwidth"], rows)


def speed(settings: Settings, lineup: Lineup) -> Tables:
    lengths = sorted(set(settings.lengths))
    tokens = catalog.seeded_tokens(lengths[-1] + race.TOKENS_IN_TURN)
    for model in settings.raced:
        engines, size = lineup.all(model, with_all_rows=True), catalog.product_bytes(catalog.built(model))
        for threads in settings.threads:
            bandwidth = bytes_per_second(threads)
            speeds = race.race(engines, tokens, lengths, threads, settings.rounds)
            bandwidth = max(bandwidth, bytes_per_second(threads))
            yield speed_table(
                f"{model}, {count_threads(threads)}, tokens/s", engines, speeds, bandwidth / size
            )
            yield f"A token reads {size / 1e6:.0f} MB; the bandwidth is {bandwidth / 1e9:.1f} GB/s."


def logits_of(decoder: Decoder, tokens: Sequence[int], at_once: bool) -> Logits:
    rows = []
    for feed in [tokens] if at_once else [[token] for token in tokens]:
        decoder.feed(feed)
        rows.append(decoder.logits())
    return np.concatenate(rows)


def logits(settings: Settings, lineup: Lineup) -> Tables:
    text, expected, rows = catalog.real_text(), catalog.float_answers()["logits"].astype(np.float64), []
    engines = lineup.all("smollm2", with_all_rows=True)
    ways = [(engine, True) for engine in engines if engine.gives_all_rows]
    ways += [(engine, False) for engine in engines if not (engine.is_ours and engine.gives_all_rows)]
    for engine, at_once in ways:
        actual = logits_of(engine.load(max(settings.threads), len(text)), text, at_once).astype(np.float64)
        same = np.mean(actual.argmax(axis=1) == expected.argmax(axis=1))
        distances = divergences(actual, expected).mean(), relative_error(actual, expected)
        way = "at once" if at_once else "one by one"
        rows.append([engine.name, way, *(f"{each:.4f}" for each in distances), f"{100 * same:.1f} %"])
    header = [
        f"smollm2, {len(text)} tokens",
        "fed",
        "mean KL divergence",
        "relative L2 error",
        "same best token",
    ]
    yield markdown_table(header, rows)


def require_same(what: str, ours: Sequence[int], whose: str, theirs: Sequence[int]) -> str:
    if list(ours) != list(theirs):
        raise sureshot.Error(f"{what} gives the tokens {list(ours)}, but {whose} {list(theirs)}")
    return f"{what} gives the same {len(ours)} greedy tokens as {whose}."


def tokens(settings: Settings, lineup: Lineup) -> Tables:
    prompt, expected = catalog.encode(catalog.QUESTION), catalog.float_answers()["tokens"].tolist()
    engine = lineup.ours(catalog.built("smollm2", "fp32"))
    ours = list(
        greedy(engine.load(max(settings.threads), len(prompt) + len(expected)), prompt, len(expected))
    )
    yield require_same("SmolLM2 in fp32", ours, "transformers", expected)


def emulated(_: Settings, lineup: Lineup) -> Tables:
    folder, prompt = catalog.built_with_float_activations("smollm2"), catalog.encode(EMULATED_PROMPT)
    for_gpu = lineup.compiled(folder / "model.onnx", STATE, LAST_ROW, "--target=cuda:sm_90")
    on_gpu, on_cpu = (
        list(greedy(Sureshot(artifact, 1, len(prompt) + EMULATED_TOKENS, emulate), prompt, EMULATED_TOKENS))
        for artifact, emulate in ((for_gpu, True), (lineup.artifact(folder), False))
    )
    yield require_same("SmolLM2 in 4 bits on emulated CUDA", on_gpu, "the CPU", on_cpu)


def measure_growth(engine: Engine, threads: int, prompt: Sequence[int], count: int) -> tuple[int, int]:
    """In a fresh process: how far resident memory rises from before loading, and the prompt's arena."""
    importlib.import_module(engine.package)
    before = proc_sizes("self/status")["VmRSS"]
    answer = greedy(engine.load(threads, len(prompt) + count), prompt, count + 1)
    next(answer)
    arena, _ = _native.last_arena()
    list(answer)
    return proc_sizes("self/status")["VmHWM"] - before, arena


def memory(settings: Settings, lineup: Lineup) -> Tables:
    prompt, count, rows = catalog.seeded_tokens(race.PROMPT), race.TOKENS_IN_TURN, []
    for model in settings.models:
        folder = catalog.built(model)
        for engine in lineup.all(model):
            growth, arena = in_child(measure_growth, engine, max(settings.threads), prompt, count)
            sizes, share = [growth], ""
            if engine.artifact:
                info = sureshot.load(engine.artifact).info
                weights = info["weights_bytes"]
                number_bytes = 4 if info["inputs"][-1]["dtype"] == "float32" else 2  # of a kept tensor
                cache = catalog.cache_numbers(folder) * (len(prompt) + count) * number_bytes
                sizes, share = [growth, weights, cache, arena], f"{growth / (weights + cache + arena):.3f}"
            cells = [f"{size / 2**20:.1f}" for size in sizes]
            rows.append([model, engine.name, *cells, *[""] * (4 - len(cells)), share])
    yield markdown_table(["MiB", "engine", "growth", "weights", "cache", "arena", "growth over those"], rows)


def start(settings: Settings, lineup: Lineup) -> Tables:
    prompt, rows = catalog.seeded_tokens(FIRST_PROMPT), []
    for model in settings.raced:
        engines = lineup.all(model)
        # The first round brings the files into memory.
        _, *rounds = (
            [time_start(engine, max(settings.threads), prompt) for engine in engines]
            for _ in range(settings.rounds + 1)
        )
        medians = np.median(rounds, axis=0)
        rows += [
            [model, each.name, *map(milliseconds, row)] for each, row in zip(engines, medians, strict=True)
        ]
    yield markdown_table(["ms to the first token", "engine", "from the start", "after the imports"], rows)


def speech(settings: Settings, lineup: Lineup) -> Tables:
    (encoder, decoder), sound = whisper.files(), whisper.features()
    for threads in settings.threads:
        runs = {
            "ONNX Runtime": whisper.by_onnxruntime(Reference(encoder, threads), Reference(decoder, threads))
        }
        for name, pair in lineup.whisper().items():
            runs[name] = whisper.by_sureshot(*(sureshot.load(each, threads=threads) for each in pair))
        texts = {name: whisper.text_of(run(sound)) for name, run in runs.items()}
        seconds: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(settings.rounds):
            for name, run in runs.items():
                time.sleep(PAUSE_SECONDS)
                seconds[name].append(seconds_of(partial(run, sound)))
        theirs, rows = statistics.median(seconds["ONNX Runtime"]), []
        for name, each in seconds.items():
            median, is_same = statistics.median(each), texts[name] == texts["ONNX Runtime"]
            rows.append(
                [name, milliseconds(median), f"{theirs / median:.2f}", "same" if is_same else "differs"]
            )
        yield markdown_table([f"whisper-tiny, {count_threads(threads)}", "ms", "speed", "text"], rows)
    for text in dict.fromkeys(texts.values()):
        yield " and ".join(name for name in texts if texts[name] == text) + f": {text}"


PARTS = {part.__name__: part for part in (prepare, speed, logits, tokens, memory, start, speech, emulated)}


def measure(settings: Settings) -> None:
    print(f"On {describe_cpu()}.\n")
    lineup = Lineup(models_directory() / "decoders/artifacts", settings.engines, settings.precisions)
    for name in settings.parts:
        for table in PARTS[name](settings, lineup):
            print(table, end="\n\n", flush=True)
    lineup.trim()
