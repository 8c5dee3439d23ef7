"""A real processor process between real Mosquitto and a webhook."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hazecut_core.atomic_files import write_private_file
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.series import read_boundaries
from tests.stream.alerts import scenarios as scenes
from tests.stream.alerts.scenarios import NOON
from tests.support.hub import Device, wait_until_settled, write_settings
from tests.support.servers import Process, wait_until
from tests.support.webhook import TOKEN, extract_ids

LOCATIONS, NODES = scenes.LOCATIONS[::3], scenes.NODES[::3]


class LiveHub:
    def __init__(self, directory, broker, webhook, device):
        recipient = f'[[recipient]]\nname = "residents"\nurl = "{webhook.url}"'
        self.settings = write_settings(
            directory, LOCATIONS, site_lines=recipient, broker=broker.url
        )
        self.device, self._clock = device, directory / "clock"
        self._random = np.random.default_rng(0)
        self.set_clock(NOON + 120)
        program = Path(__file__).with_name("clocked_processor.py")
        command = [sys.executable, program, self.settings.path, self._clock]
        self.process = Process(command, directory / "processor.log")

    def set_clock(self, now):
        self.now = now
        write_private_file(self._clock, str(now).encode())

    def send_readings(self, times, values):
        pm25 = np.repeat(values, len(NODES))
        rows = {
            "time": np.repeat(times, len(NODES)),
            "sensor": NODES * len(times),
            "pm25": (pm25 * self._random.normal(1, 0.03, len(pm25))).round(1),
        }
        self.device.publish_readings(pl.DataFrame(rows).with_columns(to_datetime()))

    def close_hours(self, *values):
        for value in values:
            hour = self.now // HOUR * HOUR
            self.send_readings([hour], [value])
            self.set_clock(hour + HOUR + 120)
            wait_until_settled(self.settings, hour + HOUR)

    def get_unique_payloads(self, channel):
        """Return one payload per id, asserting that all repeats of an id are equal."""
        first = {}
        for payload in self.device.get_payloads(channel):
            assert first.setdefault(payload["id"], payload) == payload
        return list(first.values())


@pytest.fixture
def hub(tmp_path, mosquitto, webhook):
    with Device(mosquitto.port) as device:
        device.client.subscribe("hazecut/town/alerts", 1)
        live = LiveHub(tmp_path, mosquitto, webhook, device)
        with live.process:
            device.request_confirmation(NODES[0])
            yield live


def get_air_alerts(hub):
    return [payload for payload in hub.get_unique_payloads("alerts") if "where" in payload]


def test_alert_ids_are_stable_across_webhook_failures_and_kills(hub, webhook):
    hub.send_readings(NOON - HOUR * np.arange(1, 49), [10] * 48)
    webhook.failing = True
    hub.close_hours(60)
    wait_until(lambda: len(webhook.attempts) >= 2)
    hub.process.kill()
    hub.process.start()
    hub.close_hours(60, 60, 150, 150)
    hub.process.kill()
    hub.process.start()
    hub.close_hours(10, 10)
    assert not webhook.received
    webhook.failing = False
    wait_until(lambda: len(webhook.received) >= 3 and len(get_air_alerts(hub)) >= 3)

    assert [payload["kind"] for payload in get_air_alerts(hub)] == ["unhealthy", "worse", "cleared"]
    assert extract_ids(webhook.received) == [payload["id"] for payload in get_air_alerts(hub)]
    assert set(extract_ids(webhook.attempts)) == set(extract_ids(webhook.received))
    with open_store(hub.settings) as store:
        stored = read_boundaries(store, "town", NOON)
    assert (stored[0].time, stored[0].kind, stored[-1].kind) == (NOON, "rise", "fall")
    wait_until(lambda: len(hub.get_unique_payloads("boundaries")) >= len(stored))
    assert [
        (payload["time"], payload["detected_at"])
        for payload in hub.get_unique_payloads("boundaries")
    ] == [(format_iso(boundary.time), format_iso(boundary.detected_at)) for boundary in stored]
    assert TOKEN not in hub.process.log.read_text()


def test_backlog_and_gap_raise_no_alert_but_a_sharp_rise_does(hub, webhook):
    month = NOON - 30 * DAY + HOUR * np.arange(30 * 24)
    hub.send_readings(month, ([150] * 8 + [10] * 16) * 30)
    wait_until_settled(hub.settings, NOON)
    hub.send_readings([NOON, NOON + 60], [10, 10])
    hub.set_clock(NOON + 600)
    hub.send_readings(NOON + 60 * np.arange(2, 10), [90] * 8)
    wait_until(lambda: webhook.received)
    hub.close_hours(90)
    hub.set_clock(hub.now + 12 * HOUR)
    wait_until_settled(hub.settings, NOON + 13 * HOUR)
    hub.close_hours(400)
    wait_until(lambda: len(webhook.received) >= 3 and len(get_air_alerts(hub)) >= 3)

    assert [payload["kind"] for payload in get_air_alerts(hub)] == ["early", "unhealthy", "worse"]
    assert get_air_alerts(hub)[1]["confirms"] == get_air_alerts(hub)[0]["id"]
    assert all(
        payload["time"] >= format_iso(NOON) for payload in hub.get_unique_payloads("boundaries")
    )
    with open_store(hub.settings) as store:
        assert len(read_boundaries(store, "town", end=NOON)) >= 55
