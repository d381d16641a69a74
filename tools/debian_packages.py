"""debian_packages.py ARCHITECTURE FOLDER PACKAGE...: unpacks packages of Debian 12 into the folder.

They come from the mirror that this machine uses, through lists of their own. So the system's apt stays as it
is, and may be of another release or architecture.
"""

import getpass
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

RELEASE = "bookworm"


def _mirror() -> str:
    listing = subprocess.check_output(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"], text=True
    )
    for mirror in listing.split():
        if mirror.endswith("/debian/"):
            return mirror
    sys.exit("error: apt knows no mirror of Debian; is this Debian, and has `apt-get update` been run?")


@contextmanager
def _fetched(kind: str, architecture: str, command: Sequence[str], packages: Sequence[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "sources.list").write_text(f"{kind} {_mirror()} {RELEASE} main\n")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": getpass.getuser(),
            "Dir::Cache": folder,
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": os.devnull,
            "Dir::State::Lists": folder / "lists",
            "Dir::State::Status": os.devnull,
        }
        apt = ["apt-get", "-qq", *(f"--option={key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, *command, *packages], cwd=folder, check=True)
        yield folder


def unpack(architecture: str, root: Path, packages: Sequence[str]) -> None:
    """Links to absolute paths are made to stay within the root."""
    root.mkdir(parents=True, exist_ok=True)
    with _fetched("deb", architecture, ["download"], packages) as folder:
        for file in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", file, root], check=True)
    for link in [path for path in root.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
        target = root / link.readlink().relative_to("/")
        link.unlink()
        link.symlink_to(os.path.relpath(target, link.parent))


def unpack_source(package: str, destination: Path) -> None:
    """With Debian's patches."""
    with _fetched("deb-src", "all", ["source", "--download-only"], [package]) as folder:
        (description,) = folder.glob("*.dsc")  # apt has checked it
        subprocess.run(["dpkg-source", "-q", "--no-check", "--extract", description, destination], check=True)


if __name__ == "__main__":
    unpack(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
