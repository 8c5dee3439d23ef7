"""`/api/v1`, `/metrics` and the HTTP caching headers, over real connections."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urljoin, urlsplit

import polars as pl
import pytest
import requests
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from hazecut_core.analysis.forecast.model import replay_forecasts
from hazecut_core.config.loading import load_settings
from hazecut_core.errors import UnavailableError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.storage.queries import problems
from hazecut_core.storage.queries.forecasts import read_history, write_forecast
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.tables import READING
from hazecut_view.api.server import PageServer
from tests.view import sample_site

SITE_PATH = f"api/v1/sites/{quote(sample_site.SITE, safe='')}"


def get_json(url, **parameters):
    response = requests.get(url, parameters, timeout=60)
    assert response.status_code == 200, response.text
    return response.json()


def collect_pages(url):
    items = []
    while url:
        page = get_json(url)
        items += page["items"]
        url = page["next"] and urljoin(url, page["next"])
    return items


@contextmanager
def serve_with_settings(hub, site_fields=None, **hub_fields):
    settings = replace(
        hub.settings,
        hub=replace(hub.settings.hub, **hub_fields),
        sites=(replace(hub.site, **site_fields or {}),),
    )
    with PageServer(settings, hub.store, lambda: hub.now) as server:
        yield server.url


def test_history_matches_the_analysis_at_any_page_size(hub, stored_site):
    analysis, url = stored_site.analysis, hub.url + SITE_PATH
    run = load_run(hub.store, sample_site.SITE)
    lists = {}
    for path, limit in {
        "hours": 100,
        "boundaries": 7,
        "episodes": 7,
        "events": 2,
        "sensors/n02/hours": 300,
    }.items():
        lists[path] = collect_pages(f"{url}/{path}?limit={limit}")
        assert len(lists[path]) > limit, path
        assert lists[path] == get_json(f"{url}/{path}", limit=10_000)["items"], path
    assert [row["time"] for row in lists["hours"]] == list(map(format_iso, analysis.frames.time))
    assert [row["kind"] for row in lists["boundaries"]] == [b.kind for b in analysis.boundaries]
    assert [row["type"] for row in lists["episodes"]] == [*run.typing.episodes["type"], None]
    phases = run.explanation.episodes["phase"].to_list()
    assert [row["phase"] for row in lists["episodes"]][: len(phases)] == phases != []
    assert [row["event"] for row in lists["events"]] == sorted(run.explanation.events["event"])
    last_hour = lists["sensors/n02/hours"][-1]
    assert (last_hour["pm25"], last_hour["calibrated"], bool(last_hour["flag"])) == (0, False, True)
    assert sample_site.TYPE_NAME in [row["name"] for row in get_json(f"{url}/types")["items"]]


def test_frames_page_across_a_gap_and_convert_to_geojson(hub, stored_site):
    url, (gap_start, gap_end) = f"{hub.url}{SITE_PATH}/frames", sample_site.GAP
    frames = collect_pages(f"{url}?limit=1&start={gap_start - HOUR}&end={format_iso(gap_end + 1)}")
    assert [frame["time"] for frame in frames] == [
        format_iso(gap_start - HOUR),
        format_iso(gap_end),
    ]
    assert get_json(f"{url}/{format_iso(gap_end + 60)}") == frames[1]
    assert requests.get(f"{url}/{gap_start}", timeout=60).status_code == 404

    features, area = get_json(f"{url}/latest/geojson")["features"], hub.site.area
    values = [feature["properties"]["pm25"] for feature in features]
    assert values == pytest.approx(stored_site.analysis.frames.pm25[-1].ravel(), abs=0.01)
    [[south_west, south_east, north_east, _, last]] = features[1]["geometry"]["coordinates"]
    assert south_west == last
    assert south_west[0] < south_east[0] == north_east[0]
    center = [(low + high) / 2 for low, high in zip(south_west, north_east, strict=True)]
    assert center == pytest.approx([area.lon[1], area.lat[0]], abs=1e-5)


def test_readings_have_raw_and_calibrated_values(store, tmp_path):
    (tmp_path / "sensors.csv").write_text("sensor,lat,lon,name\na/b,23.971234,120.963456,Roof\n")
    (tmp_path / "hazecut.toml").write_text(
        '[hub]\npage = "127.0.0.1:0"\n[[site]]\nname = "puli"\ncentre = [23.97, 120.97]\n'
        'analysis.corrections."a/b" = { slope = 0.5, offset = 1 }\n'
    )
    now = sample_site.NOW
    times = [now - 400 * DAY, now - 20.25, now - 20, now - 10]
    rows = {"time": [int(t * 1000) for t in times], "node": "a/b", "pm25": [10, 20, None, 40]}
    rows = pl.DataFrame(rows | {"humidity": 50.0})
    store.write(READING, "puli", rows.with_columns(pl.col("time").cast(pl.Datetime("ms", "UTC"))))
    other = pl.DataFrame({"time": now - 15, "node": "other", "pm25": 9.0})
    store.write(READING, "puli", other.with_columns(to_datetime()))
    with PageServer(load_settings(tmp_path / "hazecut.toml"), store, lambda: now) as server:
        url = f"{server.url}api/v1/sites/puli"
        items = collect_pages(f"{url}/sensors/a%2Fb/readings?limit=1")
        assert [(row["pm25"], row["value"]) for row in items] == [
            (10, 6),
            (20, 11),
            (None, None),
            (40, 21),
        ]
        assert (items[-1]["calibrated"], items[-1]["humidity"]) == (True, 50)
        assert get_json(f"{url}/now")["sensors"][0]["pm25"] == items[-1]["value"]
        expected = {"sensor": "a/b", "name": "Roof", "role": None, "lat": 23.971, "lon": 120.963}
        assert get_json(f"{url}/sensors")["items"] == [get_json(f"{url}/sensors/a/b")] == [expected]
        for path in ("hours", "frames", "episodes", "events", "alerts", "sensors/a/b/hours"):
            assert get_json(f"{url}/{path}", start="0001-01-01", end="9999-12-31")["items"] == []


def test_alerts_that_share_a_second_are_not_split_or_repeated(hub):
    hub.settings.hub.data.mkdir(exist_ok=True)
    with closing(sqlite3.connect(hub.settings.hub.data / "alerts.sqlite")) as log, log:
        log.execute("CREATE TABLE alert (site, raised_at, topic, payload)")
        for number, time in enumerate([60, 120, 120, 120, 180]):
            payload = dict.fromkeys(("site", "kind", "title", "message"), "") | {"id": str(number)}
            payload |= dict.fromkeys(("time", "raised_at"), format_iso(time))
            row = sample_site.SITE, time, "alerts", json.dumps(payload)
            log.execute("INSERT INTO alert VALUES (?, ?, ?, ?)", row)
    for limit in (1, 2, 5):
        items = collect_pages(f"{hub.url}{SITE_PATH}/alerts?limit={limit}")
        assert [item["id"] for item in items] == list("01234")


def store_forecast(hub):
    end, name = sample_site.END, sample_site.SITE
    rows = replay_forecasts(read_history(hub.store, name, end - 2 * DAY, end), 36).tail(24)
    write_forecast(hub.store, name, end, 36, rows)


def test_forecast_is_served_until_it_is_stale(hub):
    store_forecast(hub)
    hours = get_json(f"{hub.url}{SITE_PATH}/forecast")["hours"]
    assert (len(hours), hours[0]["time"]) == (24, format_iso(sample_site.END))
    hub.now += 4 * HOUR
    assert get_json(f"{hub.url}{SITE_PATH}/forecast")["hours"] == []


def list_positions(value):
    if isinstance(value, dict):
        own = [(value["lat"], value["lon"])] if isinstance(value.get("lat"), float) else []
        return own + list_positions(list(value.values()))
    is_list = isinstance(value, list)
    return [position for item in value for position in list_positions(item)] if is_list else []


@pytest.mark.parametrize(
    "path", [f"{SITE_PATH}/now", f"{SITE_PATH}/sensors", "api/site", "api/types"]
)
def test_positions_are_rounded_unless_the_site_says_otherwise(hub, path):
    sample_site.write_readings(hub.store, sample_site.SITE, {"n03": 20}, hub.now - 15)
    exact = {(location.lat, location.lon) for location in sample_site.LOCATIONS}
    rounded = {(round(lat, 3), round(lon, 3)) for lat, lon in exact}
    assert not exact & rounded
    positions = set(list_positions(get_json(hub.url + path)))
    assert positions
    assert positions <= rounded
    with serve_with_settings(hub, {"position_decimals": 8}) as url:
        assert not set(list_positions(get_json(url + path))) & rounded


def test_etag_changes_only_with_the_content(hub):
    url = f"{hub.url}{SITE_PATH}/sensors/n03/readings"
    headers = {"If-None-Match": requests.get(url, timeout=60).headers["ETag"]}
    unchanged = requests.get(url, headers=headers, timeout=60)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    sample_site.write_readings(hub.store, sample_site.SITE, {"n03": 20}, hub.now)
    assert requests.get(url, headers=headers, timeout=60).json()["items"][0]["pm25"] == 20


def test_gzip_is_sent_only_when_accepted(hub):
    compressed = requests.get(hub.url, timeout=60)
    plain = requests.get(hub.url, headers={"Accept-Encoding": "identity"}, timeout=60)
    assert compressed.headers["Content-Encoding"] == "gzip"
    assert "Content-Encoding" not in plain.headers
    assert compressed.content == plain.content


def test_cors_opens_only_the_api_to_the_listed_origins(hub):
    def get_allowed_origin(url, origin, method="GET", **headers):
        response = requests.request(method, url, headers={"Origin": origin} | headers, timeout=60)
        return response.headers.get("Access-Control-Allow-Origin")

    town, path = "https://town.example", f"{SITE_PATH}/now"
    assert get_allowed_origin(hub.url + path, town) is None
    with serve_with_settings(hub, cors_origins=(f"{town}/",)) as url:
        assert get_allowed_origin(url + path, town) == town
        assert get_allowed_origin(url + path, "https://other.example") is None
        assert get_allowed_origin(url + "api/nodes", town) is None
        preflight = {"Access-Control-Request-Method": "GET"}
        assert get_allowed_origin(url + path, town, "OPTIONS", **preflight) == town


def test_errors_name_their_cause(hub):
    for path, status, cause in [
        ("api/v1/sites/elsewhere", 404, "no site"),
        (f"{SITE_PATH}/sensors/nobody/hours", 404, "no sensor"),
        (f"{SITE_PATH}/hours?start=soon", 422, "start: "),
        (f"{SITE_PATH}/frames?limit=169", 422, "limit: "),
    ]:
        response = requests.get(hub.url + path, timeout=60)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), path


def test_endless_header_is_refused(hub):
    with socket.create_connection(("127.0.0.1", urlsplit(hub.url).port), timeout=20) as client:
        client.sendall(b"GET / HTTP/1.1\r\nCookie: ".ljust(64 * 1024 + 1, b"a"))
        assert client.recv(12) == b"HTTP/1.1 400"


def test_metrics_omit_values_without_fresh_readings(hub):
    def read_samples():
        text = requests.get(hub.url + "metrics", timeout=60).text
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    site, sensor = sample_site.SITE, sample_site.SENSORS["n01"]
    sample_site.write_readings(hub.store, site, {sensor: 40}, hub.now - 15)
    sample_site.write_heartbeat(hub.store, site, hub.now, stored=12)
    samples = read_samples()
    assert samples["hazecut_mean_pm25", site] == samples["hazecut_sensor_pm25", sensor, site] == 40
    assert samples["hazecut_category", "unhealthy", site] == 1
    assert samples["hazecut_readings_stored_total", site] == 12
    assert samples["hazecut_problems", site] == 0
    hub.now += HOUR
    samples = read_samples()
    assert ("hazecut_mean_pm25", site) not in samples
    assert samples["hazecut_category", "unknown", site] == samples["hazecut_problems", site] == 1


def test_healthz_fails_at_once_on_a_full_disk(hub, monkeypatch):
    def raise_disk_full(*arguments):
        raise UnavailableError("database or disk is full")

    assert requests.get(hub.url + "healthz", timeout=60).text == "ok\n"
    for target, name, value, expected in [
        (hub.store, "write", raise_disk_full, "accepts no writes: database or disk is full"),
        (problems.shutil, "disk_usage", lambda path: SimpleNamespace(free=0), "directory is full"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(target, name, value)
            response = requests.get(hub.url + "healthz", timeout=60)
        assert (response.status_code, expected in response.text) == (503, True)


def test_responses_conform_to_the_openapi_document(hub, tmp_path):
    sample_site.write_readings(hub.store, sample_site.SITE, {"n03": 20}, hub.now - 15)
    store_forecast(hub)
    parameters = {"path.site": SITE_PATH.rpartition("/")[2], "path.sensor": "n03"}
    lines = [f"{json.dumps(name)} = {json.dumps(value)}" for name, value in parameters.items()]
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    with serve_with_settings(hub, {"index": "tw"}) as url:
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{url}api/v1/openapi.json", "--checks=all", "--seed=1", "--no-color"]
        command += ["--phases=coverage,fuzzing", "--generation-database=none"]
        command += [f"--max-examples={os.environ.get('HAZECUT_API_EXAMPLES', '5')}"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Missing test data" not in result.stdout, result.stdout
