"""`./dev promises` builds each release in build/releases, and these tests set today's build beside it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from helpers.places import BUILD, ROOT

RELEASES = sorted((BUILD / "releases").glob("*/"))


@dataclass(frozen=True)
class Version:
    root: Path
    build: Path

    def run(self, *command, **environment):
        environment |= {"PYTHONPATH": str(self.build / "python")}
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def command(self, line):
        return self.run(self.build / "bin/sureshot", *line.split())

    def python(self, *arguments):
        return self.run(sys.executable, *arguments)

    def script(self, line):
        name, *arguments = line.split()
        return self.python(self.root / name, *arguments)


@pytest.fixture
def today(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Version(ROOT, BUILD)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, today):
    return Version(request.param, request.param / "build")
