"""Projects that `sureshot export` writes for a CPU."""

import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest

from eval_tuner.checking.reference import Reference
from helpers.arm import needs_qemu
from helpers.cli import command
from helpers.cuda import build_project, needs_nvrtc
from helpers.networks import HOSTILE_NAME
from helpers.one_node import assert_same, floats, parse


def network():
    model = parse(
        """g (int64[40] ids, float16[64] bias) => (y, half) {
        rows = Gather(table, ids) h = MatMul(rows, w) b = Cast <to = 1> (bias) s = Add(h, b) y = Softmax(s)
        half = Neg(bias) }""",
        table=floats(10, 32),
        w=floats(32, 64),
    )
    model.graph.node[4].output[0] = model.graph.output[0].name = HOSTILE_NAME
    return model


def export(model, project, *options, status=0):
    onnx.save(model, project.with_suffix(".onnx"))
    return command("export", project.with_suffix(".onnx"), "-o", project, *options, status=status)


def check_printed(output):
    lines = output.splitlines()
    expected = Reference(network().SerializeToString()).run(
        {"ids": np.ones(40, np.int64), "bias": np.ones(64, "f2")}
    )
    for line, values in zip((lines[1], lines[3]), expected.values(), strict=True):
        assert_same(np.float32(line.split()[:10]), values.ravel()[:10].astype(np.float32), rtol=1e-4)
    assert lines[-1].startswith("Summary")


def test_it_builds_with_cmake_and_needs_only_libc(tmp_path):
    export(network(), project := tmp_path / "a project")
    subprocess.run(
        "cmake -DCMAKE_C_FLAGS='-Wall -Wextra -Werror' . && make", shell=True, cwd=project, check=True
    )
    check_printed(subprocess.check_output([project / "main_test", "3"], text=True))
    headers = subprocess.check_output(["objdump", "-p", project / "main_test"], text=True).splitlines()
    assert {line.split()[1] for line in headers if "NEEDED" in line} <= {"libc.so.6", "libm.so.6"}
    assert "flags rwx" not in "".join(headers)


def test_two_models_link_into_one_program(tmp_path):
    export(network(), tmp_path / "a", "--name", "a")
    export(parse("g (float[3] x) => (y) { y = Neg(x) }"), tmp_path / "b", "--name", "b")
    (tmp_path / "main.cpp").write_text("""
#include <cassert>
#include <cerrno>
#include "a/model.h"
#include "b/model.h"
int main(int, char** argv) {
  static int64_t ids[40];
  static uint16_t bias[64], half[64];
  static float y[40 * 64], x[3] = {1, 2, 3}, negated[3];
  assert(a_cpu_init("missing", 0) == ENOENT && a_cpu_init("main.cpp", 0) == EINVAL);
  assert(a_kernel_entry(ids, bias, y, half) == EINVAL);
  assert(a_cpu_init(argv[1], 2) == 0 && b_cpu_init(nullptr, 1) == 0);
  ids[7] = 10;
  assert(a_kernel_entry(ids, bias, y, half) == ERANGE);
  ids[7] = 0;
  assert(a_kernel_entry(ids, bias, y, half) == 0 && y[0] > 0 && y[0] == y[7 * 64]);
  assert(a_cpu_free() == 0 && b_kernel_entry(x, negated) == 0 && negated[2] == -3);
}""")
    build = "cc -c a/model.c -o a.o && cc -c b/model.c -o b.o && c++ main.cpp a.o b.o ?/kernels.o -pthread"
    subprocess.run(f"{build} && ./a.out a/Constant/*", shell=True, cwd=tmp_path, check=True)


@needs_qemu
def test_it_cross_compiles(tmp_path):
    export(network(), project := tmp_path / "arm", "--target", "aarch64")
    sources = ["main_test.c", "model.c", "kernels.o", "-pthread", "-lm"]
    assert (
        "another architecture"
        in subprocess.run(["cc", *sources], cwd=project, capture_output=True, text=True).stderr
    )
    subprocess.run(["aarch64-linux-gnu-gcc", "-O2", "-static", *sources], cwd=project, check=True)
    check_printed(subprocess.check_output(["qemu-aarch64", "a.out", "1"], cwd=project, text=True))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="this is no x86 machine")
def test_a_project_for_several_targets_takes_the_best_that_runs(tmp_path):
    levels = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
    export(network(), project := tmp_path / "p", "--target", ",".join(levels))
    (project / "which.c").write_text('#include "model.c"\nint main(void) { return best_target(); }')
    build = "cc which.c kernels.o -pthread -o which && cc main_test.c model.c kernels.o -pthread -lm"
    subprocess.run(build, shell=True, cwd=project, check=True)
    check_printed(subprocess.check_output([project / "a.out", "1"], cwd=project, text=True))
    host = json.loads(command("target").stdout)["name"]
    assert host.startswith(levels[subprocess.run([project / "which"]).returncode])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g (float[n, m] x) => (y) { y = Neg(x) }", "give --dim n=N --dim m=N,"),
        ("g (float[9] x) => (y) { y = NonZero(x) }", 'a run decides the shape of the output "y"'),
        ("g (float[9] x) => (y) { y = RandomUniformLike(x) }", "no random numbers"),
        (
            """g (float[1, 4] x, int64[2] s) => (y) {
            e = Expand(x, s) p = Softmax <axis = 0> (e) y = ReduceSum(p) }""",
            "--value",
        ),
    ],
)
def test_what_needs_the_library_is_refused(tmp_path, text, words):
    assert words in export(parse(text), tmp_path / "p", status=1).stderr
    assert not (tmp_path / "p").exists()


def scripted():
    """A recurrent layer, a branch each way and a size from the data, for the ones that `main_test` gives."""
    arms = (
        """<then_branch = p () => (u) {{ u = MatMul(h, {}) }}, else_branch = q () => (v) {{ v = Neg(h) }}>"""
    )
    return parse(
        f"""g (float[12, 1, 3] x, float[1] c, float[10] z) => (rows, a, b, places) {{
        all, h = GRU <hidden_size = 10> (x, w, r) rows = Transpose <perm = [3, 1, 2, 0]> (all)
        yes = Greater(c, zero) no = Not(yes)
        a = If(yes) {arms.format("m")} b = If(no) {arms.format("m")}
        signed = Mul(z, signs) above = Greater(signed, zero)
        found = NonZero(above) places = ReduceSum(found) }}""",
        w=floats(1, 30, 3), r=floats(1, 30, 10) / 4, m=floats(10, 10), zero=np.float32(0), signs=floats(10),
    )  # fmt: skip


@pytest.mark.parametrize("target", ["host", pytest.param("cuda:sm_80", marks=needs_nvrtc)])
def test_a_project_follows_loops_and_branches(tmp_path, target):
    export(scripted(), project := tmp_path / "p", "--target", target)
    source = next(project.glob("model.c*")).read_text()
    assert re.search(r"^  while \(.*symbols", source, re.M) and source.count("> 0) {\n") >= 3
    build_project(
        project, "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror" if target == "host" else "-DSURESHOT_EMULATE=ON"
    )
    lines = subprocess.check_output([project / "main_test", "1"], text=True).splitlines()
    ones = {"x": np.ones((12, 1, 3), "f"), "c": np.ones(1, "f"), "z": np.ones(10, "f")}
    for line, values in zip(
        lines[1:8:2], Reference(scripted().SerializeToString()).run(ones).values(), strict=True
    ):
        expected = values.ravel()[:10].astype(np.float32)
        assert_same(np.float32(line.split()[: expected.size]), expected, atol=1e-4)
