"""Feeds, against a loopback server that answers like each service."""

import threading
import time
from contextlib import contextmanager

import polars as pl
import pytest
import requests

from hazecut_core.config.feed_state import list_attributions
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR, format_iso, truncate_to_hour
from hazecut_core.storage.queries.heartbeat import read_heartbeat
from hazecut_core.storage.queries.node_health import list_node_health
from hazecut_core.storage.queries.weather_forecasts import read_weather_forecasts
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import HELD, READING
from hazecut_stream.sources.feeds import open_meteo, openaq, sensor_community, source
from hazecut_stream.sources.feeds.client import FeedError, ServiceClient
from tests.support.feed_services import (
    API_KEY,
    FeedServices,
    build_community_record,
    build_monitor,
    compute_precipitation,
)
from tests.support.hub import ManualClock, run_processor, write_settings
from tests.support.hub_cli import HubCli, run_command
from tests.support.servers import find_free_port, wait_until

TODAY = 1_799_107_200
NOW = TODAY + 6 * HOUR + 1200
THIS_HOUR = truncate_to_hour(NOW)


@pytest.fixture
def services():
    with FeedServices(ManualClock(NOW)) as server:
        yield server


@pytest.fixture
def sqlite_store(tmp_path):
    with SqliteStore(tmp_path / "store.sqlite") as store:
        yield store


@pytest.fixture
def run_feed(tmp_path, services, mosquitto, monkeypatch):
    """Run a processor with one feed, which is polled several times a second."""
    for task_types in source._TASK_TYPES.values():
        for task_type in task_types:
            monkeypatch.setattr(task_type, "INTERVAL_SECONDS", 0.25)
            monkeypatch.setattr(task_type, "SPACING_SECONDS", 0)

    @contextmanager
    def run(store, kind, lines="", path=""):
        site_lines = f'[[site.feed]]\nkind = "{kind}"\nurl = "{services.url}{path}"\n{lines}'
        broker = f"mqtt://127.0.0.1:{mosquitto.port}"
        settings = write_settings(tmp_path / "hub", site_lines=site_lines, broker=broker)
        with run_processor(settings, store, services.clock):
            yield settings
        assert store.read(HELD, "town").is_empty()

    return run


def read_values(store, sensor, *fields, site="town"):
    rows = store.read(READING, site, fields=fields, tags={"node": sensor})
    return {row[0]: row[1:] for row in rows.select(to_epoch_seconds(), *fields).rows()}


def wait_for_polls(services, count=4):
    expected_count = len(services.requests) + count
    wait_until(lambda: len(services.requests) >= expected_count)


def test_community_readings_are_joined_located_and_stored_once(run_feed, services, store):
    weather = {"temperature": "6.31", "pressure": "98712.44", "humidity": "83.20"}
    services.records = [
        build_community_record(NOW - 200, 10, {"P1": "21.40", "P2": "12.75"}),
        build_community_record(NOW - 198, 11, weather, "BME280"),
        build_community_record(NOW - 50, 10, {"P1": "nan", "P2": "13"}),
        build_community_record(NOW - 50, 20, {"P2": "90"}, indoor=1),
        build_community_record(NOW - 50, 30, {"P2": "unavailable", "P1": None}),
        build_community_record(NOW - 50, 40, {"P2": "700"}, "PPD42NS"),
        build_community_record(NOW - 50, 50, {"P2": "5"}, lat=""),
        build_community_record(NOW - 50, 60, {"P2": "5"}),
        None,
    ]
    lines, name = 'exclude = ["sensor.community-60"]', "sensor.community-10"
    with run_feed(store, "sensor.community", lines) as settings:
        wait_until(lambda: read_values(store, name, "pm25"))
        services.records.append(build_community_record(NOW - 5, 10, {"P2": "14"}, lat=23.98))
        wait_until(lambda: len(read_values(store, name, "pm25")) == 3)
        wait_for_polls(services, 2)
    assert read_values(store, name, "pm25", "pm10", "humidity", "pressure") == {
        NOW - 200: (12.75, 21.4, 83.2, 987.1244),
        NOW - 50: (13, None, 83.2, 987.1244),
        NOW - 5: (14, None, 83.2, 987.1244),
    }
    assert read_heartbeat(store, "town").stored == len(store.read(READING, "town")) == 3
    locations = load_site_locations(settings.sites[0])
    assert {(item.sensor, item.lat, item.since) for item in locations} == {
        (name, 23.97, None),
        (name, 23.98, NOW),
    }
    path, _, headers = services.requests[0]
    assert path == "/airrohr/v1/filter/area=23.97,120.97,5.7"
    assert headers["User-Agent"].startswith("hazecut/")


def test_community_outage_is_filled_from_the_archive(run_feed, services, sqlite_store):
    store, name, last_time = sqlite_store, "sensor.community-10", TODAY - 2 * HOUR
    rows = pl.DataFrame({"time": [last_time], "node": [name], "pm25": [7.0]})
    store.write(READING, "town", rows.with_columns(to_datetime()))
    services.records = [
        build_community_record(NOW - 50, 10, {"P2": "13"}),
        build_community_record(NOW - 48, 11, {"humidity": "50"}, "DHT22"),
    ]
    date = format_iso(last_time)[:10]
    services.archive_files = {
        f"/{date}/{date}_sds011_sensor_10.csv": (
            f"sensor_id;timestamp;P1;P2\n10;{date}T21:00:00;1;1\n10;{date}T22:00:00;9;8\n"
            f"10;{date}T23:00:00;30;20\n10;broken\n"
        ).encode(),
        f"/{date}/{date}_dht22_sensor_11.csv": f"timestamp;humidity\n{date}T23:00:02;71".encode(),
    }
    with run_feed(store, "sensor.community"):
        wait_until(lambda: len(read_values(store, name, "pm25")) == 3)
        wait_for_polls(services)
    assert read_values(store, name, "pm25", "humidity") == {
        last_time: (7, None),
        TODAY - HOUR: (20, 71),
        NOW - 50: (13, 50),
    }
    assert sum(path.endswith(".csv") for path, _, _ in services.requests) == 2


def test_openaq_pages_history_and_fills_late_hours(run_feed, services, store):
    newest, name = THIS_HOUR - 5 * HOUR, "openaq-1"
    hours = {newest - index * HOUR: (index % 50 + 1.0, False) for index in range(1200)}
    expected = {hour: (value,) for hour, (value, _) in hours.items()}
    for index, invalid in enumerate([(None, False), (30.0, True), (-999, False)], 1):
        hours[newest - index * HOUR] = invalid
        del expected[newest - index * HOUR]
    services.hours = {1: hours, 4: {}}
    services.monitors = [
        build_monitor(1, newest, "=River,\nside"),
        build_monitor(2, NOW - 90 * DAY),
        build_monitor(3, newest, lat=24.1),
        build_monitor(4, newest),
    ]
    with run_feed(store, "openaq", f'api_key = "{API_KEY}"\nhistory_days = 60', "/v3") as settings:
        wait_until(lambda: read_values(store, name, "pm25") == expected)
        hours |= {newest: (99.0, False), newest - HOUR: (41.0, False)}
        wait_until(lambda: read_values(store, name, "pm25") == expected | {newest - HOUR: (41,)})
    site = settings.sites[0]
    assert [(item.sensor, item.role, item.name) for item in load_site_locations(site)] == [
        (name, "reference", "River, side")
    ]
    assert [query["page"] for query in services.list_queries("/v3/sensors/1/hours")[:2]] == [
        "1",
        "2",
    ]
    assert [(item.text, item.url) for item in list_attributions(settings, site)] == [
        ("Reference monitors via OpenAQ", "https://openaq.org/"),
        ("Agency (CC BY 4.0)", ""),
    ]
    states = [list_node_health(store, site, {}, now)[0].state for now in (NOW, NOW + 2 * DAY)]
    assert states == ["ok", "silent"]


def test_open_meteo_stores_history_and_forecast_separately(run_feed, services, store):
    name, start = open_meteo.SENSOR, TODAY - 10 * DAY
    with run_feed(store, "open-meteo", "history_days = 10", "/v1/forecast") as settings:
        expected_times = list(range(start, THIS_HOUR + 1, HOUR))
        wait_until(lambda: list(read_values(store, name, "wind_speed")) == expected_times)
        assert THIS_HOUR not in read_values(store, name, "precipitation")
        services.temperature, services.clock.time = 25.0, NOW + HOUR
        wait_until(lambda: THIS_HOUR in read_values(store, name, "precipitation"))
    values = read_values(store, name, "wind_speed", "temperature", "precipitation")
    assert values.pop(THIS_HOUR + HOUR) == (2, 25, None)
    assert values == {hour: (2, 20, compute_precipitation(hour + HOUR)) for hour in expected_times}
    issued = read_weather_forecasts(store, "town", THIS_HOUR, THIS_HOUR + 2 * HOUR)
    assert len(issued) >= 26
    assert set(issued["temperature"]) == {20}
    assert len(services.list_queries("/v1/archive")) == 1
    assert [item.role for item in load_site_locations(settings.sites[0])] == ["weather"]
    assert list_node_health(store, settings.sites[0], {}, NOW + HOUR)[0].state == "ok"


@pytest.mark.parametrize(
    ("reply", "expected_error", "expected_delay"),
    [
        ((200, {}, b"<html>"), "not JSON", 0),
        ((200, {}, b"[" * 100_000), "not JSON", 0),
        ((200, {}, {"error": True}), "unexpected reply", 0),
        ((200, {"Content-Length": "99"}, b"[]"), "request failed", 0),
        ((302, {"Location": "/elsewhere"}, b""), "HTTP 302", 0),
        ((503, {}, b""), "HTTP 503", 0),
        ((429, {}, b""), "HTTP 429", 60),
        ((429, {"x-ratelimit-reset": "17"}, b""), "HTTP 429", 17),
        ((401, {}, API_KEY.encode()), "check the feed's api_key", 900),
    ],
)
def test_failed_request_gives_cause_and_delay(
    tmp_path, services, reply, expected_error, expected_delay
):
    settings = write_settings(tmp_path, site_lines='[[site.feed]]\nkind = "openaq"')
    client, services.failures = ServiceClient(0, threading.Event()), [reply]
    with pytest.raises(FeedError, match=expected_error) as raised:
        client.fetch_json(settings.sites[0].feeds[0], services.url, list, {"apikey": API_KEY})
    assert raised.value.retry_after == expected_delay
    assert API_KEY not in str(raised.value)
    assert len(services.requests) == 1


def test_request_spacing_is_within_published_limits():
    assert HOUR / openaq.MonitorTask.SPACING_SECONDS < 2000
    assert 2 * sensor_community.LiveTask.INTERVAL_SECONDS < 300


@pytest.mark.parametrize(
    ("lines", "expected_error"),
    [
        ('kind = "purple"', "purple"),
        ('kind = "openaq"\nurl = "localhost"', "must be a URL"),
        ('kind = "openaq"\n[[site.feed]]\nkind = "openaq"', "two feeds"),
    ],
)
def test_invalid_feed_setting_is_refused(tmp_path, lines, expected_error):
    with pytest.raises(HazecutError, match=expected_error):
        write_settings(tmp_path, site_lines=f"[[site.feed]]\n{lines}")


def test_init_and_up_give_live_hub_that_reports_feed_errors(tmp_path, services, hazecut):
    page = f"127.0.0.1:{find_free_port()}"
    options = ["--page", page, "--broker-port", find_free_port(), "--tile-url", "none"]
    options += ["--site", "puli", "--centre", "23.97,120.97", "--feed", "sensor.community"]
    run_command("init", tmp_path, *options)
    cli, kind_line = HubCli(tmp_path), 'kind = "sensor.community"'
    text = cli.config.read_text().replace(kind_line, f'{kind_line}\nurl = "{services.url}"')
    cli.config.write_text(text)
    services.failures = [(200, {}, b"<html>")] * 100
    with cli.run_hub():
        wait_until(lambda: "reply is not JSON" in requests.get(f"http://{page}/healthz").text)
        assert "sensor.community feed of puli fails" in hazecut("doctor", check=False).stdout
        services.records = [
            build_community_record(time.time() - 30, 10 * index, {"P2": "40"}, lat=lat)
            for index, lat in enumerate([23.96, 23.97, 23.98])
        ]
        services.failures.clear()
        url = f"http://{page}/api/v1/sites/puli/now"
        wait_until(lambda: requests.get(url).json()["mean_pm25"] == 40, poll_interval=0.3)
        wait_until(lambda: requests.get(f"http://{page}/healthz").ok, poll_interval=0.3)
