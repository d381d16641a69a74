"""The benchmark of operators, and the simulation of many cores."""

import re

import pytest

import sureshot
from eval_tuner.checking.accuracy import worst_error
from eval_tuner.checking.reference import Reference
from eval_tuner.cliffs.catalog import FAMILIES
from eval_tuner.experiments.cores import Machine, Step, steps_of
from eval_tuner.timing.profile import Profile
from helpers.places import ROOT
from helpers.scripts import script

#: Operators of opsets that ONNX Runtime does not run yet, those that only hold others, and the random ones.
UNTIMED = """BitCast CausalConvWithState Constant CumProd Expm1 GeGLU GroupedMatMul LinearAttention Log1p
    LogCumSumExp Pack SwiGLU Swish TensorScatter Unpack ai.onnx.preview.FlexAttention"""


def test_it_has_every_operator_that_passes_all_its_tests():
    row = re.search(
        r"^\| supported; all their tests pass \| (.*) \|$", (ROOT / "docs/operators.md").read_text(), re.M
    )
    timed = {name for cases in FAMILIES.values() for case in cases(1) for name in case.operators}
    assert set(row[1].split(", ")) - timed == set(UNTIMED.split())


@pytest.mark.filterwarnings("ignore:the model is quantised")
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "elementwise"])
def test_each_case_is_right(family):
    for case in FAMILIES[family](1):
        proto, inputs = case.build()
        model = sureshot.compile(proto)
        error = worst_error(model.run(inputs), Reference(proto.SerializeToString()).run(inputs))
        assert error <= model.info["tolerance"], case.name


def test_the_command_sums_up_the_cases_that_match(tmp_path):
    result = script(
        "eval_tuner/operators.py", "^graphs: ScatterND, a", "--sizes", "1", "--rounds", "1", cwd=tmp_path
    )
    assert re.search(r"\| all +\| +2 \|", result.stdout), result.stderr


def test_a_simulated_step_waits_for_its_last_task_or_for_memory():
    machine = Machine(cores=4, bytes_per_us=1000, hand_over_us=1)
    assert machine.microseconds(Step([10] * 5, 0)) == 20 + 2
    assert machine.microseconds(Step([10] * 4, 50_000)) == 50 + 2
    assert machine.microseconds(Step([30], 0)) == 30
    assert machine.microseconds(Step([0.25] * 4, 0)) == 1


def test_launches_of_one_step_share_their_tasks_and_their_weights():
    def launch(step, tasks, offset):
        return {
            "name": "contraction_0",
            "step": step,
            "tasks": tasks,
            "buffers": [{"space": "weights", "offset": offset}],
        }

    manifest = {"kernels": [launch(0, 2, 0), launch(0, 1, 0), launch(1, 1, 64)], "weights_bytes": 100}
    assert steps_of(Profile(manifest, [8, 3, 5], {})) == [Step([4, 4, 3], 64), Step([5], 36)]
