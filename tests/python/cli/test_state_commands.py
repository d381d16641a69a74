"""The command on models that have a state."""

import re

import numpy as np
import onnx
import pytest

from helpers.cli import command, refusal, verify
from helpers.stateful import ByHand, decoder, empty_caches, recurrent, static_cache, tokens, two_caches

pytestmark = pytest.mark.usefixtures("in_empty_folder")

STATE = ("--state", "present.*=past.*")


def compiled(source, *flags):
    onnx.save(source, "m.onnx")
    command("compile", "m.onnx", *STATE, *flags)
    return "m.sshot"


def dims(**sizes):
    return [word for name, size in sizes.items() for word in ("--dim", f"{name}={size}")]


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--state", each], "expected the form OUTPUT=INPUT") for each in ("y", "y=", "=x")]
    + [(["--state", "y=x", "--state", "y=z"], '"y" is given twice')],
)
def test_a_pair_needs_two_names(flags, words):
    assert words in refusal("compile", "m.onnx", *flags, status=2)


def test_run_and_verify_start_from_a_fresh_state():
    artifact = compiled(decoder(), "--last-row", "logits")
    np.savez("in.npz", **(feed := tokens(0, 4)))
    np.savez("out.npz", logits=ByHand(decoder(), empty_caches()).run(feed)["logits"][:, -1:])
    assert "present" not in command("run", artifact, "--inputs", "in.npz", "--expect", "out.npz").stdout
    flags = (*STATE, "--last-row", "logits", "--artifact", artifact)
    assert "those of ONNX Runtime" in verify("m.onnx", *flags)
    assert "those of ONNX Runtime" in verify("m.onnx", *flags, "--inputs", "in.npz")


@pytest.mark.parametrize("source", [recurrent, two_caches])
def test_verify_gives_onnx_runtime_what_a_fresh_state_holds(source):
    onnx.save(source(), "m.onnx")
    assert "those of ONNX Runtime" in verify("m.onnx", *STATE)


def test_bench_times_a_run_after_filling_the_state():
    artifact = compiled(decoder(), "--dim", "seq=1..100")
    assert "add --dim batch=N," in refusal("bench", artifact, *dims(total=1))
    printed = command("bench", artifact, *dims(batch=1, seq=1, past=700, total=701), "--profile").stdout
    assert "total" in printed and "after 700 rows" in printed
    np.savez("in.npz", **tokens(0, 4))
    assert "median" in command("bench", artifact, "--inputs", "in.npz").stdout


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        (static_cache, [r'"past.key" .*, from "present.key": updated in place along axis 2']),
        (recurrent, [r'"past.lstm" .*: written anew']),
        (two_caches, [r'"past.own" .*: extended in place .*, or written anew', "\"past.encoder\" .*anew"]),
    ],
)  # fmt: skip
def test_inspect_says_how_each_tensor_is_kept(source, lines):
    text = command("inspect", compiled(source())).stdout
    assert not re.search('^(input|output) +"(past|present)', text, re.M)
    for line in lines:
        assert re.search(f"^state +{line}", text, re.M), text


@pytest.mark.parametrize("sizes", [{}, {"frames": 2, "batch": 1}])
def test_export_refuses_a_state(sizes):
    onnx.save(recurrent(), "m.onnx")
    assert "a project has no states" in refusal("export", "m.onnx", *STATE, *dims(**sizes), "-o", "project")
