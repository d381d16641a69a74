"""The GPU kit's commands, rehearsed from the checkout on small models."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers.cuda import needs_nvrtc
from helpers.places import ROOT
from tools.gpu_kit import make
from tools.gpu_kit.jobs import read_journal
from tools.gpu_kit.samples import Sample, tokens_to_feed, with_tokens_checked

pytestmark = [
    needs_nvrtc,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed"),
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def kit(cache, tmp_path):
    def rehearse(name, *arguments, status=0, cache=cache):
        """What the command printed, and its journal."""
        words = [
            sys.executable,
            "-m",
            f"tools.gpu_kit.{name}",
            "--emulate",
            "--results",
            tmp_path,
            *arguments,
        ]
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        result = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        (journal,) = tmp_path.glob(f"{name}-*.jsonl")
        return result.stdout, read_journal(journal)

    return rehearse


def test_the_verdict_checks_and_times_every_engine_and_goes_on_where_it_stopped(kit):
    options = ("--networks", "shared-launches", "--precisions", "fp32")
    printed, outcomes = kit("verdict", *options, "--minutes", "0.01", status=3)
    assert list(outcomes) == ["conditions"]
    assert printed.count("was not timed") == 6

    printed, outcomes = kit("verdict", *options, "--minutes", "30")
    engines = ["compiled tuned", "compiled plain", "eager tuned", "eager plain", "sureshot", "untimed"]
    for engine in engines:
        outcome = outcomes[f"shared-launches fp32 {engine}"]
        assert 0 < outcome["error"] < 1e-5
        assert outcome["with_copies"]["ms"] > 0 and outcome["without_copies"]["ms"] > 0
    assert "rehearsal" in printed and printed.count("| shared-launches") == 4
    assert "6 passed" in printed

    _, again = kit("verdict", *options)
    assert again == outcomes


def test_the_packed_scripts_need_nothing_else_of_the_checkout(tmp_path):
    make.copy_scripts(tmp_path)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for name in make.COMMANDS:
        assert "usage: " in subprocess.check_output([tmp_path / name, "--help"], env=environment, text=True)
    children = ", ".join(f"tools.gpu_kit.{name}" for name in ("contestant", "exercise", "export", "rival"))
    program = f"import {children}, sureshot; print(sureshot.__file__)"
    assert str(tmp_path) in subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)


def test_bench_profiles_our_kernels(kit):
    options = ("--networks", "--specimens", "shared-launches", "--precisions", "fp16", "--rivals", "untimed")
    _, outcomes = kit("bench", *options)
    outcome = outcomes["shared-launches fp16 untimed"]
    assert 1e-5 < outcome["error"] < 1e-2
    assert "predicted us" in outcome["profile"]


def test_check_runs_the_code_that_its_specimens_are_for(kit):
    names = ("shared-launches", "causal-attention", "ranged-images", "streamed-weights")
    _, outcomes = kit("check", "--networks", "--specimens", *names, "--precisions", "fp32", "--every", "0")
    assert len(outcomes) == 2 * len(names)
    assert all(0 < outcome["error"] < 1e-5 for outcome in outcomes.values())
    assert "pack" in outcomes["shared-launches --precision=fp32"]["sketches"]
    assert "cuda_attention" in outcomes["causal-attention --precision=fp32"]["sketches"]
    assert outcomes["streamed-weights --precision=fp32"]["pinned_bytes"] > 0


def test_a_wrong_result_fails_and_is_given_no_time(kit, tmp_path):
    options = ("--networks", "--specimens", "4bit-one-token", "--precisions", "fp32")
    cache = tmp_path / "cache"
    _, outcomes = kit("check", *options, "--every", "0", cache=cache)
    assert outcomes["4bit-one-token --precision=fp32"]["device_bytes"] < 2 * 768 * 3072  # a byte a weight

    (path,) = cache.rglob("expected-1.npz")
    np.savez(path, output=np.load(path)["output"] * 1.01)
    next(tmp_path.glob("check-*.jsonl")).unlink()
    printed, _ = kit("check", *options, "--every", "0", cache=cache, status=1)
    assert "9.9e-03 from the host, 9.9e-03 on the GPU" in printed
    printed, outcomes = kit("bench", *options, "--rivals", "sureshot", cache=cache, status=1)
    assert "`4bit-one-token fp32 sureshot` failed: the relative L2 error is 9.9e-03" in printed
    assert "with_copies" not in json.dumps(outcomes)


def test_a_decoder_is_timed_beside_pytorch_and_its_tokens_are_checked(kit):
    """Untimed launches overlap, here with operands of open sizes."""
    options = ("--networks", "--specimens", "small-decoder", "--precisions", "fp32", "--rivals", "untimed")
    _, outcomes = kit("bench", *options, "eager")
    for engine in ("untimed", "eager plain"):
        outcome = outcomes[f"small-decoder fp32 {engine}"]
        assert 0 < outcome["error"] < 1e-5
        assert outcome["with_copies"]["ms"] > 0 and outcome["without_copies"]["ms"] > 0


def test_a_token_may_differ_only_where_the_expected_one_barely_leads():
    sample = Sample({}, {"logits": np.array([[0, 9, 8.9], [9, 0, 7]])})
    assert tokens_to_feed(sample).tolist() == [[[1]]]
    assert with_tokens_checked(sample, np.array([[0, 8.9, 9], [9, 0, 7]]))["logits"].shape == (2, 3)
    with pytest.raises(ValueError, match="token 1 is 2, not 0"):
        with_tokens_checked(sample, np.array([[0, 9, 8.9], [7, 0, 9]]))
