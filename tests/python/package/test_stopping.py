"""A loop that never ends can be stopped, and what it was using stays good."""

import signal
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import sureshot
from helpers.cli import COMMAND
from helpers.control import model_of
from helpers.one_node import assert_same, f32
from helpers.stateful import PAIRS

ENDS = {"x": f32([1, 2]), "limit": f32(6)}
GOES_ON = {"x": f32([0, 0]), "limit": f32(6)}
LOOP = """y = Loop(, yes, x) <body = step (int64 i, bool go, float[2] v) => (bool more, float[2] next) {
    next = Add(v, v) top = ReduceMax <keepdims = 0> (next) more = Less(top, limit) }>"""


def doubling():
    return model_of(f"g (float[2] x, float limit) => (float[2] y) {{ {LOOP} }}")


class Alarm(Exception):
    pass


@pytest.fixture
def alarm():
    """A signal that comes soon, and whose handler raises."""

    def ring(*_):
        raise Alarm

    before = signal.signal(signal.SIGALRM, ring)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.05)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def terminate_soon(options):
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    return options


def test_a_signal_stops_a_run(build, alarm):
    model = build(doubling())
    with pytest.raises(Alarm):
        alarm()
        model.run(GOES_ON)
    assert_same(model.run(ENDS)["y"], f32([4, 8]))


def test_a_stopped_run_leaves_its_state_as_it_was(build, alarm):
    text = f"""g (float[2] x, float limit, float[n] "past.all") => (y, "present.all", sum) {{
        "present.all" = Concat <axis = 0> ("past.all", x) {LOOP}
        weighted = ReduceLogSumExp <keepdims = 0> ("present.all") sum = Exp(weighted) }}"""
    model = build(model_of(text), state=PAIRS)
    state = model.new_state()
    model.run(ENDS, state=state)
    with pytest.raises(Alarm):
        alarm()
        model.run(GOES_ON, state=state)
    np.testing.assert_allclose(model.run(ENDS, state=state)["sum"], 2 * np.exp([1, 2]).sum(), rtol=1e-5)


@pytest.mark.parametrize("module", [sureshot, onnxruntime])
def test_terminate_stops_a_run_that_has_begun(cache, module):
    session = sureshot.InferenceSession(doubling().SerializeToString())
    options = terminate_soon(module.RunOptions())
    with pytest.raises(sureshot.Error, match="terminate") as caught:
        session.run(None, GOES_ON, options)
    assert type(caught.value).__name__ == "Fail"
    options.terminate = False
    assert_same(session.run(None, ENDS, options)[0], f32([4, 8]))


def test_terminate_stops_only_the_runs_that_were_given_it(cache):
    session = sureshot.InferenceSession(doubling().SerializeToString())
    first, second = sureshot.RunOptions(), sureshot.RunOptions()
    ended = {"first": threading.Event(), "second": threading.Event()}
    for name, options in {"first": first, "second": second}.items():
        session.run_async(None, GOES_ON, lambda _, name, error: ended[name].set(), name, options)
    try:
        terminate_soon(first)
        assert ended["first"].wait(60)
        assert not ended["second"].wait(0.3)
    finally:
        first.terminate = second.terminate = True
    assert ended["second"].wait(60)


@pytest.fixture
def files(in_empty_folder):
    onnx.save(doubling(), "m.onnx")
    sureshot.compile("m.onnx").save("m.sshot")
    np.savez("in.npz", **GOES_ON)


PYTHON = "import numpy, sureshot; model, feed = sureshot.load('m.sshot'), dict(numpy.load('in.npz'))\n"


@pytest.mark.parametrize(
    "command",
    [[sys.executable, "-c", PYTHON + "model.run(feed)"], [COMMAND, "run", "m.sshot", "--inputs", "in.npz"]],
    ids=["python", "command"],
)
def test_ctrl_c_ends_the_program(files, command):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=as_in_a_terminal) as process:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()


def test_python_exits_while_a_daemon_thread_is_in_a_loop(files):
    script = """
import threading, time
class Lingers:
    def __del__(self, sleep=time.sleep): sleep(0.4)  # while the interpreter exits
lingers = Lingers()
threading.Thread(target=model.run, args=[feed], daemon=True).start()
time.sleep(0.1)"""
    result = subprocess.run([sys.executable, "-c", PYTHON + script], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
