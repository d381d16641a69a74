"""What was written against a release works with today's build."""

import json
import re

import numpy as np
import onnx

from helpers.one_node import floats, parse

#: Prints the parameters of each public function, class and method, as [name, kind, has a default].
SURFACE = """
import inspect, json, sureshot, sureshot.backend

def parameters(thing):
    try:
        found = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[each.name, each.kind.name, each.default is not each.empty] for each in found]

surface = {}
for module in (sureshot, sureshot.te, sureshot.tuner, sureshot.backend):
    for name in module.__all__:
        thing = getattr(module, name)
        surface[f"{module.__name__}.{name}"] = parameters(thing)
        for member in dir(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_"):
                surface[f"{module.__name__}.{name}.{member}"] = parameters(getattr(thing, member))
print(json.dumps(surface))
"""


def test_its_documented_examples_run(release, today):
    """By its own test of its pages."""
    today.python("-m", "pytest", "-p", "no:cacheprovider", release.root / "tests/python/test_docs.py")


def test_its_functions_take_the_same_arguments(release, today):
    then, now = (json.loads(each.python("-c", SURFACE)) for each in (release, today))
    assert len(then) > 100
    assert then.keys() <= now.keys()
    for name, old in then.items():
        if any(parameter.startswith("_") for parameter, _, _ in old):
            continue  # a class that only Sureshot makes
        new = {parameter: (kind, has_default) for parameter, kind, has_default in now[name]}
        takes_any = any(kind == "VAR_KEYWORD" for kind, _ in new.values())
        positional = [parameter for parameter, kind, _ in old if kind.startswith("POSITIONAL")]
        assert list(new)[: len(positional)] == positional, name
        assert takes_any or {each for each, kind, _ in old if kind == "KEYWORD_ONLY"} <= new.keys(), name
        required = {each for each, (kind, default) in new.items() if not (default or kind.startswith("VAR"))}
        assert required <= {each for each, _, has_default in old if not has_default}, name


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def test_its_commands_keep_their_flags(release, today):
    commands = re.findall(r"^  ([a-z]+)  ", release.command("--help"), re.M)
    assert "compile" in commands
    for name in commands:
        then, now = (flags_in(each.command(f"{name} --help")) for each in (release, today))
        assert then <= now, name


def test_its_documented_scripts_keep_their_flags(release, today):
    pages = "".join(
        page.read_text() for page in [release.root / "README.md", *release.root.glob("docs/*.md")]
    )
    scripts = set(re.findall(r"python3 ([\w/]+\.py)", pages))
    assert "train_model/train.py" in scripts
    for name in scripts:
        usages = (each.script(f"{name} --help").partition("\n\n")[0] for each in (release, today))
        then, now = map(flags_in, usages)
        assert then <= now, name


def test_its_library_s_functions_are_there(release, today):
    then, now = (
        set(each.run("nm", "-Dj", "--defined-only", each.build / "lib/libsureshot_runtime.so.0").split())
        for each in (release, today)
    )
    assert "sureshot_run" in then
    assert then <= now


def test_a_c_program_runs_on_today_s_library_without_a_new_build(release, today):
    weights, x = floats(64, 10), floats(1, 64)
    onnx.save(parse("g (float[1, 64] x) => (y) { y = MatMul(x, w) }", w=weights), "model.onnx")
    x.tofile("x.raw")
    source, header, library = (
        release.root / "examples/c/classify.c",
        release.root / "include",
        release.build / "lib",
    )
    release.run("cc", source, f"-I{header}", f"-L{library}", "-lsureshot_runtime", "-o", "classify")
    for compiler in (release, today):
        compiler.command("compile model.onnx")
        lines = today.run("./classify", "model.sshot", "x.raw", LD_LIBRARY_PATH=str(today.build / "lib"))
        classes, scores = np.loadtxt(lines.splitlines(), unpack=True)
        np.testing.assert_array_equal(classes, np.argsort(-(x @ weights)[0])[:5])
        np.testing.assert_allclose(scores, (x @ weights)[0, classes.astype(int)], rtol=1e-4)
