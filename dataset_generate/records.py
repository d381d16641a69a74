"""Where tuning records lie, and reading them as lines."""

import lzma
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SAMPLED = ROOT / "dataset"  # where sampling writes by default
TRAINED = ROOT / "predictors"  # where training writes by default
SHIPPED = ROOT / "tuner/shipped"  # what the built-in predictor was trained on


class DatasetError(Exception):
    """A dataset cannot be read."""


def read_lines(folder: Path) -> dict[str, list[str]]:
    """The lines of each `.jsonl` and `.jsonl.xz` file under a folder, by the file's path."""
    files = {}
    for path in sorted([*folder.rglob("*.jsonl"), *folder.rglob("*.jsonl.xz")]):
        try:
            data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            files[str(path)] = data.decode("utf-8-sig").splitlines()
        except (OSError, lzma.LZMAError, UnicodeDecodeError) as error:
            raise DatasetError(f"{path}: {error}") from error
    if not files:
        raise DatasetError(f"there is no .jsonl or .jsonl.xz file under {folder}")
    return files
