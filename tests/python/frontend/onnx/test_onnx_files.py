"""ONNX files as a whole: how they store weights, odd graphs, open dimensions, and what a bad one is told."""

import re
import shlex

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import sureshot
from helpers.cli import command, verify

X = np.array([1, -2, 3], np.float32)
W = np.array([10, 20, 30], np.float32)


def parse(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')


def weighted():
    """y = x * w + b"""
    model = parse("g (float[3] x) => (float[3] y) { p = Mul(x, w) y = Add(p, b) }")
    model.graph.initializer.extend([numpy_helper.from_array(W, "w"), numpy_helper.from_array(-W, "b")])
    return model


def save_with_external_data(folder, location="weights.bin"):
    path = folder / "model.onnx"
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(weighted(), path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def edit_external_data(path, **entries):
    """Changes the entries of the weight "w"; None removes one."""
    model = onnx.load(path, load_external_data=False)
    stored = model.graph.initializer[0].external_data
    merged = {entry.key: entry.value for entry in stored} | entries
    del stored[:]
    for key, value in merged.items():
        if value is not None:
            stored.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())


def assert_weighted(model):
    assert_array_equal(sureshot.compile(model).run({"x": X})["y"], X * W - W)


def refusal(model, **options):
    with pytest.raises(sureshot.Error) as caught:
        sureshot.compile(model, **options)
    return str(caught.value)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype",
    ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"],
)
def test_every_type_in_both_encodings(dtype, raw):
    limits = None if dtype == "bool" else np.finfo(dtype) if dtype.startswith("f") else np.iinfo(dtype)
    values = np.array([limits.min, 1, limits.max] if limits else [False, True, True], dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("w", code, [3], values.tobytes() if raw else values, raw=raw)
    model = parse("g (int64[3] i) => (y) { y = Gather(w, i) }")
    model.graph.initializer.append(tensor)
    assert_array_equal(
        sureshot.compile(model).run({"i": np.array([2, 1, 0])})["y"], values[::-1], strict=True
    )


@pytest.mark.parametrize("location", ["weights.bin", "data/all weights.bin"])
def test_external_data(tmp_path, location):
    assert_weighted(save_with_external_data(tmp_path, location))


@pytest.mark.parametrize("length", [None, 0])
def test_external_data_needs_no_offset_or_length(tmp_path, length):
    path = save_with_external_data(tmp_path)
    edit_external_data(path, offset=None, length=length)
    assert_weighted(path)


def test_external_data_unaligned_and_past_four_gigabytes(tmp_path):
    path = save_with_external_data(tmp_path)
    offset = 2**32 + 1
    with (tmp_path / "sparse.bin").open("wb") as file:
        file.seek(offset)
        file.write(W.tobytes())
    edit_external_data(path, location="sparse.bin", offset=offset)
    assert_weighted(path)


def test_external_data_in_a_cache_of_symbolic_links(tmp_path):
    save_with_external_data(tmp_path / "blobs")
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name, blob in [("model.onnx", "1a"), ("weights.bin", "2b")]:
        (snapshot / name).symlink_to((tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob))
    assert_weighted(snapshot / "model.onnx")


def save_in_hub_cache(cache, shared):
    """As huggingface_hub lays it out. The files named in `shared` are in the store at the cache's root."""
    blobs, snapshot = cache / "models--a--b/blobs", cache / "models--a--b/snapshots/0f/onnx"
    path = save_with_external_data(snapshot)
    blobs.mkdir()
    for name, prefix in [("model.onnx", "1a"), ("weights.bin", "2b")]:
        blob = (snapshot / name).rename(blobs / (prefix * 20))
        (snapshot / name).symlink_to(f"../../../blobs/{blob.name}")
        if name in shared:
            (cache / "blobs" / prefix).mkdir(parents=True)
            blob.rename(cache / "blobs" / prefix / (prefix * 32))
            blob.symlink_to(f"../../blobs/{prefix}/{prefix * 32}")
    return path


@pytest.mark.parametrize("shared", [[], ["model.onnx"], ["weights.bin"], ["model.onnx", "weights.bin"]])
def test_external_data_in_the_store_that_repositories_share(tmp_path, shared):
    path = save_in_hub_cache(tmp_path / "hub", shared)
    assert_weighted(path)
    assert_array_equal(sureshot.InferenceSession(path, cache_dir=tmp_path).run(None, {"x": X})[0], X * W - W)
    verify(path)


@pytest.mark.parametrize(
    "target",
    [
        "hub/token",
        "hub/blobs/2b/2b.refs",
        "hub/blobs/2b2b",
        "hub/models--c--d/blobs/2b",
        "other/blobs/2b/2b2b",
    ],
)
def test_a_link_may_not_lead_external_data_elsewhere_in_a_cache(tmp_path, target):
    path = save_in_hub_cache(tmp_path / "hub", ["model.onnx", "weights.bin"])
    sureshot.InferenceSession(path, cache_dir=tmp_path)  # an artifact of the same content excuses nothing
    data = path.with_name("weights.bin")
    (tmp_path / target).parent.mkdir(parents=True, exist_ok=True)
    data.resolve().rename(tmp_path / target)
    data.unlink()
    data.symlink_to(tmp_path / target)
    assert "must lie under the model's folder" in refusal(path)
    with pytest.raises(sureshot.Error, match="must lie under the model's folder"):
        sureshot.InferenceSession(path, cache_dir=tmp_path)


def test_a_model_outside_a_cache_may_not_read_from_it(tmp_path):
    cached = save_in_hub_cache(tmp_path, ["weights.bin"])
    path = save_with_external_data(tmp_path / "a/b")
    (tmp_path / "a/b/link").symlink_to(cached.with_name("weights.bin"))
    edit_external_data(path, location="link")
    assert "must lie under the model's folder" in refusal(path)


@pytest.mark.parametrize(("link", "location"), [("outside.bin", "link"), (".", "link/outside.bin")])
def test_a_link_may_not_lead_external_data_out_of_the_folder(tmp_path, link, location):
    path = save_with_external_data(tmp_path / "model")
    (tmp_path / "outside.bin").write_bytes(W.tobytes())
    (tmp_path / "model/link").symlink_to(tmp_path / link)
    edit_external_data(path, location=location)
    assert "must lie under the model's folder" in refusal(path)


def test_nor_may_links_whose_real_path_is_too_long_to_find(tmp_path):
    path = save_with_external_data(tmp_path / "model")
    (tmp_path / "outside.bin").write_bytes(W.tobytes())
    folder, long_name = path.parent, "x" * 250
    for _ in range(20):
        (folder / long_name).mkdir()
        (folder / "down").symlink_to(long_name)
        folder /= "down"
    (folder / "link").symlink_to(tmp_path / "outside.bin")
    edit_external_data(path, location="down/" * 20 + "link")
    assert "must lie under the model's folder" in refusal(path)


def test_a_model_without_a_file_reads_none(tmp_path, monkeypatch):
    model = onnx.load(save_with_external_data(tmp_path), load_external_data=False)
    monkeypatch.chdir(tmp_path)
    assert "give the model as a path" in refusal(model)
    with pytest.raises(sureshot.Error, match="give the model as a path"):
        sureshot.InferenceSession(model.SerializeToString(), cache_dir="cache")


@pytest.mark.parametrize("location", ["../outside.bin", "data/../../outside.bin", "{root}/outside.bin"])
def test_external_data_must_lie_under_the_models_folder(tmp_path, location):
    path = save_with_external_data(tmp_path / "model")
    (tmp_path / "outside.bin").write_bytes(W.tobytes())
    edit_external_data(path, location=location.format(root=tmp_path))
    assert "must lie under the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "missing.bin"}, "missing.bin"),
        ({"location": None}, "no valid location"),
        ({"offset": 20}, "run past the end"),
        ({"offset": 2**64 - 4}, "run past the end"),
        ({"offset": -4}, "not a number of bytes"),
        ({"length": 8}, "takes 12 bytes, but its data has 8"),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    path = save_with_external_data(tmp_path)
    edit_external_data(path, **entries)
    assert re.match(f'{re.escape(str(path))}: .*initializer "w": .*{message}', refusal(path))


def test_outputs_may_be_inputs_constants_or_each_other():
    model = parse("""
        g (float[3] x) => (float[3] x, float[3] w, float[3] a, float[3] b, float[3] c)
        <float[3] w = {10, 20, 30}>
        { a = Neg(x) b = Identity(a) c = Identity(x) }""")
    results = sureshot.compile(model).run({"x": X})
    assert list(results) == ["x", "w", "a", "b", "c"]
    assert_array_equal(list(results.values()), [X, W, -X, -X, X])


def test_an_input_that_nothing_reads_stays_an_input():
    model = parse("g (float[3] unread, float[3] x) => (float[3] y) { y = Neg(x) }")
    assert_array_equal(sureshot.compile(model).run({"unread": W, "x": X})["y"], -X)


def test_an_initializer_listed_as_an_input_is_a_constant():
    model = weighted()
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [3]))
    assert_weighted(model)


def test_nodes_out_of_order():
    model = weighted()
    model.graph.node.reverse()
    assert_weighted(model)


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_name_with_a_nul(side):
    model = parse("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    getattr(model.graph, side)[0].name = getattr(model.graph.node[0], side)[0] = "a\0b"
    assert "has a NUL character" in refusal(model)


def test_a_name_that_no_scope_defines():
    model = parse(
        """g (float[3] x) => (float[3] y) <bool c = {1}> {
        y = If(c) <then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Abs(x) }> }"""
    )
    model.graph.node[0].attribute[0].g.output[0].name = ""
    assert 'nothing defines ""' in refusal(model)


def test_a_long_chain_in_reverse():
    depth = 30_000
    model = parse(f"g (float[3] t0) => (float[3] y) {{ y = Neg(t{depth}) }}")
    model.graph.node.extend(
        helper.make_node("Identity", [f"t{i - 1}"], [f"t{i}"]) for i in range(depth, 0, -1)
    )
    assert_array_equal(sureshot.compile(model).run({"t0": X})["y"], -X)


def test_names_may_hold_anything():
    names = ["a/b:0", "a_b_0", 'say "hi"', "*/ {} %s \\", "入力", "it's"]
    infos = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [3]) for name in names]
    nodes = [
        helper.make_node("Add", [names[i - 1]] * 2, [names[i]], name=names[i]) for i in range(1, len(names))
    ]
    model = helper.make_model(helper.make_graph(nodes, "g", infos[:1], infos[1:]))
    results = sureshot.compile(model).run({names[0]: X})
    assert list(results) == names[1:]
    assert_array_equal(list(results.values()), [X * 2**i for i in range(1, len(names))])


def test_shape_arithmetic_is_folded():
    model = parse("""
        g (float[n, 2, 3] x) => (y) <int64 zero = {0}, int64[1] first = {0}, int64[1] rest = {-1}> {
            shape = Shape(x)
            n = Gather(shape, zero)
            rows = Unsqueeze(n, first)
            target = Concat<axis = 0>(rows, rest)
            y = Reshape(x, target)
        }""")
    x = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    assert_array_equal(sureshot.compile(model, dims={"n": 4}).run({"x": x})["y"], x.reshape(4, 6))


UNSUPPORTED = """
    g (float[3] x) => (y) {
        good = Neg(x)
        a = Frobnicate(good)
        b = Frobnicate(a)
        y = com.example.Relu(b)
        unused = Twiddle(x)
    }"""


def test_unsupported_operators_are_listed_at_once():
    message = refusal(parse(UNSUPPORTED))
    assert 'Frobnicate (2 nodes, such as "a")' in message
    assert 'com.example.Relu (1 node, "y")' in message
    assert "Twiddle" not in message


def test_outputs_cut_the_graph():
    results = sureshot.compile(parse(UNSUPPORTED), outputs=["good"]).run({"x": X})
    assert list(results) == ["good"]
    assert_array_equal(results["good"], -X)
    assert 'no tensor "bad"' in refusal(parse(UNSUPPORTED), outputs=["bad"])


def test_the_advised_flags_cut_the_graph_before_every_obstacle(tmp_path):
    model = parse("""
        g (float[3] x, int64[1] n, string[1] words) => (y, z, fine, label) {
            a = Neg(x)
            fine = Relu(a)
            found = Frobnicate(a)
            y = Abs(found)
            size = Abs(n)
            b = Exp(x)
            z = ReduceSum(b, size)
            label = Identity(words)
        }""")
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = model.graph.node[2].input[0] = "-it's a"
    message = refusal(model)
    assert all(text in message for text in ("Frobnicate", '"size" must be known', "type string"))
    flags = shlex.split(message.split("up to there, add")[1])
    onnx.save(model, tmp_path / "model.onnx")
    command("compile", tmp_path / "model.onnx", "-o", tmp_path / "cut.sshot", *flags)
    results = sureshot.load(tmp_path / "cut.sshot").run({"x": X, "n": np.array([3])})
    assert list(results) == ["-it's a", "fine", "size", "b"]


def test_external_data_past_two_gigabytes(tmp_path):
    path = save_with_external_data(tmp_path)
    offset = 2**32 + 4
    with open(tmp_path / "weights.bin", "r+b") as file:  # sparse
        file.seek(offset)
        file.write((2 * W).tobytes())
    edit_external_data(path, offset=offset)
    assert_array_equal(sureshot.compile(path).run({"x": X})["y"], X * 2 * W - W)


OPEN = "g (float[batch, seq] a, float[batch, 1] b, float[?, 1] c) => (y) { y = Sum(a, b, c) }"


@pytest.mark.parametrize(
    "options",
    [
        {"dims": {"batch": 2, "seq": 3}, "shapes": {"c": (2, 1)}},
        {"shapes": {"a": (2, 3), "c": (2, 1)}},
    ],
)
def test_open_dimensions_are_fixed_by_name_or_by_shape(options):
    feed = {name: np.ones((2, n), np.float32) for name, n in [("a", 3), ("b", 1), ("c", 1)]}
    assert_array_equal(sureshot.compile(parse(OPEN), **options).run(feed)["y"], np.full((2, 3), 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"bach": 2}}, 'no open dimension "bach"; it has "batch", "seq", "c[0]"'),
        ({"shapes": {"x": (2, 3)}}, 'no input "x"; it has "a", "b", "c"'),
        (
            {"shapes": {"b": (2, 3)}},
            "--shape b=2x3 does not fit the shape that the model declares, [batch, 1]",
        ),
        ({"shapes": {"b": (2,)}}, "--shape b=2 does not fit"),
        ({"shapes": {"b": (2, 1)}, "dims": {"batch": 3}}, '"batch" 2, but --dim batch=3 makes it 3'),
    ],
)
def test_open_dimensions_are_explained(options, message):
    assert message in refusal(parse(OPEN), **options)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (float[3] x) => (y) { a = Add(x, y) y = Neg(a) }", "cycle"),
        ("g (float[3] x) => (y) { y = Add(x, z) }", 'nothing defines its input "z"'),
        ("g (float[3] x) => (y) { y = Neg(x) y = Abs(x) }", '"y" is defined twice'),
        ("g (string[3] x) => (y) { y = Identity(x) }", 'input "x": the element type string is not supported'),
        ("g (seq(float[3]) x) => (y) { y = Identity(x) }", 'input "x": only tensors'),
        ("g (float[4294967296, 4294967296] x) => (y) { y = Neg(x) }", "the most is 1 TiB"),
    ],
)
def test_bad_graphs(graph, message):
    assert message in refusal(parse(graph))


@pytest.mark.parametrize("opset", [-1, 30])
def test_opsets_out_of_range(opset):
    assert f"opset {opset}; opsets 1 to 29" in refusal(parse("g (float[3] x) => (y) { y = Neg(x) }", opset))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, ""),
        (b"", "empty"),
        (b"Dear reader,\nthis is a letter.\n", "not an ONNX model"),
        (weighted().SerializeToString()[:40], "truncated"),
    ],
    ids=["missing", "empty", "text", "truncated"],
)
def test_bad_files(tmp_path, content, message):
    path = tmp_path / "model.onnx"
    if content is not None:
        path.write_bytes(content)
    assert re.match(f"{re.escape(str(path))}: .*{message}", refusal(path))
