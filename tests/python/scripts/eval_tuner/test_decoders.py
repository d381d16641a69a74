"""How decoders are raced and judged, on a small seeded one and on stand-ins. Nothing is downloaded."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import sureshot
from eval_tuner.checking.accuracy import relative_error
from eval_tuner.checking.reference import Reference
from eval_tuner.decoding import catalog, race, whisper
from eval_tuner.decoding.engines import Engine, greedy
from eval_tuner.decoding.first_token import time_start
from eval_tuner.decoding.lineup import Lineup
from eval_tuner.experiments.decoders import logits_of, require_same, speed_table
from eval_tuner.synthetic import decoder
from helpers.scripts import save_model, script

SHAPE = decoder.Shape(1, 4, 2, 16, feed_forward=96, vocabulary=50, context=32, accuracy_level=0)


class Recorder:
    """Its logits say how many tokens it holds, and it notes where each feed began."""

    def __init__(self, feeds, threads, capacity, sign=1):
        self.feeds, self.capacity, self.sign, self.tokens = feeds, capacity, sign, []

    def feed(self, tokens):
        self.feeds.add((len(self.tokens), len(tokens)))
        self.tokens += tokens
        assert self.tokens == list(range(len(self.tokens))) and len(self.tokens) <= self.capacity

    def logits(self):
        return self.sign * np.eye(1, self.capacity + 1, len(self.tokens))

    def rewind(self, length):
        assert length <= len(self.tokens)
        del self.tokens[length:]


@pytest.fixture(autouse=True)
def short_turns(monkeypatch):
    monkeypatch.setattr(race, "TURN_SECONDS", 1e-9)


def test_all_engines_get_the_same_tokens_at_the_same_places():
    ours, all_rows, theirs = set(), set(), set()
    engines = [
        Engine("ours", "", partial(Recorder, ours), artifact="a"),
        Engine("all rows", "", partial(Recorder, all_rows), gives_all_rows=True, artifact="b"),
        Engine("theirs", "", partial(Recorder, theirs), gives_all_rows=True),
    ]
    speeds = race.race(engines, list(range(500)), [128, 400], threads=1, rounds=2)
    steps = {(length + step, 1) for length in (128, 400) for step in range(16)}
    assert all_rows == {(0, 16), (0, 128)}
    assert ours == theirs == all_rows | steps | {(128, 256), (384, 16)}
    assert (list(speeds.prompt), list(speeds.decode[400])) == (
        ["ours", "all rows", "theirs"],
        ["ours", "theirs"],
    )


def test_an_engine_that_computes_something_else_gets_no_time():
    engines = [Engine(name, "", partial(Recorder, set(), sign=sign)) for name, sign in (("a", 1), ("b", -1))]
    with pytest.raises(sureshot.Error, match="the logits of b differ from those of a"):
        race.race(engines, list(range(200)), [128], threads=1, rounds=1)


def test_a_lead_is_over_the_fastest_rival_with_the_same_work():
    engines = [Engine("last", "", None, False, "a"), Engine("all", "", None, True, "b")]
    engines += [Engine("genai", "", None, True), Engine("slow", "", None), Engine("fast", "", None)]
    prompt = {"last": 900, "all": 600, "genai": 150, "slow": 100, "fast": 300}
    speeds = race.Speeds(prompt, {128: {"last": 100, "genai": 50, "slow": 10, "fast": 40}})
    lines = speed_table("m", engines, speeds, whole_rate=125).splitlines()[2:]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert cells[0] == ["last", "900.0 (3.00 ×)", "100.0 (2.00 ×)", "80 %"]
    assert cells[1] == ["all", "600.0 (4.00 ×)", "", ""]
    assert cells[2] == ["genai", "150.0", "50.0", "40 %"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    decoder.write(SHAPE, (folder := tmp_path_factory.mktemp("decoder")) / "model.onnx")
    return folder


def reference_logits(folder, tokens):
    inputs = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
    inputs |= {f"past_key_values.0.{kind}": np.zeros((1, 2, 0, 16), np.float32) for kind in ("key", "value")}
    return Reference(folder / "model.onnx").run(inputs)["logits"][0]


def test_ours_decodes_a_seeded_file_as_onnxruntime_reads_it_whole(folder, tmp_path):
    engine = Lineup(tmp_path, ["sureshot"], ["fp32"]).ours(folder)
    ours, prompt = engine.load(1, 12), [3, 1, 4, 1, 5]
    tokens = prompt + list(greedy(ours, prompt, 6))
    expected = reference_logits(folder, tokens)
    assert tokens[5:] == expected[4:-1].argmax(axis=1).tolist()
    ours.rewind(2)
    assert relative_error(logits_of(ours, tokens[2:], at_once=False), expected[2:]) < 1e-5

    start = time_start(engine, 1, prompt)
    assert 0 < start.after_imports < start.seconds
    with pytest.raises(OSError, match="Sureshot ended with status 1"):
        time_start(replace(engine, package="no_such_package"), 1, prompt)


def test_the_bytes_of_weights_and_of_the_cache_are_counted(folder):
    weights = 64 * (128 + 64 + 3 * 96 + 50)
    assert catalog.product_bytes(folder) == weights * 4.5 / 8
    assert catalog.cache_numbers(folder) == 2 * 2 * 16


def test_other_tokens_are_an_error():
    assert "the same 2 greedy tokens" in require_same("ours", [1, 2], "theirs", [1, 2])
    with pytest.raises(sureshot.Error, match=r"ours gives the tokens \[1, 2\], but theirs \[1, 3\]"):
        require_same("ours", [1, 2], "theirs", [1, 3])


def test_onnxruntime_keeps_the_cache_that_only_the_first_step_gives(tmp_path):
    source = save_model(
        tmp_path / "m.onnx",
        """g (float[1, 1, n, 1] x, float[1, 1, m, 1] "past_key_values.k") => (float[1, 1, n, 1] "present.k",
              float[1, 1, m, 1] seen) { "present.k" = Identity(x) seen = Identity("past_key_values.k") }""",
    )
    step = whisper._with_caches(Reference(source))
    seen = [step({"x": np.ones((1, 1, rows, 1), np.float32)})["seen"].size for rows in (3, 0, 0)]
    assert seen == [0, 3, 3]


def test_a_length_within_the_prompt_is_refused():
    result = script("eval_tuner/decoders.py", "--lengths", "100")
    assert result.returncode == 2
    assert "at least the prompt's" in result.stderr
