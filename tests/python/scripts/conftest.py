"""Fixtures of the scripts' tests."""

import pytest

from helpers.scripts import SAMPLING, script


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """A folder of 40 sampled records."""
    folder = tmp_path_factory.mktemp("dataset")
    result = script(*SAMPLING, "--save", folder, "--timings", "40")
    assert result.returncode == 0, result.stderr
    return folder
