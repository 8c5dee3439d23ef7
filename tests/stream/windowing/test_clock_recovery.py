"""A hub clock that runs ahead and is set back, through the real broker and both stores."""

import polars as pl
import pytest

from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from tests.support.hub import (
    Device,
    ManualClock,
    assert_derived_from,
    read_heartbeat_row,
    read_stored_readings,
    run_processor,
    wait_until_settled,
    write_settings,
)
from tests.support.servers import wait_until
from tests.support.webhook import Webhook

TOWN = Town(seed=1, hours=1, sensors=5)
START = TOWN.start


def send_readings(device, start, end, pm25):
    for index, location in enumerate(TOWN.locations):
        times = range(start, end, 600)
        device.publish_payload(
            location.sensor, [{"time": time, "pm25": pm25 + index} for time in times]
        )
        device.request_confirmation(location.sensor)


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@pytest.fixture
def settings(tmp_path, mosquitto, webhook):
    recipient = f'[[recipient]]\nname = "residents"\nurl = "{webhook.url}"'
    return write_settings(tmp_path, TOWN.locations, site_lines=recipient, broker=mosquitto.url)


@pytest.mark.parametrize(
    ("error_seconds", "is_restarted"), [(2 * DAY, False), (2 * HOUR, False), (2 * DAY, True)]
)
def test_alert_is_raised_after_clock_ran_ahead(
    settings, store, mosquitto, webhook, error_seconds, is_restarted
):
    true_time = START + HOUR + 1800
    clock = ManualClock(true_time)
    with Device(mosquitto.port) as device:

        def run_ahead():
            send_readings(device, START, true_time, 10)
            clock.time += error_seconds
            wait_until_settled(settings, START + HOUR + error_seconds)

        if is_restarted:
            with run_processor(settings, store, clock):
                run_ahead()
            clock.time = true_time
        with run_processor(settings, store, clock):
            if not is_restarted:
                run_ahead()
                clock.time = true_time
            wait_until(lambda: read_heartbeat_row(store).get("closed_until") == START + HOUR)
            for end in range(true_time + 600, START + 3 * HOUR + 1, 600):
                clock.time = end + 61
                send_readings(device, end - 600, end, 130)
            wait_until_settled(settings, START + 3 * HOUR)
            wait_until(lambda: any("is unhealthy" in alert["title"] for alert in webhook.received))
    assert_derived_from(read_stored_readings(store), settings, store)


def test_reading_stamped_while_clock_was_ahead_gets_its_true_time(settings, store, mosquitto):
    clock = ManualClock(START + 1800)
    with Device(mosquitto.port) as device, run_processor(settings, store, clock):
        send_readings(device, START, START + 600, 10)
        clock.time += 2 * DAY
        device.publish_payload("untimed", {"pm25": 77})
        device.request_confirmation("untimed")
        wait_until_settled(settings, START + 2 * DAY)
        clock.time -= 2 * DAY
        wait_until(
            lambda: (
                read_stored_readings(store).select(to_epoch_seconds().max()).item() < START + HOUR
            )
        )
    rows = read_stored_readings(store).filter(pl.col("sensor") == "untimed")
    ((time, pm25),) = rows.select(to_epoch_seconds(), "pm25").rows()
    assert (time, pm25) == (pytest.approx(START + 1800, abs=120), 77)


def test_clock_that_falls_behind_stored_readings_reopens_nothing(settings, store, mosquitto):
    clock = ManualClock(START + 120)
    with Device(mosquitto.port) as device, run_processor(settings, store, clock):
        clock.time += 3 * HOUR
        send_readings(device, START, START + 3 * HOUR, 10)
        wait_until_settled(settings, START + 3 * HOUR)
        clock.time -= 2 * HOUR
        wait_until(lambda: "clock is behind" in read_heartbeat_row(store).get("problem", ""))
    assert read_heartbeat_row(store)["closed_until"] == START + 3 * HOUR
