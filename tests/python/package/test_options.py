"""One value holds the options, whichever way they come, and the cache's key holds all of it."""

import json
import os

import numpy as np
import onnx
import pytest

import sureshot
from helpers.one_node import floats, parse
from sureshot import _child, _native, te, tuner
from sureshot._cache import Cache, artifact_key
from sureshot._options import Keywords, options_of

pytestmark = pytest.mark.usefixtures("cache")

DEFAULTS = json.loads(_native.complete_options("{}"))
# For the fields that do not take just any value of their type.
OTHERS = {
    "target": "aarch64" if os.uname().machine == "x86_64" else "x86-64-v3",
    "shapes": {"x": [[1, 8]]},
    "dims": {"n": [1, 8]},
    "values": {"x": [1, 8]},
    "optimize": "memory",
    "precision": "fp16",
}
BY_TYPE = {bool: True, int: 7, str: "other", list: ["other"], dict: {"one": "other"}}


def relu():
    return parse("g (float[4] x) => (float[4] y) { y = Relu(x) }")


def path_for(options, digests=("model",)):
    return Cache(None).path_of(artifact_key(digests, options_of(**{"target": "host", **options})), ".sshot")


@pytest.mark.parametrize("field", DEFAULTS)
def test_every_field_changes_the_key(field):
    assert path_for({field: OTHERS.get(field) or BY_TYPE[type(DEFAULTS[field])]}) != path_for({})
    assert path_for({field: DEFAULTS[field]}) == path_for({})


def test_the_key_holds_the_model_the_resolved_target_and_the_build(tmp_path, monkeypatch):
    paths = {path_for({}), path_for({}, ["another model"])}
    for name in (b"x86-64-v2", b"x86-64-v3"):
        (tmp_path / "machine.json").write_text(_native.describe_target(name))
        paths.add(path_for({"target": tmp_path / "machine.json"}))
    monkeypatch.setattr("sureshot._cache._compiler_identity", lambda: "another build")
    assert len(paths | {path_for({})}) == 5


@pytest.mark.parametrize("keyword", Keywords.__annotations__)
def test_a_keyword_reaches_the_compiler_from_every_door(keyword, monkeypatch):
    value, x = OTHERS.get(keyword) or BY_TYPE[type(DEFAULTS[keyword])], te.placeholder(4, name="x")
    y = te.compute(4, lambda i: x[i] + 1)

    class Reached(Exception):
        pass

    def compile(model, options, *rest):
        raise Reached(json.loads(_native.complete_options(options))[keyword])

    monkeypatch.setattr(_child, "compile", compile)
    for door in (
        lambda: sureshot.compile(relu(), **{keyword: value}),
        lambda: sureshot.InferenceSession(relu().SerializeToString(), **{keyword: value}),
        lambda: te.build([x], y, **{keyword: value}),
    ):
        with pytest.raises(Reached) as reached:
            door()
        assert reached.value.args == (value,)


@pytest.mark.parametrize("door", [sureshot.compile, sureshot.InferenceSession, tuner.kernels])
def test_other_keywords_and_values_are_refused(door, tmp_path):
    onnx.save(relu(), path := tmp_path / "m.onnx")
    for keyword in ("optimise", "dump"):
        with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
            door(path, **{keyword: "memory"})
    with pytest.raises(sureshot.Error, match='--optimize takes speed or memory, not "size"'):
        door(path, optimize="size")
    with pytest.raises(sureshot.Error, match="precision"):
        door(path, precision=16)


def test_paths_and_names_keep_their_bytes(tmp_path):
    target = tmp_path / os.fsdecode(b"\xff\xc3\xa9.json")
    target.write_text(_native.describe_target(b"host"))
    model = relu()
    model.graph.input[0].name = model.graph.node[0].input[0] = "图像"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "n"
    compiled = sureshot.compile(model, target=target, shapes={"图像": [np.int64(3)]})
    x = floats(3)
    np.testing.assert_array_equal(compiled.run({"图像": x})["y"], np.maximum(x, 0))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), sureshot.Error("mine"), MemoryError()], ids=repr)
def test_the_very_exception_of_a_picker_comes_back(error):
    def picker(kernel, schedules):
        raise error

    with pytest.raises(type(error)) as raised:
        sureshot.compile(relu(), picker=picker)
    assert raised.value is error
