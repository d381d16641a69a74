"""The page of `inspect --html`, `verify`, progress and help."""

import itertools
import json
import os
import pty
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers.cli import COMMAND, command, verify
from helpers.networks import encoder
from helpers.one_node import floats, parse

pytestmark = pytest.mark.usefixtures("in_empty_folder")

MARKUP = '</title></td><script>document.write("x")</script><img src=x>&amp;'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def info():
    model = encoder()
    for node in model.graph.node:
        node.name = MARKUP + node.output[0]
    onnx.save(model, "m.onnx")
    command("compile", "m.onnx", "--dim", "batch=2", "--dim", "seq=100")
    command("inspect", "m.sshot", "--html", "m.html")
    return json.loads(command("inspect", "m.sshot", "--json").stdout)


def check_page(source, info):
    page = Page(source)
    assert not {"script", "img", "link"} & set(page.tags)
    assert page.tags.count("rect") == len(info["arena_map"]) > 0
    assert page.tags.count("tr") == len(info["kernels"]) + 1
    assert all(node in page.text for kernel in info["kernels"] for node in kernel["nodes"])
    assert re.search(r"lower bound, [\d.]+ KiB", page.text)
    assert re.search(r"\d %", page.text)


def test_the_page_has_every_buffer_and_kernel_and_names_stay_text(info):
    check_page(Path("m.html").read_text(), info)
    assert "would replace" in command("inspect", "m.sshot", "--html", "m.sshot", status=1).stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no Chromium; ./dev adopt installs it")
def test_a_browser_reads_it_alike(info):
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={Path.cwd()}"]
    check_page(
        subprocess.check_output(["chromium", *flags, "--dump-dom", "m.html"], text=True, timeout=120), info
    )


def test_the_map_is_the_plan(info):
    tenants = info["arena_map"]
    assert max(each["offset"] + each["bytes"] for each in tenants) == info["arena_bytes"]
    steps = [[t for t in tenants if t["first_step"] <= k["step"] <= t["last_step"]] for k in info["kernels"]]
    assert max(sum(each["bytes"] for each in live) for live in steps) == info["arena_lower_bound_bytes"]
    for live in steps:
        for low, high in itertools.pairwise(sorted(live, key=lambda each: each["offset"])):
            assert low["offset"] + low["bytes"] <= high["offset"]


def test_verify_takes_ranges_inputs_and_external_data():
    onnx.save(encoder(), "m.onnx", save_as_external_data=True, size_threshold=1024)
    assert "those of ONNX Runtime" in verify("m.onnx", "--dim", "batch=1..4", "--dim", "seq=1..100")
    assert re.match(
        r'With "batch" = \d+, "seq" = \d+:\n.*those of ONNX Runtime',
        verify("m.onnx", "--dim", "seq=1..100"),
        re.S,
    )
    assert "No such file" in verify(
        "m.onnx", "--dim", "batch=1", "--dim", "seq=2", "--inputs", "none", status=1
    )


def test_verify_names_the_first_tensor_that_differs():
    """Sums of huge terms that cancel depend on their order."""
    model = parse(
        """g (float[8, 512] x) => (y) { a = Mul(x, big) b = Neg(a) c = Concat <axis = 1> (a, x, b)
        d = MatMul(c, ones) e = Tanh(d) f = Relu(x) y = Add(e, f) }""",
        big=np.float32(1e7),
        ones=np.ones((1536, 1), np.float32),
    )
    model.graph.node[3].name = "cancelling"
    onnx.save(model, "m.onnx")
    assert 'is "d", from the node "cancelling" (MatMul)' in verify("m.onnx", status=1)


def test_verify_notices_an_artifact_of_another_model():
    for name, shift in (("m", 0), ("other", 1)):
        onnx.save(
            parse("g (float[2, 8] x) => (y) { y = MatMul(x, w) }", w=floats(8, 4) + shift), f"{name}.onnx"
        )
        command("compile", f"{name}.onnx")
    np.savez("in.npz", x=floats(2, 8))
    verify("m.onnx", "--artifact", "m.sshot", "--inputs", "in.npz")
    assert "compiled from this model" in verify("m.onnx", "--artifact", "other.sshot", status=1)


def test_inspect_gives_the_types_of_a_narrow_model_and_of_no_other():
    weights = (40 * floats(64, 32)).astype(np.int8)
    onnx.save(parse("g (uint8[8, 64] x) => (y) { y = MatMulInteger(x, w) }", w=weights), "bytes.onnx")
    onnx.save(parse("g (float[8, 64] x) => (y) { y = MatMul(x, w) }", w=floats(64, 32)), "floats.onnx")
    onnx.save(parse("g (float[8, 64] x) => (y) { y = Cast <to = 2> (x) }"), "cast.onnx")

    def inspected(name, *flags):
        command("compile", f"{name}.onnx", *flags)
        return command("inspect", f"{name}.sshot").stdout

    assert re.search(r" uint8 x \w+ -> \w+ -> int32 ", inspected("bytes"))
    assert " float32 -> uint8 " in inspected("cast")
    assert " types " not in inspected("floats")
    assert "types" not in command("inspect", "floats.sshot", "--json").stdout


def test_verify_says_what_a_precision_costs():
    onnx.save(parse("g (float[8, 512] x) => (y) { y = MatMul(x, w) }", w=floats(512, 256)), "m.onnx")
    assert "--precision" not in verify("m.onnx")
    command("compile", "m.onnx", "--precision", "bf16")
    report = verify("m.onnx", "--artifact", "m.sshot")
    assert re.search(r"least cosine 1\.0000, the same greatest element in \d of 8 rows", report)
    assert re.search(r"With --precision bf16, the results are 0[.\d]* % away .* up to 2 % passes", report)


def test_progress_shows_on_a_terminal_and_not_in_a_pipe():
    arguments = ["calibrate", "-o", "p", "--minutes", "0.02"]
    assert "\r" not in subprocess.run([COMMAND, *arguments], capture_output=True, check=True).stderr.decode()
    ours, theirs = pty.openpty()
    subprocess.run([COMMAND, *arguments], stderr=theirs, check=True)
    assert re.search(r"s left\r\x1b\[Kwrote", os.read(ours, 1 << 16).decode())
    os.close(ours)
    os.close(theirs)


def test_every_help_has_an_example():
    names = re.findall(
        r"^  ([a-z]+) ", command("--help").stdout.split("Subcommands:")[1].split("Example")[0], re.M
    )
    assert len(names) == 10
    for name in names:
        assert f"Example:\n  sureshot {name} " in command(name, "--help").stdout
