"""Unpack the fixtures of released formats."""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def release_directory(tmp_path):
    """A writable copy of everything that release 0.1.0 stored."""
    directory = tmp_path / "release"
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory
