"""Checks operator cases and networks on the GPU, also under compute-sanitizer if it is installed."""

import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from eval_tuner.checking.accuracy import TOLERANCES, difference, worst_error
from eval_tuner.checking.inputs import Tensors
from scripting.places import ROOT
from tools.gpu_kit.artifacts import compiled, export_networks, run_beside
from tools.gpu_kit.jobs import Failed, Outcome, OutOfTime, Session, TooSlow, make_parser
from tools.gpu_kit.network import model_of

SANITIZER_TOOLS = ("memcheck", "synccheck", "initcheck", "racecheck")
CASES_FOR_EACH_SANITIZED = 25


def results_of(
    session: Session, model: Path, precision: str, under: Sequence[str], goal: str = "speed"
) -> tuple[Tensors, Tensors]:
    """Ours, and the expected ones."""
    with compiled(session, model, precision, goal) as artifact:
        return run_beside(session, artifact, model.parent, under)


def check_case(session: Session, folder: Path, under: Sequence[str] = ()) -> Outcome:
    if complaint := difference(*results_of(session, folder / "model.onnx", "fp32", under)):
        raise Failed(complaint)
    return {}


def check_network(
    session: Session, name: str, precision: str, goal: str, under: Sequence[str] = ()
) -> Outcome:
    error = worst_error(*results_of(session, model_of(name), precision, under, goal))
    if error > TOLERANCES[precision]:
        raise Failed(f"the relative L2 error is {error:.1e}")
    print(f"{name} in {precision} for {goal}{' under ' + under[2] if under else ''}: error {error:.1e}")
    return {"error": error}


def find_sanitizer(session: Session, case: Path) -> str:
    """Empty if there is none that works here."""
    path = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer") or ""
    problem = "this is a rehearsal" if session.emulate else "" if path else "it is not installed"
    try:
        if not problem:
            check_case(session, case, [path, "--target-processes", "all", "--error-exitcode", "1"])
    except Failed as error:
        problem = "it does not support this machine" if "not supported" in str(error) else ""
    except (OutOfTime, TooSlow):
        pass
    if problem:
        print(f"Nothing runs under compute-sanitizer: {problem}.")
    return "" if problem else path


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="takes only each Nth operator case")
    arguments = parser.parse_args()
    session = Session("check", arguments)
    cores = len(os.sched_getaffinity(0))
    networks = [(name, precision, "speed") for precision in session.precisions for name in arguments.networks]
    networks += [(name, "fp32", "memory") for name in arguments.networks]

    export_networks(session, arguments.networks)
    session.run(
        {" ".join(each): partial(check_network, session, *each) for each in networks}, max(cores // 4, 1)
    )
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(ROOT / "cases.zip") as archive:
        archive.extractall(folder)
        cases = sorted(Path(folder).iterdir())[:: arguments.every]
        session.run({case.name: partial(check_case, session, case) for case in cases}, cores)

        sanitizer = find_sanitizer(session, cases[0])
        for tool in SANITIZER_TOOLS if sanitizer else ():
            under = [sanitizer, "--tool", tool, "--target-processes", "all", "--error-exitcode", "1"]
            jobs = {
                f"{tool} {case.name}": partial(check_case, session, case, under)
                for case in cases[::CASES_FOR_EACH_SANITIZED]
            }
            jobs |= {
                " ".join([tool, *each]): partial(check_network, session, *each, under) for each in networks
            }
            session.run(jobs, max(cores // 2, 1))
    return session.conclude()


if __name__ == "__main__":
    sys.exit(main())
