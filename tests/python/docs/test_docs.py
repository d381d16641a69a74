"""The examples in the users' pages run, and all links and paths lead somewhere."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers.one_node import floats, parse
from helpers.places import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
WRITTEN_BY_EXAMPLES = {"tuner/shipped/more"}


@pytest.fixture
def folder(tmp_path):
    """With the models and the inputs that the pages speak of."""
    model = parse(
        "g (float[batch, seq, 64] input) => (output) { h = MatMul(input, w) output = Softmax(h) }",
        w=floats(64, 10),
    )
    onnx.save(model, tmp_path / "model.onnx")
    decoder = parse(
        """g (int64[batch_size, sequence_length] input_ids,
              int64[batch_size, total_sequence_length] attention_mask,
              float[batch_size, past_sequence_length, 8] "past_key_values.0") => (logits, "present.0") {
        x = Gather(table, input_ids) "present.0" = Concat <axis = 1> ("past_key_values.0", x)
        s = Einsum <equation = "bqd,bkd->bqk"> (x, "present.0") seen = Cast <to = 1> (attention_mask)
        logits = Einsum <equation = "bqk,bk,bkd->bqd"> (s, seen, "present.0") }""",
        table=floats(8, 8),
    )
    onnx.save(decoder, tmp_path / "decoder.onnx")
    np.savez(tmp_path / "in.npz", input=floats(1, 128, 64))
    return tmp_path


def blocks(page, language):
    return [text for kind, text in FENCED.findall((ROOT / page).read_text()) if kind == language]


def run(command, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path, "XDG_CACHE_HOME": str(folder)}, check=True
    )


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/sessions.md", "docs/pytorch.md", "docs/te.md"]
)
def test_the_python_runs(page, folder):
    if "pytorch" in page and not importlib.util.find_spec("onnxscript"):
        pytest.skip("PyTorch's exporter is not installed; see tools/requirements/exporters.txt")
    assert blocks(page, "python")
    run([sys.executable, "-c", "\n".join(blocks(page, "python"))], folder)


@pytest.mark.parametrize("page", ["README.md", "docs/inspecting.md", "docs/c.md"])
def test_the_commands_run(page, folder):
    scripts = [text for text in blocks(page, "sh") if text.startswith("sureshot ")]
    assert scripts
    run(["sh", "-ec", "\n".join(scripts)], folder)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_exist(page):
    """Those in the checkout, in prose and in commands. One with a choice or a blank counts up to that."""
    tops = "cli|cmake|dataset_generate|docker|eval_tuner|examples|python|scripting|src|tests|toolchain|tools"
    tops += "|train_model|tuner"
    paths = set(re.findall(rf"(?<![\w/.-])(?:{tops})/[\w/.-]*", page.read_text())) - WRITTEN_BY_EXAMPLES
    assert not [path for path in paths if not any(ROOT.glob(path.rstrip("./") + "*"))]
