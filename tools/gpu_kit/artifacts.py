"""Networks and specimens, exported and compiled for the session's GPU."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from eval_tuner.checking.inputs import Tensors
from eval_tuner.networks.cache import models_directory
from eval_tuner.synthetic import decoder
from sureshot._command import command
from tools.gpu_kit.jobs import CORES, Outcome, Session
from tools.gpu_kit.samples import is_complete, model_in
from tools.gpu_kit.specimens import ALL_SPECIMENS

#: Each name's folder, once it is complete. Waiting for one raises what its export has raised.
Exports = Mapping[str, Future[Path]]

# Many of PyTorch's processes run at once, and each would otherwise start a thread for every core.
PYTORCH = ("env", "OMP_NUM_THREADS=2", "TORCHINDUCTOR_COMPILE_THREADS=4", sys.executable, "-m")


def folder_of(name: str) -> Path:
    """A kit that would write other files has other folders."""
    names = ("export", "modules", "specimens", "static_decoder")
    sources = [*(Path(__file__).with_name(f"{each}.py") for each in names), Path(decoder.__file__)]
    version = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]
    return models_directory() / "gpu-kit" / version / name


def model_of(name: str) -> Path:
    return model_in(folder_of(name))


def start_exports(session: Session, names: Iterable[str]) -> Exports:
    """They go on in the background. The journal has no say: it may have come from another machine."""

    def export(folder: Path) -> Path:
        if not is_complete(folder):
            session.call(*PYTORCH, "tools.gpu_kit.export", folder)
        return folder

    pool = ThreadPoolExecutor(CORES)
    exports = {name: pool.submit(export, folder_of(name)) for name in dict.fromkeys(names)}
    pool.shutdown(wait=False)
    return exports


@contextmanager
def compiled(session: Session, model: Path, *flags: str) -> Iterator[Path]:
    """The artifact, alone in a folder that goes away. A specimen brings flags of its own."""
    own_flags = ALL_SPECIMENS[model.stem].flags if model.stem in ALL_SPECIMENS else []
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder) / "model.sshot"
        session.sureshot("compile", model, "-o", artifact, *flags, *own_flags, *session.compile_options())
        yield artifact


def summary_of(session: Session, artifact: Path) -> Outcome:
    """What a journal keeps of the manifest: enough to tell which code has run."""
    manifest = json.loads(session.sureshot("inspect", artifact, "--json"))
    schedules = [kernel["schedule"] for kernel in manifest["kernels"]]
    schedules += [part for schedule in schedules for part in schedule.get("parts", [])]
    return {key: manifest[key] for key in ("launches", "device_bytes", "pinned_bytes", "tolerance")} | {
        "sketches": sorted({schedule["sketch"] for schedule in schedules})
    }


def results_of(session: Session, artifact: Path, inputs: Path, under: Sequence[str] = ()) -> Tensors:
    results = artifact.with_name("results.npz")
    session.launch(command(), "run", artifact, "--inputs", inputs, "-o", results, under=under)
    return dict(np.load(results))
