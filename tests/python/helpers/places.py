"""Where the checkout, its build and the optional data lie."""

from pathlib import Path

import sureshot

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(sureshot.__file__).parents[2]
SHARED = ROOT.parent / "shared"
