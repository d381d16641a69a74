"""`import sureshot as ort`, beside ONNX Runtime itself."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import sureshot
from helpers.comparing import agree, both
from helpers.networks import encoder, text
from helpers.one_node import assert_same, floats, i64, parse
from sureshot import _cache, _child, _digests

pytestmark = pytest.mark.usefixtures("cache")


def dense(seed=0):
    return parse("g (float[n, 8] x) => (float[n, 4] y) { y = MatMul(x, w) }", w=floats(8, 4) + seed)


def any_rank(seed=0):
    """It is compiled when it runs."""
    return parse("g (float[] x) => (y) { y = MatMul(x, w) }", w=floats(8, 4) + seed)


def typical_program(ort, path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(path, sess_options=options, providers=["CPUExecutionProvider"])
    meta = session.get_modelmeta()
    facts = [
        [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()],
        (meta.producer_name, meta.graph_name, meta.version, meta.description, meta.custom_metadata_map),
        session.get_providers(),
    ]
    feed = {session.get_inputs()[0].name: floats(3, 8).tolist()}
    return facts, session.run([session.get_outputs()[0].name], feed, ort.RunOptions())[0]


def test_a_typical_program_moves_over(tmp_path):
    model = dense()
    model.producer_name, model.model_version, model.doc_string = "maker", 7, "What it does"
    onnx.helper.set_model_props(model, {"labels": "{0: 'é'}"})
    onnx.save(model, tmp_path / "m.onnx")
    (facts, result), (expected_facts, expected) = (
        typical_program(ort, tmp_path / "m.onnx") for ort in (sureshot, onnxruntime)
    )
    assert facts == expected_facts
    assert_same(result, expected)


def test_the_thread_count_is_honoured():
    def workers(threads):
        session = sureshot.InferenceSession(dense().SerializeToString(), sureshot.SessionOptions(threads))
        before = set(os.listdir("/proc/self/task"))
        session.run(None, {"x": floats(2, 8)})
        return len(set(os.listdir("/proc/self/task")) - before)

    assert workers(1) == 0
    assert workers(2) == min(workers(1024), 1)
    assert workers(1024) == workers(0) < len(os.sched_getaffinity(0))


def test_one_compile_serves_every_size(compiles):
    ours, theirs = both(dense())
    assert len(compiles) == 1
    for rows in (*range(70), 599, 100_000, 1):
        agree(ours, theirs, {"x": floats(rows, 8)})
    assert len(compiles) == 1


def test_a_models_own_limit_is_found(compiles):
    model = parse(
        """g (float[1, n] x) => (y) {
        end = Shape <start = 1> (x) places = Slice(table, start, end) y = Add(x, places) }""",
        table=floats(128), start=i64([0]),
    )  # fmt: skip
    ours, theirs = both(model)
    for length in (7, *range(1, 129, 3), 128):
        agree(ours, theirs, {"x": floats(1, length)})
    with pytest.raises(sureshot.Error, match="Add"):
        ours.run(None, {"x": floats(1, 129)})
    assert len(compiles) == 1


def test_a_transformer_takes_any_text(compiles):
    ours, theirs = both(encoder())
    for shape in ((1, 1), (3, 31), (8, 100)):
        agree(ours, theirs, text(*shape))
    assert len(compiles) == 1


def test_a_recurrent_layer_takes_any_length(compiles):
    model = parse(
        "g (float[t, n, 3] x) => (y) { y = RNN <hidden_size = 2> (x, w, r) }",
        w=floats(1, 2, 3),
        r=floats(1, 2, 2),
    )
    ours, theirs = both(model)
    for steps, batch in [(2, 3), (3, 4), (2, 4), (3, 1)]:
        agree(ours, theirs, {"x": floats(steps, batch, 3)})
    assert len(compiles) == 1


def test_a_value_that_must_be_known_is_compiled_in_and_the_latest_are_kept(compiles):
    ours, theirs = both(parse("g (float[n, 3] x, int64[1] axes) => (y) { y = Unsqueeze(x, axes) }"))
    for axis in (0, 1, 0, 1):
        agree(ours, theirs, {"x": floats(2, 3), "axes": i64([axis])})
    assert len(compiles) == 2
    with pytest.warns(match="each new one is compiled"):
        agree(ours, theirs, {"x": floats(5, 3), "axes": i64([0])})
    for rows in (*range(6, 20), 5):
        agree(ours, theirs, {"x": floats(rows, 3), "axes": i64([0])})
    assert len(compiles) == 17
    agree(ours, theirs, {"x": floats(2, 3), "axes": i64([0])})
    assert len(compiles) == 18


def test_either_arm_of_an_if_that_changes_the_rank_is_served():
    model = parse(
        """g (float[n, 3] x) => (y) { s = Shape <end = 1> (x) c = Equal(s, one)
        y = If(c) <then_branch = p () => (u) { u = Squeeze(x, zero) },
                   else_branch = q () => (v) { v = Identity(x) }> }""",
        one=i64([1]), zero=i64([0]),
    )  # fmt: skip
    ours, theirs = both(model)
    for rows in (1, 4, 1):
        agree(ours, theirs, {"x": floats(rows, 3)})


@pytest.mark.filterwarnings("ignore:no range of shapes")
def test_a_value_may_decide_a_shape_and_a_rank_may_be_open():
    ours, theirs = both(parse("g (float[12] x, int64[2] shape) => (y) { y = Reshape(x, shape) }"))
    for shape in ([3, 4], [6, 2], [3, 4]):
        agree(ours, theirs, {"x": floats(12), "shape": i64(shape)})
    ours, theirs = both(parse("g (float[] x) => (y) { y = Relu(x) }"))
    for shape in ((3,), (2, 5), (), (4,)):
        agree(ours, theirs, {"x": np.asarray(floats(*shape))})


def test_a_size_of_one_may_broadcast_against_another_dimension():
    ours, theirs = both(parse("g (float[a] x, float[b] z) => (y) { y = Add(x, z) }"))
    for a, b in ((4, 4), (1, 5), (6, 6)):
        agree(ours, theirs, {"x": floats(a), "z": floats(b)})
    with pytest.raises(sureshot.Error, match="Add"):
        ours.run(None, {"x": floats(2), "z": floats(3)})


def test_sizes_that_do_not_fit_are_put_to_the_compiler_once(monkeypatch):
    ours, theirs = both(parse("g (float[a] x, float[b] z) => (y) { y = Add(x, z) }"))
    for _ in range(2):
        with pytest.raises(sureshot.Error, match="Add"):
            ours.run(None, {"x": floats(2), "z": floats(3)})
        monkeypatch.setattr(_child, "compile", None)
    agree(ours, theirs, {"x": floats(3), "z": floats(3)})


@pytest.mark.parametrize("rows", ["3", "n"])
def test_a_size_that_a_value_sets_may_broadcast(rows, compiles):
    ours, theirs = both(
        parse(f"g (float[{rows}, 4] x, int64[2] s) => (y) {{ z = ConstantOfShape(s) y = Add(z, x) }}")
    )
    for shape in ([3, 4], [1, 4], [3, 4], [1, 4]):
        agree(ours, theirs, {"x": floats(3, 4), "s": i64(shape)})
    with pytest.raises(sureshot.Error, match="Add"):
        ours.run(None, {"x": floats(3, 4), "s": i64([2, 4])})
    assert len(compiles) <= 2


def test_a_refused_value_does_not_bar_another():
    ours, theirs = both(parse("g (float[n, 3] x, int64[1] axes) => (y) { y = Unsqueeze(x, axes) }"))
    with pytest.raises(sureshot.Error, match="Unsqueeze"):
        ours.run(None, {"x": floats(2, 3), "axes": i64([7])})
    agree(ours, theirs, {"x": floats(2, 3), "axes": i64([1])})


def test_an_index_out_of_range_compiles_nothing(compiles):
    ours, _ = both(parse("g (int64[n] ids) => (y) { y = Gather(table, ids) }", table=floats(5, 2)))
    with pytest.raises(sureshot.Error, match="out of range"):
        ours.run(None, {"ids": i64([1, 5])})
    assert len(compiles) == 1


def test_dims_may_name_an_axis_by_its_place():
    ours, theirs = both(parse("g (float[?, ?] x) => (y) { y = Relu(x) }"), dims={"x[0]": (1, 2)})
    agree(ours, theirs, {"x": floats(2, 700)})
    with pytest.raises(sureshot.Error, match=r'"x\[0\]" is 3'):
        ours.run(None, {"x": floats(3, 1)})


def test_dims_override_and_do_not_grow():
    ours, theirs = both(dense(), dims={"n": (2, 5)})
    agree(ours, theirs, {"x": floats(5, 8)})
    with pytest.raises(sureshot.Error, match=r'"n" is 6, and dims= gives it 2\.\.5'):
        ours.run(None, {"x": floats(6, 8)})
    with pytest.raises(sureshot.Error, match="no open dimension 'm'"):
        both(dense(), dims={"m": 1})


@pytest.mark.parametrize(
    ("names", "feed", "words"),
    [
        (["z"], {"x": floats(1, 8)}, 'no output "z"'),
        (None, {"u": floats(1, 8)}, "inputs are"),
        (None, {"x": floats(1, 9)}, r"float32 \[1, 9\]"),
        (None, {"x": floats(8)}, r"float32 \[8\]"),
        (None, {"x": np.zeros((1, 8))}, "float64"),
    ],
)
def test_a_wrong_call_compiles_nothing(compiles, names, feed, words):
    ours, _ = both(dense())
    with pytest.raises(sureshot.Error, match=words):
        ours.run(names, feed)
    assert len(compiles) == 1


def test_a_bad_model_is_refused_at_once(tmp_path):
    unknown = parse("g (float[n] x) => (y) { y = Frobnicate(x) }").SerializeToString()
    for model, words in (
        (unknown, "Frobnicate"),
        (b"junk", "not an ONNX"),
        (tmp_path / "none", "No such file"),
    ):
        with pytest.raises(sureshot.Error, match=words):
            sureshot.InferenceSession(model)


def test_an_unavailable_provider_gives_way():
    with pytest.warns(match="TensorrtExecutionProvider is not available"):
        ours, _ = both(dense(), providers=[("TensorrtExecutionProvider", {}), "CPUExecutionProvider"])
    assert ours.get_providers() == ["CPUExecutionProvider"]


def test_threads_share_one_compile(compiles):
    ours, theirs = both(any_rank())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: agree(ours, theirs, {"x": floats(rows, 8)}), [20] * 8))
    assert len(compiles) == 1


class TestCache:
    def test_it_is_keyed_by_content_and_options(self, compiles, tmp_path):
        for seed, options, count in [
            (0, {}, 1),
            (0, {}, 1),
            (1, {}, 2),
            (1, {"optimize": "memory"}, 3),
            (0, {}, 3),
        ]:
            onnx.save(dense(seed), tmp_path / "m.onnx")
            ours = sureshot.InferenceSession(tmp_path / "m.onnx", **options)
            agree(ours, onnxruntime.InferenceSession(tmp_path / "m.onnx"), {"x": floats(2, 8)})
            assert len(compiles) == count

    def test_external_data_is_part_of_the_content(self, tmp_path):
        for seed in (0, 1):
            (tmp_path / "data").unlink(missing_ok=True)
            onnx.save(
                dense(seed),
                tmp_path / "m.onnx",
                save_as_external_data=True,
                location="data",
                size_threshold=0,
            )
            agree(
                *(ort.InferenceSession(tmp_path / "m.onnx") for ort in (sureshot, onnxruntime)),
                {"x": floats(2, 8)},
            )

    def test_a_file_may_go_but_not_change(self, tmp_path):
        onnx.save(any_rank(), path := tmp_path / "m.onnx")
        changed, theirs = (ort.InferenceSession(path) for ort in (sureshot, onnxruntime))
        onnx.save(any_rank(1), path)
        with pytest.raises(sureshot.Error, match="changed"):
            changed.run(None, {"x": floats(100, 8)})
        onnx.save(any_rank(), path)
        gone = sureshot.InferenceSession(path)
        path.unlink()
        agree(gone, theirs, {"x": floats(100, 8)})

    def test_a_large_file_is_hashed_again_only_when_it_may_have_changed(self, tmp_path, monkeypatch):
        def save(seed):
            weights = np.random.default_rng(seed).standard_normal((512, 256), np.float32)
            onnx.save(parse("g (float[1, 512] x) => (y) { y = MatMul(x, w) }", w=weights), path)

        def hashes_in_a_session():
            hashes.clear()
            agree(*(ort.InferenceSession(path) for ort in (sureshot, onnxruntime)), {"x": floats(1, 512)})
            return len(hashes)

        path, hashes, hash_of = tmp_path / "m.onnx", [], _digests.HeldFile._hash
        monkeypatch.setattr(_digests.HeldFile, "_hash", lambda file: hashes.append(file) or hash_of(file))
        save(0)
        monkeypatch.setattr(_digests, "_SETTLED_SECONDS", 3600)
        assert [hashes_in_a_session(), hashes_in_a_session()] == [1, 1]
        monkeypatch.setattr(_digests, "_SETTLED_SECONDS", -3600)
        assert [hashes_in_a_session(), hashes_in_a_session()] == [1, 0]
        before = path.stat()
        save(1)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` and `rsync` do
        assert [hashes_in_a_session(), hashes_in_a_session()] == [1, 0]

    def test_damage_is_mended(self, cache):
        both(dense())
        for path in cache.iterdir():
            path.write_bytes(path.read_bytes()[:-3] + b"xyz")
        agree(*both(dense()), {"x": floats(2, 8)})

    def test_it_is_bounded_and_leaves_other_files(self, tmp_path, monkeypatch):
        monkeypatch.setattr(_cache, "MOST_BYTES", 200_000)
        (tmp_path / "mine.sshot").write_bytes(bytes(300_000))
        sessions = [both(dense(seed), cache_dir=tmp_path) for seed in range(6)]
        assert 2 <= len(list(tmp_path.glob("*.sshot"))) <= 4
        assert (tmp_path / "mine.sshot").exists()
        agree(*sessions[0], {"x": floats(2, 8)})

    def test_a_hit_does_not_open_the_compiler_and_nothing_need_be_writable(self, tmp_path):
        onnx.save(dense(), tmp_path / "m.onnx")
        sureshot.InferenceSession(tmp_path / "m.onnx")
        script = f"""
import numpy, sureshot
session = sureshot.InferenceSession({str(tmp_path / "m.onnx")!r})
assert "libsureshot_compiler" not in open("/proc/self/maps").read()
print(session.run(None, {{"x": numpy.ones((99, 8), "float32")}})[0].shape)
sureshot.compile({str(tmp_path / "m.onnx")!r}, shapes={{"x": (2, 8)}})"""
        freeze = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            'mount -o remount,bind,ro / && ! test -w /tmp && exec "$@"',
            "sh",
        ]
        if subprocess.run([*freeze, "true"], capture_output=True).returncode != 0:
            pytest.skip("a read-only view of the file system cannot be made here")
        assert subprocess.check_output([*freeze, sys.executable, "-c", script], text=True) == "(99, 4)\n"


def test_a_run_releases_the_gil():
    model = sureshot.compile(parse("g (float[1024, 1024] x) => (y) { y = MatMul(x, x) }"))
    x, ticks, stop = floats(1024, 1024), [], threading.Event()

    def tick():
        while not stop.wait(0.0005):
            ticks.append(None)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a release lets the other thread in
    try:
        (other := threading.Thread(target=tick)).start()
        before = len(ticks)
        for _ in range(100):
            if len(ticks) == before:
                model.run({"x": x})
        assert len(ticks) > before
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        other.join()
