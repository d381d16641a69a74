"""Where the `sureshot` command is."""

from pathlib import Path

from sureshot._error import Error


def command() -> Path:
    """It lies in an installed package, beside the GPU kit's, and one folder further up in a build."""
    for folder in Path(__file__).absolute().parents[:3]:
        if (path := folder / "bin/sureshot").exists():
            return path
    raise Error("the sureshot command is missing from this installation")
