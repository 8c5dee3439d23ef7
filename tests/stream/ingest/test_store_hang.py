"""While every store call hangs, the loop serves the broker, takes messages and raises alerts."""

import threading

import pytest

from hazecut_core.model.time import HOUR
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING, SENSOR_HOUR
from hazecut_stream.health import heartbeat
from hazecut_stream.ingest import writer
from tests.support.hub import (
    ManualClock,
    assert_derived_from,
    read_stored_readings,
    run_processor,
    wait_until_settled,
)
from tests.support.servers import wait_until

NOW = 1_767_614_400 + 1800


class HangingStore(SqliteStore):
    """Blocks every call while `is_responsive` is clear, and records the calling threads."""

    def __init__(self, path):
        super().__init__(path)
        self.is_responsive = threading.Event()
        self.is_responsive.set()
        self.caller_names, self.blocked_names = set(), set()

    def _acquire_connection(self, table):
        name = threading.current_thread().name.removesuffix("_0")
        self.caller_names.add(name)
        if not self.is_responsive.is_set():
            self.blocked_names.add(name)
            self.is_responsive.wait()
        return super()._acquire_connection(table)


@pytest.fixture
def hanging_store(tmp_path, monkeypatch):
    monkeypatch.setattr(heartbeat, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(writer, "_STALL_SECONDS", 0.5)
    with HangingStore(tmp_path / "hanging.sqlite") as store:
        yield store


def publish_minutes(device, town, minutes, pm25):
    for index, location in enumerate(town.locations):
        rows = [{"time": NOW + 60 * minute, "pm25": pm25 + minute + index} for minute in minutes]
        device.publish_payload(location.sensor, rows)


def test_alert_is_published_while_every_store_call_hangs(settings, town, device, hanging_store):
    store, clock = hanging_store, ManualClock(NOW)
    device.client.subscribe("hazecut/town/alerts", 1)
    with run_processor(settings, store, clock):
        publish_minutes(device, town, range(-10, 1), 20)
        device.request_confirmation("n00")
        wait_until_settled(settings, 0)
        store.is_responsive.clear()
        try:
            device.publish_payload("n00", {"time": NOW + 60, "pm25": 20})
            wait_until(lambda: {"writer", "health"} <= store.blocked_names)
            clock.time += 600
            publish_minutes(device, town, range(2, 10), 200)
            (alert,) = wait_until(lambda: device.get_payloads("alerts"), timeout=20)
        finally:
            store.is_responsive.set()
        assert alert["kind"] == "early"
        wait_until(lambda: len(store.read(READING, "town")) == 12 * (11 + 8) + 1)


def test_ingest_loop_makes_no_store_call(settings, town, device, hanging_store):
    store, clock = hanging_store, ManualClock(NOW)
    with run_processor(settings, store, clock):
        store.caller_names.clear()
        publish_minutes(device, town, range(-10, 1), 20)
        device.request_confirmation("n00")
        clock.time += 2 * HOUR
        wait_until_settled(settings, NOW + HOUR)
        clock.time -= 2 * HOUR
        wait_until(lambda: store.read(SENSOR_HOUR, "town").is_empty())
        publish_minutes(device, town, [-60], 80)
        device.request_confirmation("n00")
        wait_until(lambda: len(store.read(SENSOR_HOUR, "town")) == 12)
        caller_names = store.caller_names - {threading.current_thread().name, "episode types"}
    assert {"writer", "closing", "replay", "health"} <= caller_names
    assert caller_names <= {"writer", "closing", "replay", "health", "outputs", "forecast"}


def test_write_during_closing_is_not_lost_from_the_hour(settings, town, device, hanging_store):
    store, clock = hanging_store, ManualClock(NOW)
    with run_processor(settings, store, clock):
        publish_minutes(device, town, range(-10, 1), 20)
        for location in town.locations:
            device.request_confirmation(location.sensor)
        wait_until_settled(settings, 0)
        store.is_responsive.clear()
        try:
            clock.time += HOUR
            wait_until(lambda: "closing" in store.blocked_names)
            publish_minutes(device, town, range(1, 10), 40)
        finally:
            store.is_responsive.set()
        wait_until(lambda: len(store.read(READING, "town")) == 12 * 20)
        wait_until_settled(settings, NOW)
    assert_derived_from(read_stored_readings(store), settings, store)
