"""Where the scripts read and write by default."""

import json
from collections.abc import Iterable
from pathlib import Path

from sureshot import tuner
from sureshot.tuner._kernel import describe_target

ROOT = Path(__file__).resolve().parents[1]
_HOME = ROOT if (ROOT / "dev").exists() else Path()  # installed scripts use the working folder

SAMPLED = _HOME / "dataset"  # where sampling writes
TRAINED = _HOME / "predictors"  # where training writes
RESULTS = _HOME / "results"  # where evaluations write
SHIPPED = ROOT / "tuner/shipped"  # what the built-in predictors were trained on


def kind_of(target: str | tuner.Kernel) -> str:
    """That of a `--target`, or of a kernel's. One predictor serves all targets of a kind."""
    if isinstance(target, tuner.Kernel):
        return "cuda" if "gpu" in target.target else "cpu"
    return "cuda" if target == "cuda" or "gpu" in json.loads(describe_target(target)) else "cpu"


def tag_of(precisions: Iterable[str], quantized: bool = False) -> str:
    """What the name of a file or a folder ends with, such as "-int8". For plain fp32, nothing."""
    words = sorted(set(precisions))
    return "".join(f"-{word}" for word in ["quantized"] * quantized + ([] if words == ["fp32"] else words))


def trained_predictor(target: str | tuner.Kernel) -> Path:
    return TRAINED / f"{kind_of(target)}.predictor"


def latest_predictor(target: str | tuner.Kernel) -> Path | None:
    """What training has written, if it has."""
    return path if (path := trained_predictor(target)).exists() else None
