"""Fixtures for tests of a running processor."""

import pytest

from hazecut_core.simulation import Town
from hazecut_core.storage.queries.node_health import list_node_health
from tests.support.hub import Device, write_settings
from tests.support.servers import wait_until


@pytest.fixture(scope="session")
def town():
    return Town(seed=3, hours=240, sensors=12)


@pytest.fixture
def settings(tmp_path, mosquitto, town):
    return write_settings(tmp_path, town.locations, broker=mosquitto.url)


@pytest.fixture
def device(mosquitto):
    with Device(mosquitto.port) as connected:
        yield connected


@pytest.fixture
def wait_for_health(settings, store):
    """Wait until a node's health satisfies `condition`, and return it."""

    def wait_for_node(name, now, condition):
        def find_node():
            nodes = list_node_health(store, settings.sites[0], {}, now)
            return next((node for node in nodes if node.name == name and condition(node)), None)

        return wait_until(find_node, timeout=30)

    return wait_for_node
