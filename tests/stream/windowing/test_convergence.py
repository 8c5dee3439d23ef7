"""In any order of arrival, stored results converge to those of one pass over the readings."""

import random
import sys
import time
from contextlib import nullcontext

import polars as pl
import pytest

from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.series import read_frames
from hazecut_core.storage.tables import FRAME
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import add_readings
from tests.support.hub import (
    Device,
    ManualClock,
    assert_derived_from,
    assert_same_as_analyze,
    read_stored_readings,
    run_processor,
    wait_until_settled,
    write_locations,
    write_settings,
)
from tests.support.servers import Mosquitto, Process, wait_until


@pytest.fixture(scope="module")
def readings(town):
    return town.generate_readings(1200).select("time", "sensor", "pm25")


@pytest.fixture
def start(readings):
    return int(readings["time"].min().timestamp())


def select_period(readings, start, end):
    return readings.filter(to_epoch_seconds().is_between(start, end, closed="left"))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_ten_streamed_days_match_analyze(
    tmp_path, mosquitto, influx, hazecut, town, readings, start, is_shuffled
):
    messages = readings.with_columns(to_epoch_seconds()).rows()
    if is_shuffled:
        messages += random.Random(1).sample(messages, 1000)
        random.Random(2).shuffle(messages)
    with Mosquitto(tmp_path / "deep", "max_queued_messages 100000") as broker:
        settings = write_settings(
            tmp_path, town.locations, broker=broker.url, store=influx.make_database_url()
        )
        command = [sys.executable, "-m", "hazecut", "stream", "--config", settings.path]
        with Process(command, tmp_path / "log"), Device(broker.port) as device:
            device.request_confirmation("first")
            for seconds, sensor, pm25 in messages:
                device.publish_payload(sensor, {"time": seconds, "pm25": pm25})
            for location in town.locations:
                device.request_confirmation(location.sensor)
            wait_until_settled(settings, start + 10 * DAY)

    with open_store(settings) as store:
        assert len(read_stored_readings(store)) == len(readings)
        assert_same_as_analyze(readings, settings, store, hazecut)


def test_live_hours_are_announced_once_across_a_restart(settings, store, device, readings, start):
    clock = ManualClock(start)
    for first, last in [(0, 20), (20, 36)]:
        with run_processor(settings, store, clock):
            for hour in range(start + first * HOUR, start + last * HOUR, HOUR):
                clock.time = hour + HOUR
                device.publish_readings(select_period(readings, hour, hour + HOUR))
                clock.time += 60
                wait_until_settled(settings, hour + HOUR)
    expected = assert_derived_from(
        select_period(readings, start, start + 36 * HOUR), settings, store
    )
    assert expected.boundaries
    wait_until(lambda: len(device.get_payloads("boundaries")) >= len(expected.boundaries))
    announced = {payload["id"]: payload["time"] for payload in device.get_payloads("boundaries")}
    assert list(announced.values()) == [
        format_iso(boundary.time) for boundary in expected.boundaries
    ]


def test_late_readings_replace_stale_boundaries(settings, store, device, readings, start):
    late = select_period(readings, start + 4 * DAY, start + 5 * DAY).with_columns(
        pm25=pl.col("pm25") * 3
    )
    early = readings.join(late, on=["time", "sensor"], how="anti")
    with run_processor(settings, store, ManualClock(start + 20 * DAY)):
        device.publish_readings(early)
        wait_until_settled(settings, 0)
        before = assert_derived_from(early, settings, store)
        device.publish_readings(late)
        wait_until_settled(settings, 0)
        assert_derived_from(pl.concat([early, late]), settings, store)
        # An import may overwrite stored readings, which a device may not.
        add_readings(store, HubState(settings.hub.data), "town", readings)
        wait_until_settled(settings, 0)
    assert assert_derived_from(readings, settings, store).boundaries != before.boundaries
    assert device.get_payloads("boundaries") == []


def test_a_node_joins_the_grid_once_it_has_a_position(
    settings, store, device, town, readings, start
):
    write_locations(settings.sites[0].sensors, town.locations[1:])
    with run_processor(settings, store, ManualClock(start + 20 * DAY)):
        device.publish_readings(readings)
        wait_until_settled(settings, 0)
        initial_sensor_count = assert_derived_from(readings, settings, store).frames.sensors.max()
        write_locations(settings.sites[0].sensors, town.locations)
        wait_until(lambda: read_frames(store, "town").sensors.max() > initial_sensor_count)
        wait_until_settled(settings, 0)
    assert_derived_from(readings, settings, store)


def test_moving_or_removing_a_sensor_revises_its_hours(tmp_path, town, readings, start):
    settings = write_settings(tmp_path, town.locations)
    site, rows = settings.sites[0], settings.sites[0].sensors.read_text().splitlines()[1:]
    moved = f"{town.locations[0].sensor},23.99,120.99,{format_iso(start + 6 * DAY + 1800)}"
    with open_store(settings) as store:
        add_readings(store, HubState(settings.hub.data), "town", readings)
        for listed in (rows, [*rows, moved], [*rows[2:], moved], rows):
            site.sensors.write_text("\n".join(["sensor,lat,lon,since", *listed]))
            update_derived_data(settings, store, site, ManualClock(start + 11 * DAY))
            assert_derived_from(readings, settings, store)


def test_a_hub_that_was_off_for_days_catches_up(settings, store, device, readings, start):
    with run_processor(settings, store, ManualClock(start)):
        device.request_confirmation("first")
    add_readings(store, HubState(settings.hub.data), "town", readings)
    with run_processor(settings, store, ManualClock(start + 11 * DAY)):
        wait_until_settled(settings, start + 10 * DAY)
    assert_derived_from(readings, settings, store)


def test_a_new_grid_replaces_the_old_one(tmp_path, store, town, readings):
    settings = write_settings(tmp_path, town.locations)
    add_readings(store, HubState(settings.hub.data), "town", readings)
    update_derived_data(settings, store, settings.sites[0])
    settings = write_settings(tmp_path, town.locations, site_lines="cells = 4")
    update_derived_data(settings, store, settings.sites[0])
    frames = assert_derived_from(readings, settings, store).frames
    assert len(store.read(FRAME, "town")) == frames.pm25.size == 240 * 16


@pytest.mark.parametrize("seed", range(3))
def test_imports_converge_in_any_order(tmp_path, town, readings, start, seed):
    settings = write_settings(tmp_path, town.locations)
    isolated = readings.head(1).with_columns(pl.col("time").dt.offset_by("-15y"))
    partition = (to_epoch_seconds() // (7 * HOUR)).hash(seed) % 4
    partitions = [
        isolated,
        *readings.with_columns(partition=partition).partition_by("partition", include_key=False),
    ]
    random.Random(seed).shuffle(partitions)
    with open_store(settings) as store:
        for rows in partitions:
            add_readings(store, HubState(settings.hub.data), "town", rows)
            update_derived_data(
                settings, store, settings.sites[0], ManualClock(start + (11 + 20 * seed) * DAY)
            )
        assert_derived_from(pl.concat([isolated, readings]), settings, store)


@pytest.mark.parametrize("is_running", [False, True])
def test_rebuild_derives_everything_again(settings, hazecut, readings, is_running):
    with open_store(settings) as store:
        add_readings(store, HubState(settings.hub.data), "town", readings)
        update_derived_data(settings, store, settings.sites[0])
        store.delete_rows(FRAME, "town")
        with run_processor(settings, store, time.time) if is_running else nullcontext():
            assert "town: 240 frames" in hazecut("rebuild").stdout
            assert_derived_from(readings, settings, store)
