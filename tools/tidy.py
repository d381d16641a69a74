"""Runs clang-tidy on a build's sources, in parallel, and skips those that it has passed before.

A pass is remembered outside the checkout, under a hash of all that decides it: the tool, its configuration,
the flags, the source, and the project's headers that it includes. The checkout's own path is left out, so a
fresh clone starts warm.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sureshot/tidy"

# The flags are GCC's, and clang need not know them all.
TIDY = [
    "clang-tidy-19",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Qunused-arguments",
]

INCLUDE = re.compile(rb'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """A source file and the command that compiles it."""

    source: Path
    command: str

    def files(self) -> list[Path]:
        """The source, and every header of ours that it may reach.

        Asking the preprocessor would take a minute for the project. Ignoring `#if` errs on the safe side.
        """
        folders = [Path(flag[2:]) for flag in shlex.split(self.command) if flag.startswith("-I")]
        found = [self.source]
        for file in found:  # which grows
            for name in INCLUDE.findall(file.read_bytes()):
                for folder in (file.parent, *folders):
                    header = (folder / name.decode()).resolve()
                    if header.is_relative_to(ROOT) and header.is_file() and header not in found:
                        found.append(header)
        return found

    def key(self, tool: bytes) -> str:
        parts = [tool, self.command.replace(str(ROOT), "").encode()]
        parts += [file.read_bytes() for file in self.files()]
        return hashlib.sha256(b"\0".join(parts)).hexdigest()


def read_units(build: Path) -> list[Unit]:
    """The sources that we wrote; generated ones lie in the build folder."""
    entries = json.loads((build / "compile_commands.json").read_text())
    units = {entry["file"]: Unit(Path(entry["file"]), entry["command"]) for entry in entries}
    return [
        unit
        for unit in units.values()
        if unit.source.suffix in (".c", ".cpp") and not unit.source.is_relative_to(build)
    ]


def describe_tool() -> bytes:
    # Only the first line: the others name the host's CPU.
    version = subprocess.check_output([TIDY[0], "--version"]).splitlines()[0]
    return version + shlex.join(TIDY).encode() + (ROOT / ".clang-tidy").read_bytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("only", type=Path, nargs="*", help="files or folders to check (default: all)")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    only = [path.resolve() for path in arguments.only] or [ROOT]

    tool = describe_tool()
    units = [unit for unit in read_units(build) if any(map(unit.source.is_relative_to, only))]
    pending = [unit for unit in units if not (PASSED / unit.key(tool)).exists()]
    print(f"{len(pending)} of {len(units)} sources to check", flush=True)
    PASSED.mkdir(parents=True, exist_ok=True)

    def check(unit: Unit) -> bool:
        key = unit.key(tool)
        result = subprocess.run(
            [*TIDY, "-p", build, unit.source], capture_output=True, text=True, check=False
        )
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
        elif unit.key(tool) == key:  # or it was edited meanwhile
            (PASSED / key).touch()
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check, pending)).count(False)
    if failures:
        print(f"clang-tidy found faults in {failures} of {len(units)} sources")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
