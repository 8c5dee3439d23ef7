"""A real processor process whose file size limit makes every write fail."""

import resource
import sqlite3
import time
from contextlib import closing

import pytest

from tests.stream.alerts.scenarios import NOON
from tests.stream.alerts.test_live import NODES, LiveHub
from tests.support.hub import Device
from tests.support.servers import wait_until
from tests.support.webhook import extract_ids

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")


@pytest.fixture
def hub(tmp_path, mosquitto, webhook):
    with Device(mosquitto.port) as device:
        device.client.subscribe("hazecut/town/alerts", 1)
        hub = LiveHub(tmp_path, mosquitto, webhook, device)
        with hub.settings.path.open("a") as file:
            file.write('\nkinds = ["dark", "early"]\n')
        with hub.process:
            device.request_confirmation(NODES[0])
            hub.send_readings(range(NOON - 600, NOON + 121, 60), [10] * 13)
            set_file_size_limit(hub, 0)
            yield hub


def set_file_size_limit(hub, byte_count):
    limits = (byte_count, resource.RLIM_INFINITY)
    resource.prlimit(hub.process.process.pid, resource.RLIMIT_FSIZE, limits)


def read_saved_alerts(hub):
    with closing(sqlite3.connect(hub.settings.hub.data / "alerts.sqlite")) as database:
        return database.execute("SELECT id FROM alert WHERE published").fetchall()


def assert_sent_once_and_saved_later(hub, webhook, kind):
    device = hub.device
    wait_until(lambda: webhook.received and device.get_payloads("alerts"), timeout=30)
    (alert,) = device.get_payloads("alerts")
    assert (alert["kind"], read_saved_alerts(hub)) == (kind, [])
    set_file_size_limit(hub, resource.RLIM_INFINITY)
    wait_until(lambda: read_saved_alerts(hub) == [(alert["id"],)])
    hub.process.kill()
    hub.process.start()
    device.request_confirmation(NODES[0])
    assert (
        extract_ids(webhook.attempts)
        == [each["id"] for each in device.get_payloads("alerts")]
        == [alert["id"]]
    )


def test_dark_is_sent_from_memory(hub, webhook):
    hub.device.publish_payload(NODES[0], {"time": NOON + 150, "pm25": 10})
    for minute in range(20, 55, 5):  # `dark` needs several checks of the nodes.
        hub.set_clock(NOON + 60 * minute)
        time.sleep(0.3)
    assert_sent_once_and_saved_later(hub, webhook, "dark")


def test_readings_that_cannot_be_stored_raise_an_early_warning(hub, webhook):
    hub.set_clock(NOON + 600)
    for index, node in enumerate(NODES):
        rows = [{"time": NOON + 60 * n, "pm25": 200 + n + index} for n in range(3, 10)]
        hub.device.publish_payload(node, rows)
    assert_sent_once_and_saved_later(hub, webhook, "early")
