"""Current conditions from both stores, and `hazecut now`."""

import json
import time

import polars as pl
import pytest
from msgspec.structs import replace

from hazecut.cli.conditions_text import format_conditions
from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, format_iso, truncate_to_hour
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.current_conditions import (
    CurrentConditionsReader,
    read_current_conditions,
)
from hazecut_core.storage.queries.open_alerts import OpenAlertWriter, read_open_alerts
from hazecut_core.storage.tables import READING, SENSOR_HOUR, TOWN_HOUR
from tests.core.analysis.test_conditions import (
    CLEAN_TOWN,
    LOCATIONS,
    NOW,
    SITE,
    build_rows,
    compute_scene,
)

ALERT = OpenAlert("puli-unhealthy-1", "unhealthy", NOW - HOUR, 'the "air" is unhealthy', ("n00",))


@pytest.mark.parametrize("sensor_count", [4, 30])
def test_store_gives_what_the_function_does_for_hourly_sensors(store, sensor_count):
    locations = LOCATIONS[:sensor_count]
    hourly = build_rows(
        {location.sensor: [20, 20, 30] for location in locations[1:]}, HOUR, NOW - 7000
    )
    rows = pl.concat([hourly, build_rows({"n00": [31] * 5})])
    store.write(READING, SITE.name, rows)
    result = read_current_conditions(store, SITE, locations, NOW)
    assert result == compute_scene(rows, locations=locations)
    assert (len(result.sensors), result.trend) == (sensor_count, "rising")


@pytest.mark.parametrize("sensor_count", [4, 30])
def test_polling_reader_sees_new_readings_that_are_dated_long_ago(store, sensor_count):
    locations, reader = LOCATIONS[:sensor_count], CurrentConditionsReader(store, SITE)
    store.write(READING, SITE.name, build_rows({"n00": [20] * 3}, HOUR, NOW - 7000))
    assert reader.read(locations, NOW).max_pm25 == 20
    store.write(READING, SITE.name, build_rows({"n00": [30]}, end=NOW - 3400))
    store.write(READING, SITE.name, build_rows({"n01": [31]}, end=NOW - 600))
    store.write(READING, SITE.name, build_rows({"n02": [32]}, end=NOW + 1))
    result = reader.read(locations, NOW + 2)
    assert [sensor.pm25 for sensor in result.sensors] == [30, 31, 32]
    assert result == read_current_conditions(store, SITE, locations, NOW + 2)


def test_stored_flags_and_open_alerts_apply(store):
    assert read_current_conditions(store, SITE, LOCATIONS, NOW).category == "unknown"
    store.write(READING, SITE.name, build_rows(CLEAN_TOWN | {"n00": [90] * 5}))
    hour = {
        "time": truncate_to_hour(NOW) - HOUR,
        "sensor": "n00",
        "pm25": 80.0,
        "flag": "disagrees",
    }
    store.write(SENSOR_HOUR, SITE.name, pl.DataFrame([hour]).with_columns(to_datetime()))
    writer = OpenAlertWriter(store)
    writer.write(SITE.name, [ALERT], NOW)
    result = read_current_conditions(store, SITE, LOCATIONS, NOW)
    assert (result.max_pm25, result.category, result.alerts) == (12, "raised", (ALERT,))
    assert read_open_alerts(store, SITE.name, NOW + DAY) == []
    writer.write(SITE.name, [], NOW + 1)
    assert read_current_conditions(store, SITE, LOCATIONS, NOW + 1).category == "low"


@pytest.mark.parametrize("uses_influx", [False, True])
def test_command_reads_a_stopped_hub(hazecut, tmp_path, request, uses_influx):
    settings = '[[site]]\nname = "puli"\ncentre = [23.97, 120.97]\n'
    if uses_influx:
        settings += f'[hub]\nstore = "{request.getfixturevalue("influx").make_database_url()}"\n'
    (tmp_path / "hazecut.toml").write_text(settings)
    (tmp_path / "sensors.csv").write_text("sensor,lat,lon\nroof,23.971,120.963\n")
    assert "No data" in hazecut("now").stdout
    reading_time = int(time.time())
    with open_store(load_settings(tmp_path / "hazecut.toml")) as store:
        store.write(READING, "puli", build_rows({"roof": [180]}, end=reading_time))
    document = json.loads(hazecut("now", "--json", "--site", "puli").stdout)
    expected = {"site": "puli", "mean_pm25": 180, "max_pm25": 180, "category": "very_unhealthy"}
    assert document.items() >= (expected | {"trend": None, "calibrated": False}).items()
    sensor = {"sensor": "roof", "lat": 23.971, "lon": 120.963, "pm25": 180, "flag": None}
    assert document["sensors"][0].items() >= (sensor | {"time": format_iso(reading_time)}).items()
    assert "Very unhealthy\nPM2.5 is 180 µg/m³" in hazecut("now").stdout
    assert "no site is named 'x'" in hazecut("now", "--site", "x", check=False).stderr


def test_index_comes_from_stored_hours_and_fresh_smoke_leads_the_headline(store):
    site, last_hour = replace(SITE, index="uk"), truncate_to_hour(NOW) - HOUR
    hours = pl.DataFrame({"time": range(last_hour - DAY, last_hour + 1, HOUR), "mean_pm25": 12.0})
    store.write(TOWN_HOUR, SITE.name, hours.with_columns(to_datetime()))
    store.write(READING, SITE.name, build_rows({sensor: [90] * 5 for sensor in CLEAN_TOWN}))
    conditions = read_current_conditions(store, site, LOCATIONS, NOW)
    document = conditions.to_document()
    assert document["aqi"].items() >= {"index": "uk", "value": 2, "category": "Low"}.items()
    assert document["headline"]["label"] == "Very unhealthy"
    assert "UK DAQI, PM2.5 sub-index: 2 (Low)." in format_conditions(conditions)
    assert "aqi" not in read_current_conditions(store, SITE, LOCATIONS, NOW).to_document()


def test_reference_is_never_overruled_and_weather_station_is_not_on_the_map(store):
    roles = {"n14": "reference", "n00": "weather"}
    locations = [Location(p.sensor, p.lat, p.lon, role=roles.get(p.sensor, "")) for p in LOCATIONS]
    store.write(READING, SITE.name, build_rows(CLEAN_TOWN | {"n14": [200] * 20}))
    sensors = {s.sensor: s for s in read_current_conditions(store, SITE, locations, NOW).sensors}
    assert (sensors["n14"].flag, sensors["n14"].calibrated, "n00" in sensors) == (None, True, False)
    assert read_current_conditions(store, SITE, LOCATIONS, NOW).sensors[14].flag == "local"
