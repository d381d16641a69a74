"""Checks specimens, networks and operator cases on the GPU, with `--untimed` and without.

Then it does so under compute-sanitizer, if that is installed.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from eval_tuner.checking.accuracy import difference, worst_error
from scripting.places import ROOT
from tools.gpu_kit.artifacts import Exports, compiled, results_of, start_exports, summary_of
from tools.gpu_kit.entries import rows_of
from tools.gpu_kit.jobs import (
    CORES,
    Failed,
    Outcome,
    OutOfTime,
    Session,
    TooSlow,
    add_precisions,
    make_parser,
)
from tools.gpu_kit.samples import inputs_in, model_in, read_samples
from tools.gpu_kit.specimens import ALL_SPECIMENS, add_specimens

#: Checks by name. Each takes the command of a sanitizer to run under, or nothing.
Checks = dict[str, Callable[[Sequence[str]], Outcome]]

SANITIZER_TOOLS = ("memcheck", "synccheck", "initcheck", "racecheck")
CASES_FOR_EACH_SANITIZED = 25


def check_case(session: Session, folder: Path, under: Sequence[str]) -> Outcome:
    """Most cases compile to the same bytes with `--untimed`, and those run once."""
    checked = b""
    for flags in ([], ["--untimed"]):
        with compiled(session, folder / "model.onnx", *flags) as artifact:
            if artifact.read_bytes() == checked:
                continue
            checked = artifact.read_bytes()
            results = results_of(session, artifact, folder / "inputs.npz", under)
        if complaint := difference(results, dict(np.load(folder / "expected.npz"))):
            raise Failed(" ".join([*flags, complaint]))
    return {}


def check_model(
    session: Session, exports: Exports, name: str, flags: Sequence[str], under: Sequence[str]
) -> Outcome:
    """A specimen runs in each way that a caller can run it, and a network once."""
    folder = exports[name].result()
    with compiled(session, model_in(folder), *flags) as artifact:
        summary = summary_of(session, artifact)
        if name in ALL_SPECIMENS:
            words = (sys.executable, "-m", "tools.gpu_kit.exercise", artifact, folder)
            session.launch(*words, report := artifact.with_name("errors.json"), under=under)
            errors = json.loads(report.read_text())
        else:
            results = results_of(session, artifact, inputs_in(folder), under)
            errors = {"from the host": worst_error(results, read_samples(folder)[0].expected)}
    if wrong := [f"{error:.1e} {way}" for way, error in errors.items() if not error <= summary["tolerance"]]:
        raise Failed(f"the relative L2 error is {', '.join(wrong)}")
    print(" ".join([*under[2:3], name, *flags]) + f": error {max(errors.values()):.1e}")
    return summary | {"error": max(errors.values())}


def model_checks(session: Session, names: Sequence[str], precisions: Sequence[str]) -> Checks:
    """Each model in each precision, and then the networks with their weights streamed."""
    exports = start_exports(session, names)
    builds = [(name, [f"--precision={precision}"]) for name, precision in rows_of(names, precisions)]
    builds += [(name, ["--optimize=memory"]) for name in names if name not in ALL_SPECIMENS]
    return {
        " ".join([name, *flags]): partial(check_model, session, exports, name, flags)
        for name, common in builds
        for flags in (common, [*common, "--untimed"])
    }


def case_checks(session: Session, folder: Path, every: int) -> Checks:
    if every == 0:
        return {}
    with zipfile.ZipFile(ROOT / "cases.zip") as archive:
        archive.extractall(folder)
    return {case.name: partial(check_case, session, case) for case in sorted(folder.iterdir())[::every]}


def find_sanitizer(session: Session, check: Callable[[Sequence[str]], Outcome]) -> str:
    """Empty if there is none that works here."""
    path = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer") or ""
    problem = "this is a rehearsal" if session.emulate else "" if path else "it is not installed"
    try:
        if not problem:
            check(under_sanitizer(path, SANITIZER_TOOLS[0]))
    except Failed as error:
        problem = "it does not support this machine" if "not supported" in str(error) else ""
    except (OutOfTime, TooSlow):
        pass
    if problem:
        print(f"Nothing runs under compute-sanitizer: {problem}.")
    return "" if problem else path


def under_sanitizer(path: str, tool: str) -> list[str]:
    return [path, "--tool", tool, "--target-processes", "all", "--error-exitcode", "1"]


def main() -> int:
    parser = make_parser(__doc__)
    add_specimens(parser)
    add_precisions(parser)
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="takes only each Nth operator case, or with 0 none"
    )
    arguments = parser.parse_args()
    session = Session("check", arguments)
    names = [*arguments.specimens, *arguments.networks]
    models = model_checks(session, names, session.supported(arguments.precisions))
    session.run({name: partial(check, ()) for name, check in models.items()}, CORES)
    sketches = {sketch for outcome in session.outcomes.values() for sketch in outcome.get("sketches", [])}
    print(f"The models that are right use these sketches: {', '.join(sorted(sketches))}.")

    with tempfile.TemporaryDirectory() as folder:
        cases = case_checks(session, Path(folder), arguments.every)
        session.run({name: partial(check, ()) for name, check in cases.items()}, CORES)

        sanitized = models | dict(list(cases.items())[::CASES_FOR_EACH_SANITIZED])
        if sanitized and (sanitizer := find_sanitizer(session, next(iter(sanitized.values())))):
            # Check by check, so that the most used ones meet every tool early.
            jobs = {
                f"{tool} {name}": partial(check, under_sanitizer(sanitizer, tool))
                for name, check in sanitized.items()
                for tool in SANITIZER_TOOLS
            }
            session.run(jobs, max(CORES // 2, 1))
    return session.conclude()


if __name__ == "__main__":
    sys.exit(main())
