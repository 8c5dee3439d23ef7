"""Fixtures for the tests of hub operations."""

import pytest

from tests.support.hub_cli import HubCli


@pytest.fixture
def cli(tmp_path):
    """The command line of a stopped hub whose `address` is loopback."""
    return HubCli(tmp_path / "hub").init_hub()


@pytest.fixture
def zero_reload_timeout(monkeypatch):
    """Do not wait for a stopped Mosquitto to confirm a reload."""
    monkeypatch.setattr("hazecut_broker.mosquitto.config._RELOAD_SECONDS", 0)
