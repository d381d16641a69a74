"""Networks, compiled for the session's GPU."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from eval_tuner.checking.inputs import Tensors
from tools.gpu_kit.jobs import Outcome, OutOfTime, Session
from tools.gpu_kit.network import folder_of

NETWORK_SCRIPT = (sys.executable, "-m", "tools.gpu_kit.network")


def export_networks(session: Session, names: Sequence[str]) -> None:
    def export(name: str) -> Outcome:
        session.call(*NETWORK_SCRIPT, name)
        return {}

    # A journal may have come from another machine, without the files.
    missing = [name for name in names if not (folder_of(name) / "expected.npz").exists()]
    for name in missing:
        session.outcomes.pop(f"export {name}", None)
    session.run({f"export {name}": partial(export, name) for name in missing}, at_once=len(names) or 1)


@contextmanager
def compiled(session: Session, model: Path, precision: str = "fp32", goal: str = "speed") -> Iterator[Path]:
    """The artifact, alone in a folder that goes away."""
    if not model.with_name("expected.npz").exists():
        raise OutOfTime
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder) / "model.sshot"
        session.sureshot(
            "compile",
            model,
            "-o",
            artifact,
            "--precision",
            precision,
            "--optimize",
            goal,
            *session.compile_options(),
        )
        yield artifact


def run_beside(
    session: Session, artifact: Path, folder: Path, under: Sequence[str] = ()
) -> tuple[Tensors, Tensors]:
    """The results for a folder's inputs, and those that it expects."""
    results = artifact.with_name("results.npz")
    session.sureshot(
        "run", artifact, "--inputs", folder / "inputs.npz", "-o", results, *session.emulate, under=under
    )
    return dict(np.load(results)), dict(np.load(folder / "expected.npz"))
