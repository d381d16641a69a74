"""Each way to install runs ResNet-18, outside the checkout. `./dev adopt` builds what these need."""

import os
import sys
from pathlib import Path

import pytest
import resnet
from outside import environment_with, wheel_for


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    resnet.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The folder of commands of a virtual environment with this Python's wheel."""
    wheel = wheel_for(f"3.{sys.version_info.minor}", "x86_64")
    return environment_with(f"{wheel}[cuda,verify]", sys.executable, tmp_path_factory.mktemp("venv"))
