"""Errors on opening a store."""

import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.storage.influx import InfluxStore
from hazecut_core.storage.sqlite import SqliteStore
from tests.support.servers import find_free_port


def test_newer_sqlite_schema_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "store.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(HazecutError, match=r"format 99.*upgrade hazecut"):
        SqliteStore(tmp_path / "store.sqlite")


def test_newer_influx_schema_is_refused(influx):
    url = influx.make_database_url()
    InfluxStore(url).close()
    influx.send_post("write", b"hazecut_schema version=99", db=url.rpartition("/")[2])
    with pytest.raises(HazecutError, match=r"format 99.*upgrade hazecut"):
        InfluxStore(url)


def test_connection_error_names_server_and_omits_password():
    port = find_free_port()
    with pytest.raises(UnavailableError, match=f"InfluxDB at http://127.0.0.1:{port}") as caught:
        InfluxStore(f"http://me:hidden@127.0.0.1:{port}/air", "me", "hidden")
    assert "hidden" not in str(caught.value)
    assert "refused" in str(caught.value)


def test_influxdb_3_is_refused_with_the_reason():
    class Version3(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("X-Influxdb-Version", "3.1.0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Version3) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(HazecutError, match="cannot overwrite a point"):
            InfluxStore(f"http://127.0.0.1:{server.server_port}/air")
