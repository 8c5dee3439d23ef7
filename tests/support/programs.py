"""Skip or fail tests that need a program which is not installed."""

import os

import pytest

from tests.support.servers import find_program


def require_program(name):
    """Return the path of the program `name`. If it is missing, skip the test, or in CI fail it."""
    if not (path := find_program(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
