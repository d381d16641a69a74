"""Sureshot inside someone else's process."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import sureshot
from eval_tuner.experiments.leaks import usage
from helpers.cli import COMMAND
from helpers.networks import chain
from helpers.one_node import assert_same, floats, i64, parse
from helpers.places import ROOT
from scripting.child import in_child

ROWS = 4096
MIB = 1 << 20


@pytest.fixture
def path(tmp_path):
    """Of a model whose arena is 16 MiB."""
    source = parse(
        f"g (float[{ROWS}, 64] x) => (y) {{ h = MatMul(x, w) t = Transpose(h) y = MatMul(t, h) }}",
        w=floats(64, 1024),
    )
    sureshot.compile(source).save(tmp_path / "m.sshot")
    return tmp_path / "m.sshot"


def burst(model, callers=6):
    x = floats(ROWS, 64)
    with ThreadPoolExecutor(callers) as pool:
        return set(pool.map(lambda _: hash(model.run({"x": x})["y"].tobytes()), range(3 * callers)))


def arenas():
    """The bytes in anonymous pages that ask to be huge. In an old process, NumPy's heap would count too."""
    total, resident = 0, 0
    with open("/proc/self/smaps") as lines:
        for line in lines:
            if line.startswith("Anonymous:"):
                resident = int(line.split()[1]) << 10
            elif line.startswith("VmFlags:") and " hg" in line and resident >= 16 * MIB:
                total += resident
    return total


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("most", [1, 3])
def test_arenas_are_bounded_and_idle_ones_go(path, most):
    in_child(bounds_arenas, path, most)


def bounds_arenas(path, most):
    before, threads = arenas(), usage().threads
    model = sureshot.load(path, threads=1, max_concurrency=most)
    one = model.info["arena_bytes"]
    assert len(burst(model)) == 1
    assert round((arenas() - before) / one) == most
    assert eventually(lambda: round((arenas() - before) / one) == 1 and usage().threads <= threads)
    assert len(burst(model)) == 1


def test_a_large_arena_goes_even_if_it_is_the_last():
    in_child(frees_a_large_arena)


def frees_a_large_arena():
    source = parse(
        "g (float[n, 64] x) => (y) { h = MatMul(x, w) t = Transpose(h) y = MatMul(t, h) }", w=floats(64, 512)
    )
    before, x = arenas(), floats(1 << 15, 64)
    model = sureshot.compile(source, dims={"n": (1, 1 << 15)})
    first = model.run({"x": x})["y"]
    assert arenas() - before >= 60 * MIB
    assert eventually(lambda: arenas() <= before)
    assert_same(model.run({"x": x})["y"], first)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_runs_although_the_parents_threads_held_every_arena(path):
    model, stop = sureshot.load(path, threads=2, max_concurrency=1), threading.Event()
    expected = model.run(feed := {"x": floats(ROWS, 64)})["y"]

    def keep_busy():
        while not stop.is_set():
            model.run(feed)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            pool.submit(keep_busy)
        statuses = []
        for _ in range(3):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(0 if np.array_equal(model.run(feed)["y"], expected) else 1)
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
    assert statuses == [0, 0, 0]


def test_runs_and_loads_leave_nothing_behind(tmp_path):
    sureshot.compile(parse("g (float[4, 8] x) => (y) { y = MatMul(x, w) }", w=floats(8, 8))).save(
        tmp_path / "m"
    )

    def cycles(count):
        for _ in range(count):
            sureshot.load(tmp_path / "m", threads=2).run({"x": floats(4, 8)})
        return usage()

    before, after = cycles(20), cycles(200)
    assert after.descriptors <= before.descriptors
    assert after.threads <= before.threads + 1  # one that has been joined may linger in /proc
    assert after.mappings <= before.mappings + 2


def test_ctrl_c_ends_a_compile_and_leaves_no_litter(tmp_path):
    onnx.save(chain(100_000), tmp_path / "m.onnx")
    (tmp_path / "temporary").mkdir()
    script = """
import os, signal, sureshot
from sureshot import _child
compile = _child.compile
def watched(*arguments):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        compile(*arguments)
    finally:
        print(os.fstat(arguments[2]).st_size)
_child.compile = watched
try:
    sureshot.compile("m.onnx")
except KeyboardInterrupt:
    print("interrupted")"""
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
        == b"0\ninterrupted\n"
    )
    assert not list((tmp_path / "temporary").iterdir())


def python(script, folder, **environment):
    """Runs it in a new process, beside m.onnx."""
    onnx.save(parse("g (float[4, 8] x) => (y) { y = MatMul(x, w) }", w=floats(8, 8)), folder / "m.onnx")
    script = f"import os, signal, threading, time, numpy as np, sureshot\n{script}"
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        timeout=120,
    )
    return result.returncode, result.stdout.decode()


PREDICTOR = ROOT / "tuner/shipped/cpu.predictor"
COMPILE_ELSEWHERE = "threading.Thread(target=sureshot.compile, args=['m.onnx']).start(); time.sleep({})"


@pytest.mark.parametrize(
    "parent", ["sureshot.compile('m.onnx')", *map(COMPILE_ELSEWHERE.format, (0.01, 0.03, 0.06))]
)
def test_a_child_compiles_whatever_the_parent_did(tmp_path, parent):
    script = f"""{parent}
if (child := os.fork()) == 0:
    signal.alarm(60)
    sureshot.compile("m.onnx"), sureshot.compile("m.onnx", predictor={str(PREDICTOR)!r})
    os._exit(0)
print(os.waitpid(child, 0)[1])"""
    assert python(script, tmp_path, OMP_NUM_THREADS="2") == (0, "0\n")


@pytest.mark.parametrize(
    "call", ["model.run(feed)", "sureshot.load('m.sshot')", "sureshot.compile('m.onnx')"]
)
def test_python_exits_while_a_daemon_thread_is_busy(tmp_path, call):
    script = f"""
model, feed = sureshot.compile("m.onnx"), {{"x": np.ones((4, 8), "f")}}
model.save("m.sshot")
def serve():
    while True: {call}
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.1)"""
    assert python(script, tmp_path) == (0, "")


def test_a_kill_during_a_compile_leaves_no_litter(tmp_path):
    script = "sureshot.compile('m.onnx', picker=lambda *_: signal.raise_signal(signal.SIGKILL))"
    assert python(script, tmp_path, TMPDIR=str(tmp_path)) == (-signal.SIGKILL, "")
    assert os.listdir(tmp_path) == ["m.onnx"]


@pytest.mark.parametrize("mebibytes", [16, 110, 250])
def test_a_process_outlives_a_compile_that_has_little_memory(tmp_path, mebibytes):
    script = f"""import resource
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + ({mebibytes} << 20), -1))
try: sureshot.compile("m.onnx")
except (MemoryError, sureshot.Error): pass
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(sureshot.compile("m.onnx").run({{"x": np.ones((4, 8), "f")}})["y"].shape)"""
    assert python(script, tmp_path) == (0, "(4, 8)\n")


FIND_COMPILER = """
def compiler():
    statuses = glob.glob("/proc/[0-9]*/status")
    for path in statuses:
        with contextlib.suppress(OSError):
            if f"PPid:\\t{os.getpid()}\\n" in open(path).read():
                return int(path.split("/")[2])
"""


@pytest.mark.parametrize(("name", "raised"), [("SIGSEGV", "RuntimeError"), ("SIGKILL", "MemoryError")])
def test_a_process_outlives_its_compiler(tmp_path, name, raised):
    script = f"""import contextlib, glob, resource
{FIND_COMPILER}
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def picker(kernel, schedules):
    os.kill(compiler(), signal.{name})
    return [1] * len(schedules)
try: sureshot.compile("m.onnx", picker=picker)
except Exception as error: print(type(error).__name__, compiler())"""
    assert python(script, tmp_path) == (0, f"{raised} None\n")


def test_a_compile_leaves_neither_the_compiler_nor_the_model_in_memory(tmp_path):
    script = """
sureshot.compile("m.onnx"), (session := sureshot.InferenceSession("m.onnx"))
maps = open("/proc/self/maps").read()
print([name for name in ("LLVM", "xgboost", "sureshot_compiler", "m.onnx") if name in maps])"""
    assert python(script, tmp_path, XDG_CACHE_HOME=str(tmp_path)) == (0, "[]\n")


def test_a_daemon_without_standard_input_compiles(tmp_path):
    script = """
os.close(0)
model, session = sureshot.compile("m.onnx"), sureshot.InferenceSession("m.onnx")
print(len(model.info["outputs"]), len(session.get_outputs()))"""
    assert python(script, tmp_path, XDG_CACHE_HOME=str(tmp_path)) == (0, "1 1\n")


def test_a_long_compile_shows_its_progress_on_a_terminal(tmp_path):
    script = """import pty
terminal, follower = pty.openpty()
os.dup2(follower, 2)
sureshot.compile("m.onnx", picker=lambda _, schedules: time.sleep(0.4) or [1] * len(schedules))
print(b"compiling m.onnx: " in os.read(terminal, 4096))"""
    assert python(script, tmp_path) == (0, "True\n")


def test_a_compile_leaves_the_signals_alone(tmp_path):
    onnx.save(chain(1), tmp_path / "m.onnx")
    script = """
import signal, sureshot
signal.signal(signal.SIGUSR1, lambda *_: print("ours"))
def handled():
    mask = int(open("/proc/self/status").read().split("SigCgt:")[1].split()[0], 16)
    return mask % 2**31  # the C library's own come after those
before = handled()
sureshot.compile("m.onnx")
signal.raise_signal(signal.SIGUSR1)
print(handled() == before)"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"ours\nTrue\n"


@pytest.mark.parametrize("trap", ["", "trap '' XFSZ;"], ids=["killed", "refused"])
def test_a_write_that_is_cut_short_leaves_the_old_file_and_no_litter(tmp_path, trap):
    onnx.save(
        parse("g (float[1, 512] x) => (y) { y = MatMul(x, w) }", w=floats(512, 512)), tmp_path / "m.onnx"
    )
    (tmp_path / "m.sshot").write_text("old")
    script = f'{trap} ulimit -c 0; ulimit -f 1000; exec "$0" compile m.onnx'
    result = subprocess.run(["sh", "-c", script, COMMAND], cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert result.returncode == (1 if trap else -signal.SIGXFSZ)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.sshot"]
    assert (tmp_path / "m.sshot").read_text() == "old"


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("Gather(x, i)", (2,)),
        ("GatherElements(x, i)", (2, 3)),
        ("GatherND(x, i)", (2, 1)),
        ("ScatterElements(x, i, u)", (2, 3)),
        ("ScatterND(x, i, u)", (2, 1)),
    ],
)
def test_an_index_out_of_range_names_its_node_and_the_next_run_is_fine(build, node, shape):
    source = parse(f"g (float[5, 3] x, int64{list(shape)} i) => (y) {{ y = {node} }}", u=floats(2, 3))
    source.graph.node[0].name = "lookup"
    model, good = build(source), np.arange(np.prod(shape)).reshape(shape) // 2
    expected = model.run({"x": floats(5, 3), "i": good})["y"]
    for bad in (5, -6, 2**32, 2**63 - 1, -(2**63)):
        (indices := good.copy()).flat[-1] = bad
        with pytest.raises(sureshot.Error, match=r'out of range.*"lookup"'):
            model.run({"x": floats(5, 3), "i": indices})
        assert_same(model.run({"x": floats(5, 3), "i": good})["y"], expected)


@pytest.mark.parametrize("op", ["Div", "Mod", "Mod <fmod = 1>"])
def test_integer_division_kills_nothing(build, op):
    model = build(parse(f"g (int64[3] a, int64[3] b) => (y) {{ y = {op} (a, b) }}"))
    result = model.run({"a": i64([7, -(2**63), 7]), "b": i64([0, -1, 2])})["y"]
    assert list(result[1:]) == ([-(2**63), 3] if op == "Div" else [0, 1])
