"""What an artifact demands of a machine, and which of its targets a machine takes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import sureshot
from helpers import integer_models
from helpers.arm import CPU_FOR, EXTENSIONS_OF, ArmProgram, cross_compile, emulate, needs_qemu
from helpers.cli import command
from helpers.one_node import assert_same, floats, parse
from helpers.places import ROOT
from sureshot import tuner

pytestmark = pytest.mark.filterwarnings("ignore:the model is quantised")

LEVEL_OF = {
    "x86-64-v3-vnni": "x86-64-v3",
    "x86-64-v4-vnni": "x86-64-v4",
    "x86-64-v4-bf16": "x86-64-v4",
    "aarch64-dot": "aarch64",
    "aarch64-i8mm": "aarch64",
    "aarch64-bf16": "aarch64",
}
ARM_LEVEL = {"fp-armv8", "neon"}


def float_model():
    return parse("g (float[7, 33] x) => (y) { h = MatMul(x, w) y = Relu(h) }", w=floats(33, 50))


def artifact(model, target, folder):
    sureshot.compile(model, target=target).save(folder / "model.sshot")
    return (folder / "model.sshot").read_bytes()


def targets_of(model, target, **options):
    info = sureshot.compile(model, target=target, **options).info
    return [info["target"], *info.get("better_targets", [])]


@pytest.mark.parametrize("target", LEVEL_OF)
def test_a_float_model_is_for_the_level(target, tmp_path):
    assert artifact(float_model(), target, tmp_path) == artifact(float_model(), LEVEL_OF[target], tmp_path)


def test_counting_needs_no_extension():
    model = parse(
        "g (float[99] x) => (n, i) { b = IsNaN(x) c = Cast<to = 6>(b) n = ReduceSum(c) i = NonZero(x) }"
    )
    assert [each["name"] for each in targets_of(model, "x86-64-v4-bf16")] == ["x86-64-v4"]


def test_targets_that_come_out_alike_are_stored_once(tmp_path):
    every = "x86-64-v4-bf16,x86-64-v3,x86-64-v4-vnni,x86-64-v3-vnni"
    assert [each["name"] for each in targets_of(float_model(), every)] == ["x86-64-v3", "x86-64-v4"]
    assert artifact(float_model(), ",".join(CPU_FOR), tmp_path) == artifact(
        float_model(), "aarch64", tmp_path
    )


def test_a_float_kernel_is_the_same_for_all_targets_of_a_level():
    """So the records of one hold for the others."""
    (plain,) = tuner.kernels(float_model(), target="x86-64-v4")
    assert tuner.kernels(float_model(), target="x86-64-v4-bf16") == [plain]
    assert plain.for_target("x86-64-v4-vnni") == plain != plain.for_target("x86-64-v3-vnni")
    schedule_of = {plain: plain.space.sample(1)[0]}
    model = sureshot.compile(
        float_model(), target="x86-64-v4-bf16", picker=lambda kernel, _: schedule_of[kernel]
    )
    assert model.info["kernels"][0]["schedule"]["knobs"] == schedule_of[plain].knobs


def test_this_cpus_extensions_are_those_that_linux_lists(tmp_path):
    if os.uname().machine != "x86_64":
        pytest.skip("this is no x86 machine")
    names = {"avxvnni": "avx_vnni", "avx512vnni": "avx512_vnni", "avx512bf16": "avx512_bf16"}
    flags = Path("/proc/cpuinfo").read_text().split()
    listed = {feature for feature, flag in names.items() if flag in flags}
    host = set(json.loads(command("target").stdout)["features"])
    assert host & names.keys() == (listed - {"avxvnni"} if "avx512f" in host else listed)

    (tmp_path / "main.c").write_text(probing_program(names))
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "main.c"], cwd=tmp_path, check=True)
    assert set(subprocess.check_output([tmp_path / "a.out"], text=True).split()) == listed


def probing_program(features):
    """It prints those that a standalone project finds."""
    prints = "".join(f'if (has_{feature}()) puts("{feature}");\n' for feature in features)
    header = (ROOT / "src/export/cpu/extensions.h.in").read_text().replace("#pragma once", "")
    return f"{header}\n#include <stdio.h>\nint main(void) {{\n{prints}}}"


@needs_qemu
def test_both_probes_find_each_arm_cpus_extensions(tmp_path):
    (tmp_path / "project.c").write_text(probing_program(EXTENSIONS_OF["max"]))
    cross_compile(tmp_path, "project", "project.c")
    (tmp_path / "runtime.cpp").write_text("""
#include <cstdio>
#include "target/probe_aarch64.cpp"
int main() {
  for (const std::string& feature : sureshot::probe_host().features) std::puts(feature.c_str());
}""")
    includes = ["-I", ROOT / "src", "-idirafter", "/usr/include"]
    cross_compile(tmp_path, "runtime", "-std=c++20", *includes, "runtime.cpp", compiler="g++")
    for cpu, extensions in EXTENSIONS_OF.items():
        assert set(emulate(tmp_path, cpu, "project").stdout.decode().split()) == extensions
        assert set(emulate(tmp_path, cpu, "runtime").stdout.decode().split()) == ARM_LEVEL | extensions


def can_run(cpu, target):
    return set(target["features"]) <= ARM_LEVEL | EXTENSIONS_OF[cpu]


@needs_qemu
@pytest.mark.parametrize("case", [integer_models.matmul, integer_models.convolutions])
def test_each_arm_cpu_takes_the_best_target_that_it_can_run(case, tmp_path):
    model, feed, expected = case()
    program = ArmProgram(model, ",".join(CPU_FOR), tmp_path)
    for cpu in EXTENSIONS_OF:
        outputs, taken = program.run(feed, cpu)
        assert taken == [target for target in program.targets if can_run(cpu, target)][-1]
        assert_same(outputs["y"], expected["y"])


@needs_qemu
@pytest.mark.parametrize("target", ["aarch64-dot", "aarch64-i8mm", "aarch64-bf16"])
def test_an_arm_cpu_that_lacks_an_extension_is_told_so(target, tmp_path):
    program = ArmProgram(integer_models.matmul()[0], target, tmp_path)
    assert program.targets[0]["name"] != "aarch64"
    cross_compile(program.project, "main_test", "main_test.c", "model.c", "kernels.o", "-lm")
    for cpu in EXTENSIONS_OF:
        result = emulate(program.project, cpu, "main_test", "1")
        if can_run(cpu, program.targets[0]):
            assert result.returncode == 0
        else:
            assert (result.returncode, b"this CPU lacks" in result.stderr) == (1, True)
