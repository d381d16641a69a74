"""The prior: its file, adding a model to one, and the kernels that are drawn from it."""

import itertools
import json
import lzma
import math
import operator
import random
from collections import Counter

import onnx
import pytest
from onnx import helper

import sureshot
from dataset_generate.layers import files
from dataset_generate.layers.architectures import ARCHITECTURES
from dataset_generate.layers.collecting import is_held_out
from dataset_generate.layers.distribution import Entry, Prior, read_prior
from dataset_generate.layers.drawing import draw_kernels
from dataset_generate.layers.files import SHIPPED_PRIOR, read_networks, write_networks
from dataset_generate.layers.quantized import QUANTIZED
from helpers.places import ROOT
from helpers.scripts import script
from helpers.small_models import dense, make_model, seeded, tensor, unary
from scripting.splits import HELD_OUT, HELD_OUT_FAMILIES, held_out_shapes, shape_of
from sureshot import tuner
from sureshot.tuner._layer import layers_of

PRIOR = "dataset_generate/prior.py"
SAMPLE = ROOT / "tests/formats/prior-2.json.xz"
CPU = "x86-64-v3"


@pytest.fixture(scope="module")
def shipped():
    return read_prior([SHIPPED_PRIOR])


def drawn(prior, count, seed=0, target=CPU, **keywords):
    return list(itertools.islice(draw_kernels(prior, seed, target, **keywords), count))


def residual_network():
    """A stem, two equal residual layers, a depthwise one, and a pool."""
    nodes = [helper.make_node("Conv", ["x", "stem", "bias"], ["a0"], strides=[2, 2], pads=[1] * 4)]
    for i in range(2):
        nodes += [
            helper.make_node("Conv", [f"a{i}", f"w{i}"], [f"b{i}"], pads=[1] * 4),
            helper.make_node("Add", [f"b{i}", f"a{i}"], [f"c{i}"]),
            helper.make_node("Relu", [f"c{i}"], [f"a{i + 1}"]),
        ]
    nodes += [
        helper.make_node("Conv", ["a2", "depthwise"], ["d"], group=16),
        helper.make_node("Sigmoid", ["d"], ["e"]),
        helper.make_node("Mul", ["d", "e"], ["f"]),
        helper.make_node("GlobalAveragePool", ["f"], ["y"]),
    ]
    weights = {"stem": seeded(16, 3, 3, 3), "bias": seeded(16), "depthwise": seeded(16, 1, 5, 5)}
    weights |= {f"w{i}": seeded(16, 16, 3, 3, seed=i) for i in range(2)}
    return make_model(nodes, [tensor("x", ["n", 3, 24, 20])], [tensor("y", ["n", 16, 1, 1])], weights)


def test_the_shipped_prior_has_every_architecture_and_none_that_is_held_out(shipped):
    networks = {entry.network for entry in shipped.entries}
    assert networks >= {*ARCHITECTURES, "hifi-gan", "dcgan", "r3d-18", "retinanet", "gcn"}
    assert not networks & {*HELD_OUT, *HELD_OUT_FAMILIES}
    assert not any(is_held_out(entry.layer) for entry in shipped.entries[::10])
    assert len({entry.network for entry in shipped.entries if entry.sketch == "attention"}) >= 8


@pytest.mark.parametrize(
    ("uniform", "batch", "layout"), [(False, 1, "NCHW"), (False, 8, "NHWC"), (True, 2, "NCHW")]
)
def test_draws_are_affordable_kernels_of_every_sketch(shipped, uniform, batch, layout):
    jobs = drawn(shipped, 150, seed=batch, uniform=uniform, batch=batch, layout=layout)
    for job in jobs:
        assert bool(job.origin["network"]) != uniform
        assert shape_of(job.kernel) not in held_out_shapes()
    sketches = Counter(job.kernel.space.sketch for job in jobs)
    usual = {"contraction", "window", "row", "map", "transform", "attention"}
    # Uniform sizes seldom leave attention few queries.
    assert set(sketches) - {"transpose"} == usual | (set() if uniform else {"decode_attention"})
    assert 0.4 < sketches["contraction"] / sketches.total() < 0.8
    products = [job.kernel for job in jobs if job.kernel.space.sketch == "contraction"]
    assert max(math.prod(kernel.description["extents"]) for kernel in products) <= 600e6


def test_draws_follow_from_the_seed(shipped):
    assert drawn(shipped, 10, seed=1) == drawn(shipped, 10, seed=1) != drawn(shipped, 10, seed=2)


def test_each_precision_is_drawn(shipped):
    jobs = drawn(shipped, 40, target="cuda:sm_90", precisions=["fp32", "tf32", "fp16"])
    assert {job.kernel.description.get("precision") for job in jobs} == {None, "tf32", "fp16"}
    assert {job.kernel.description["output"]["type"] for job in jobs} >= {"float32", "float16"}


def test_a_narrow_precision_draws_only_what_it_changes_on_a_cpu(tmp_path):
    onnx.save(unary("Relu", [64, 64]), tmp_path / "relu.onnx")
    prior = Prior([Entry("relu", layer, "map", 1) for layer in layers_of(tmp_path / "relu.onnx")])
    assert drawn(prior, 1, precisions=["tf32"])[0].origin["precision"] == "tf32"
    with pytest.raises(sureshot.Error, match="no kernel to time in int8"):
        drawn(prior, 1, precisions=["int8"])


def test_the_quantised_networks_are_of_architectures_that_are_not_scored():
    assert {each.architecture for each in QUANTIZED.values()} <= set(ARCHITECTURES) - set(HELD_OUT)


INTEGER_OPERATIONS = {
    "add": operator.add,
    "mul": operator.mul,
    "floor_div": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}


def check_loads(kernel, body, point):
    """Walks a body as the interpreter would, where all that comes from the data is 0."""
    values = {}

    def value(position):
        if position not in values:
            values[position] = compute(*body[position])
        return values[position]

    def compute(op, element, *args):
        if op in ("const", "var"):
            return point[args[0]] if op == "var" else args[0]
        if op == "guard":
            return value(args[1] if value(args[0]) else args[2])
        operands = [value(each) for each in args[op in ("load", "read") :]]
        if op == "load":
            assert 0 <= operands[0] < kernel["inputs"][args[0]]["shape"][0], kernel
        is_known = op in INTEGER_OPERATIONS and all(isinstance(each, int) for each in operands)
        return INTEGER_OPERATIONS[op](*operands) if is_known else 0

    value(len(body) - 1)


def test_real_layers_keep_their_sketch_and_stay_inside_their_operands_at_other_sizes(shipped):
    rng = random.Random(0)
    changed = 0
    for entry in (entries := rng.sample(shipped.entries, 300)):
        layer = entry.layer.resized(rng.choice(["nearby", "uniform"]), rng.getrandbits(63))
        changed += layer != entry.layer.resized("own")
        (kernel,) = layer.kernels(CPU, as_written=True)
        (own,) = entry.layer.resized("own").kernels(CPU, as_written=True)
        # Sizes decide between the two sketches for attention, and which others contend with the first.
        assert kernel.space.sketch.removeprefix("decode_") == own.space.sketch.removeprefix("decode_")
        assert entry.sketch in own.sketches
        for stage, _ in itertools.product(kernel.description["stages"], range(16)):
            corner = [rng.choice([0, extent - 1]) for extent in kernel.description["extents"]]
            check_loads(kernel.description, stage["body"], corner)
    assert changed > 0.95 * len(entries)


def test_a_network_of_many_layers_does_not_drown_one_of_few(shipped):
    entries = [Entry(name, shipped.entries[0].layer, "map", 1) for name in ["few", *["many"] * 99]]
    prior, rng = Prior(entries), random.Random(0)
    assert 400 < sum(prior.draw(rng).network == "few" for _ in range(1000)) < 600


def test_a_users_model_gives_its_own_kernels_back_at_any_batch(tmp_path):
    model, path = tmp_path / "mine.onnx", tmp_path / "new/prior.json.xz"
    onnx.save(residual_network(), model)
    assert script(PRIOR, model, "--dim", "n=1", "-o", path).returncode == 0
    layers = read_networks(path)["mine"]
    assert list(layers.values()) == [1, 2, 1, 1]

    for batch in (1, 3):
        own = [layer.resized("own", batch=batch).kernels(CPU, as_written=True)[0] for layer in layers]
        assert own == tuner.kernels(model, target=CPU, dims={"n": batch}, as_written=True)
    differs = [layer.kernels(CPU, layout="NHWC") != layer.kernels(CPU) for layer in layers]
    assert differs == [True, False, False, False]


def test_integer_layers_are_drawn_like_any_other(tmp_path):
    node = helper.make_node("MatMulInteger", ["x", "w"], ["y"])
    x = helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, [20, 64])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.INT32, [20, 48])
    onnx.save(make_model([node], [x], [y], {"w": (9 * seeded(64, 48)).astype("int8")}), tmp_path / "q.onnx")
    write_networks(tmp_path / "prior", {"q": layers_of(tmp_path / "q.onnx")})

    kernels = [job.kernel for job in drawn(read_prior([tmp_path / "prior"]), 4, target="host")]
    assert len({shape_of(kernel) for kernel in kernels}) == 4
    for kernel in kernels:
        assert kernel.description["inputs"][0]["type"] == "uint8"
        assert not tuner.measure(kernel, kernel.space.sample(1))[0].failure


def test_adding_a_model_again_replaces_only_its_layers(tmp_path):
    path = tmp_path / "prior.json.xz"
    for name, rows in (("a", 4), ("b", 5), ("a", 6)):
        onnx.save(dense(seeded(8, 16), "rows"), tmp_path / f"{name}.onnx")
        assert script(PRIOR, tmp_path / f"{name}.onnx", "--shape", f"x={rows}x8", "-o", path).returncode == 0
    extents = {
        name: [json.loads(layer.text)["extents"] for layer in layers]
        for name, layers in read_networks(path).items()
    }
    assert extents == {"a": [[6, 16, 8]], "b": [[5, 16, 8]]}


def test_a_refused_model_leaves_the_file_alone(tmp_path):
    path = tmp_path / "prior.json.xz"
    path.write_bytes(SAMPLE.read_bytes())
    onnx.save(unary("NoSuchOperator", [4]), tmp_path / "odd.onnx")
    result = script(PRIOR, tmp_path / "odd.onnx", "-o", path)
    assert result.returncode == 1
    assert "NoSuchOperator" in result.stderr
    assert path.read_bytes() == SAMPLE.read_bytes()


def test_rebuilding_needs_a_destination():
    result = script(PRIOR)
    assert result.returncode == 2
    assert "-o FILE" in result.stderr


def test_a_table_of_version_1_is_the_users_prior_until_there_is_a_newer(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SAMPLED", tmp_path)
    monkeypatch.setattr(files, "OWN_PRIOR", tmp_path / "prior.json.xz")
    assert files.own_priors() == []
    for name in ("prior.csv", "prior.json.xz"):
        (tmp_path / name).touch()
        assert files.own_priors() == [tmp_path / name]


def packed(**fields):
    return lzma.compress(json.dumps({"version": 2} | fields).encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (packed(networks={})[:-9], "not a prior"),
        (packed(), "it lacks 'networks'"),
        (packed(version=3), "newer Sureshot"),
        (packed(networks={}), "no layers"),
        (packed(networks={"n": [{"count": 0, "kernel": {}}]}), "0 is no count"),
        (packed(networks={"n": [{"count": 1, "kernel": {}}]}), "network 'n': not a layer"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_prior_is_refused(content, message, tmp_path):
    path = tmp_path / "prior.json.xz"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(sureshot.Error, match=message):
        read_prior([path])
