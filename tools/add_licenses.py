"""Copies a wheel into a folder, with the licences of the Debian packages whose code it holds."""

import base64
import hashlib
import platform
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

# Linked statically, or made of headers.
BUILT_IN = [
    "libcli11-dev",
    "libdlpack-dev",
    "libprotozero-dev",
    "liblld-19-dev",
    "llvm-19-dev",
    "nlohmann-json3-dev",
]

# Debian's copyright files only name the common licences, whose texts lie here.
COMMON_LICENCES = Path("/usr/share/common-licenses")


def package_of(bundled: str) -> str:
    """auditwheel has put a hash into the library's name."""
    name = re.sub(r"-[0-9a-f]{8}\.so", ".so", Path(bundled).name)
    return subprocess.check_output(
        ["dpkg-query", "--search", f"*/lib/{platform.machine()}-linux-gnu/{name}"], text=True
    ).split(":")[0]


def notices_of(packages: Iterable[str]) -> dict[str, bytes]:
    """Each package's copyright file, and the text of each common licence that one of them names."""
    notices = {}
    for package in packages:
        notices[package] = text = Path("/usr/share/doc", package, "copyright").read_bytes()
        for name in re.findall(r"(?:common-licenses/|License: )([\w.-]*\w)", text.decode()):
            if (licence := COMMON_LICENCES / name).is_file():
                notices[name] = licence.read_bytes()
    return notices


def main(source: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    destination = folder / source.name
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as new:
        (record,) = (name for name in old.namelist() if name.endswith(".dist-info/RECORD"))
        bundled = [name for name in old.namelist() if re.match(r"sureshot\.libs/.", name)]
        for entry in old.infolist():
            if entry.filename != record:
                new.writestr(entry, old.read(entry))
        lines = old.read(record).decode().splitlines()
        for stem, text in sorted(notices_of({*BUILT_IN, *map(package_of, bundled)}).items()):
            name = f"{Path(record).parent}/licenses/bundled/{stem}.txt"
            digest = base64.urlsafe_b64encode(hashlib.sha256(text).digest()).rstrip(b"=").decode()
            new.writestr(name, text)
            lines.append(f"{name},sha256={digest},{len(text)}")
        new.writestr(record, "\n".join(lines) + "\n")
    print(f"wrote {destination}: {destination.stat().st_size / 1e6:.1f} MB", file=sys.stderr)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
