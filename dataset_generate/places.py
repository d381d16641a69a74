"""Where the scripts read and write by default."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_HOME = ROOT if (ROOT / "dev").exists() else Path()  # installed scripts use the working folder

SAMPLED = _HOME / "dataset"  # where sampling writes
TRAINED = _HOME / "predictors"  # where training writes
RESULTS = _HOME / "results"  # where evaluations write
SHIPPED = ROOT / "tuner/shipped"  # what the built-in predictors were trained on


def kind_of(target: str) -> str:
    """One predictor serves all targets of a kind."""
    return "cuda" if target.split(":")[0] == "cuda" else "cpu"


def trained_predictor(target: str) -> Path:
    return TRAINED / f"{kind_of(target)}.predictor"


def latest_predictor(target: str) -> Path | None:
    """What training has written, if it has."""
    return path if (path := trained_predictor(target)).exists() else None
