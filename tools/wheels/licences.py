"""The licences of the other projects whose code a wheel holds."""

import base64
import hashlib
import re
import zipfile
from pathlib import Path

# Debian's copyright files only name the common licences, whose texts lie here.
_COMMON_LICENCES = Path("/usr/share/common-licenses")


def _notices_in(root: Path) -> dict[str, bytes]:
    """Each package's copyright file, and the text of each common licence that one of them names."""
    notices = {}
    for file in root.glob("usr/share/doc/*/copyright"):
        notices[file.parent.name] = text = file.read_bytes()
        for name in re.findall(r"(?:common-licenses/|License: )([\w.-]*\w)", text.decode()):
            if (licence := _COMMON_LICENCES / name).is_file():
                notices[name] = licence.read_bytes()
    return notices


def copy_with_licences(source: Path, destination: Path, root: Path) -> None:
    """Adds those of all the packages that are unpacked in the root."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as new:
        (record,) = (name for name in old.namelist() if name.endswith(".dist-info/RECORD"))
        for entry in old.infolist():
            if entry.filename != record:
                new.writestr(entry, old.read(entry))
        lines = old.read(record).decode().splitlines()
        for stem, text in sorted(_notices_in(root).items()):
            name = f"{Path(record).parent}/licenses/bundled/{stem}.txt"
            digest = base64.urlsafe_b64encode(hashlib.sha256(text).digest()).rstrip(b"=").decode()
            new.writestr(name, text)
            lines.append(f"{name},sha256={digest},{len(text)}")
        new.writestr(record, "\n".join(lines) + "\n")
