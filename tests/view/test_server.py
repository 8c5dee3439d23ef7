"""The HTTP server, over real connections."""

import json
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest
from msgspec.structs import replace

from hazecut_core.config.settings import Hub
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_view.api import guards
from hazecut_view.api.server import PageServer
from tests.view import sample_site


def send_request(hub, path, method="GET", **headers):
    connection = HTTPConnection(urlsplit(hub.url).netloc, timeout=60)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def write_heartbeats(hub, **fields):
    for site in hub.settings.sites:
        sample_site.write_heartbeat(hub.store, site.name, hub.now, **fields)


def test_healthz_fails_while_ingest_is_stalled(hub):
    assert send_request(hub, "/healthz") == (200, "ok\n")
    hub.now += 600
    sample_site.write_heartbeat(hub.store, sample_site.SITE, hub.now)
    assert send_request(hub, "/healthz") == (
        503,
        f"{sample_site.OTHER_SITE}: The stream processor has been stalled "
        "since 2026-02-05T00:10:00Z.\n",
    )
    write_heartbeats(hub, problem="the clock is behind")
    status, text = send_request(hub, "/healthz")
    assert status == 503
    assert "the clock is behind" in text
    write_heartbeats(hub)
    assert send_request(hub, "/healthz", "HEAD") == (200, "")


def test_healthz_fails_after_missed_nightly_run(hub):
    hub.now += DAY
    write_heartbeats(hub)
    assert send_request(hub, "/healthz")[0] == 200
    hub.now += DAY / 2
    write_heartbeats(hub)
    status, text = send_request(hub, "/healthz")
    assert status == 503
    assert "No nightly run has finished since 2026-02-05" in text


def test_future_heartbeat_does_not_mask_problem(hub):
    sample_site.write_heartbeat(hub.store, sample_site.SITE, hub.now + 2 * DAY)
    write_heartbeats(hub, problem="4 of 5 recipients are failing")
    status, text = send_request(hub, "/healthz")
    assert (status, text.count("4 of 5 recipients are failing")) == (503, 2)


def test_api_serves_current_conditions(hub):
    sample_site.write_readings(hub.store, sample_site.SITE, {"n03": 180}, hub.now - 15)
    status, text = send_request(hub, f"/api/v1/sites/{quote(sample_site.SITE)}/now")
    document = json.loads(text)
    assert (status, document["site"], document["time"]) == (
        200,
        sample_site.SITE,
        format_iso(hub.now),
    )
    assert (document["max_pm25"], document["category"]) == (180, "very_unhealthy")
    assert send_request(hub, "/api/v1/sites/elsewhere/now")[0] == 404


def test_writes_and_unknown_paths_are_rejected(hub):
    assert Hub().page.startswith("127.0.0.1:")
    for method in ["POST", "PUT", "DELETE"]:
        assert send_request(hub, "/api/status", method)[0] == 405
    for path in [
        "/hazecut.toml",
        "/docs",
        "/healthz/",
        "/api/daily?start=0",
        "/api/status?site=elsewhere",
        "/api/period?start=soon&end=1",
        "/api/period?start=0&end=" + "9" * 30,
        "/api/day-" + "9" * 30,
    ]:
        assert send_request(hub, path)[0] == 404, path
    assert send_request(hub, "/api/day-3") == (200, "null")
    assert json.loads(send_request(hub, "/api/period?start=9&end=0")[1])["episodes"] == []


def test_loopback_listener_rejects_foreign_host_header(hub):
    assert send_request(hub, "/api/site", Host="localhost:8080")[0] == 200
    assert send_request(hub, "/api/site", Host="localhost.example")[0] == 403


def test_busy_or_malformed_address_raises_error(hub):
    for address, cause in [(urlsplit(hub.url).netloc, "in use"), ("8080", "a host and port")]:
        settings = replace(hub.settings, hub=Hub(page=address))
        with pytest.raises(HazecutError, match=cause):
            PageServer(settings, hub.store, lambda: hub.now)


@pytest.mark.parametrize(
    ("path", "host", "media_type"),
    [
        ("/", "localhost", "text/html"),
        ("/api/status", "localhost", "application/json"),
        ("/missing", "localhost", "text/plain"),
        ("/", "localhost.example", "text/plain"),
    ],
)
def test_responses_disable_stale_caching_and_sniffing(hub, path, host, media_type):
    with closing(HTTPConnection(urlsplit(hub.url).netloc, timeout=60)) as connection:
        connection.request("GET", path, headers={"Host": host})
        headers = connection.getresponse().headers
    assert headers["Content-Type"] == f"{media_type}; charset=utf-8"
    assert headers["Cache-Control"] == ("no-cache" if "ETag" in headers else "no-store")
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_daily_document_is_clipped_to_history(hub):
    days = json.loads(send_request(hub, f"/api/daily?start=-{10**10}&end={10**10}")[1])["days"]
    expected_hours = (sample_site.END - sample_site.TOWN.start) // HOUR
    assert sum(day["expected_hours"] for day in days) == expected_hours
    assert sum(day["hours"] for day in days) == expected_hours - 3
    for query in ["start=9&end=0", f"start=0&end={10**10}&site={quote(sample_site.OTHER_SITE)}"]:
        assert json.loads(send_request(hub, f"/api/daily?{query}")[1])["days"] == []


@pytest.mark.parametrize("partial_request", [b"", b"GET / HTTP/1.1\r\nHost: loc"])
def test_idle_connection_is_closed(hub, monkeypatch, partial_request):
    monkeypatch.setattr(guards, "IDLE_TIMEOUT_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", urlsplit(hub.url).port), timeout=20) as client:
        client.sendall(partial_request)
        assert client.recv(1) == b""


def test_slow_query_outlasts_idle_timeout(hub, monkeypatch):
    monkeypatch.setattr(guards, "IDLE_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(hub.store, "get_last_time", lambda *arguments: time.sleep(1.2))
    status, text = send_request(hub, "/api/status")
    assert (status, json.loads(text)["end"]) == (200, None)


def test_report_modules_do_not_import_web_framework():
    script = (
        "import sys, hazecut.api, hazecut.cli, hazecut_view.stored_report;"
        "print('fastapi' in sys.modules, 'uvicorn' in sys.modules);"
        "import hazecut_view.api.server;"
        "print('fastapi' in sys.modules, 'uvicorn' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["False False", "True True"]
