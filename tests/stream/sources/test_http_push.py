"""HTTP push, over real sockets into a running processor."""

import gzip
import json
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from urllib.parse import quote, urlencode

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hazecut.push_security import CA_FILE, CertificateLoader
from hazecut_broker.accounts import Account, hash_password, read_accounts, write_accounts
from hazecut_broker.certificates import build_hub_pem
from hazecut_core.config.ingest import build_push_path, list_ingest_urls
from hazecut_core.config.settings import Hub
from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING
from hazecut_stream.sources.http import connections, handler, limits
from hazecut_stream.sources.http.credentials import parse_claim
from tests.support.hub import run_processor, write_settings
from tests.support.hub_cli import HubCli
from tests.support.servers import find_free_port, wait_until

NODES = ("roof", "yard", "屋頂 a@b")
PASSWORDS = {node: f"{index}secret0123456789abcdef" for index, node in enumerate(NODES)}
PASSWORD, PATH = PASSWORDS["roof"], "/ingest/town/roof"
BEARER = {"Authorization": f"Bearer {PASSWORD}"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def enroll_devices(settings):
    settings.hub.data.mkdir(exist_ok=True)
    accounts = {
        ("town", node): Account("town", node, "device", hash_password(password), "")
        for node, password in PASSWORDS.items()
    }
    write_accounts(settings.hub.data, accounts)


@pytest.fixture
def sqlite_store(tmp_path):
    with SqliteStore(tmp_path / "store.sqlite") as store:
        yield store


@pytest.fixture
def run_server(tmp_path, mosquitto, caplog):
    @contextmanager
    def run(store, **hub):
        hub |= {"broker": f"mqtt://127.0.0.1:{mosquitto.port}"}
        settings = write_settings(tmp_path / "hub", ingest=f"127.0.0.1:{find_free_port()}", **hub)
        enroll_devices(settings)
        caplog.set_level(logging.DEBUG, "hazecut_stream")
        with run_processor(settings, store, time.time):
            yield settings.hub, list_ingest_urls(settings.hub)[0]
        assert "accepting HTTP push" in caplog.text
        assert "secret" not in caplog.text
        assert not [record for record in caplog.records if record.levelno >= logging.ERROR]

    return run


def read_pm25(store, node="roof"):
    return store.read(READING, "town", tags={"node": node})["pm25"].to_list()


def open_connection(hub, request=b""):
    client = socket.create_connection(hub.ingest_listeners[0][:2], timeout=30)
    client.sendall(request)
    return client


def build_station_query(value, station="x"):
    return (
        f"ID={station}&PASSWORD={PASSWORD}&tempf=64.4&AqPM2.5={value}&dateutc=now&action=updateraw"
    )


def test_each_make_is_stored_before_its_reply(run_server, store):
    basic = {"auth": ("anything", PASSWORD)}
    airrohr = {"esp8266id": "1", "sensordatavalues": [{"value_type": "SDS_P2", "value": "2"}]}
    ecowitt = urlencode({"PASSKEY": "0F3A", "stationtype": "GW", "dateutc": "now", "pm25_ch1": 4})
    uplink = {
        "end_device_ids": {"device_id": "a"},
        "uplink_message": {"decoded_payload": {"pm2_5": 9}},
    }
    pushes = [
        ("POST", PATH, {"json": {"pm25": 1}, "headers": BEARER}),
        ("POST", "/data.php", {"json": airrohr, "auth": ("roof@town", PASSWORD)}),
        (
            "POST",
            "/write?db=x",
            {
                "data": "feinstaub,node=esp8266-1 SDS_P2=3,signal=-71",
                "headers": FORM,
                "auth": ("roof", PASSWORD),
            },
        ),
        ("POST", f"{PATH}/{PASSWORD}/", {"data": ecowitt, "headers": FORM}),
        ("GET", f"{PATH}?{build_station_query(5)}", {}),
        ("GET", f"{PATH}{build_station_query(6)}", {}),
        ("GET", f"/weatherstation/updateweatherstation.php?{build_station_query(7, 'roof')}", {}),
        ("POST", f"{PATH}/{PASSWORD}", {"json": {"SensorId": "c4:5b", "pm2_5_atm": 8}}),
        ("POST", f"{PATH}/uplink", {"json": uplink, **basic}),
        (
            "POST",
            f"{PATH}?event=up",
            {
                "json": {"deviceInfo": {"devEui": "70"}, "fCnt": 1, "object": {"pm2_5": 10}},
                "headers": {"X-API-Key": PASSWORD},
            },
        ),
        (
            "POST",
            f"{PATH}/{PASSWORD}/sensors/airgradient:84fc/measures",
            {"json": {"pm02": 11, "wifi": -61}},
        ),
    ]
    with run_server(store) as (_, url):
        for value, (method, path, options) in enumerate(pushes, 1):
            reply = requests.request(method, url + path, **options)
            assert (reply.status_code, reply.text) == (200, "OK" if method == "POST" else "success")
            assert read_pm25(store) == list(range(1, value + 1))
        assert requests.post(f"{url}{PATH}?event=join", json={}, **basic).status_code == 200
        undecoded = uplink | {"uplink_message": {"f_port": 2, "frm_payload": "ALkC"}}
        reply = requests.post(url + PATH, json=undecoded, **basic)
        assert (reply.status_code, reply.text[:16]) == (200, "no valid reading")
        path = f"{build_push_path('town', NODES[2])}/{PASSWORDS[NODES[2]]}"
        assert requests.post(url + path, json={"pm25": 5}).ok
        assert read_pm25(store, NODES[2]) == [5]


def test_invalid_pushes_are_refused_and_store_nothing(run_server, sqlite_store):
    body = b'{"pm25": 500}'
    compressed = {
        "data": gzip.compress(b" " * 2**24),
        "headers": BEARER | {"Content-Encoding": "gzip"},
    }
    refusals = [
        (401, PATH, {"data": body}),
        (401, f"{PATH}/wrong-secret", {"data": body, "headers": {"Authorization": "Basic \xff"}}),
        (401, "/ingest/town/yard", {"data": body, "headers": BEARER}),
        (401, "/ingest/other/roof", {"data": body, "headers": BEARER}),
        (404, f"/{PASSWORD}", {"data": body}),
        (413, PATH, {"data": body + b" " * 600_000, "headers": BEARER}),
        (413, PATH, {"data": iter([b" " * 2**16] * 20), "headers": BEARER}),
        (413, PATH, compressed),
        (400, PATH, compressed | {"data": b"not gzip"}),
        (400, PATH, {"data": b"[" * 100_000, "headers": BEARER}),
        (422, PATH, {"data": b"\xff\x00", "headers": BEARER}),
        (422, PATH, {"json": {"pm25": -4}, "headers": BEARER}),
    ]
    with run_server(sqlite_store) as (hub, url):
        for expected_status, path, options in refusals:
            reply = requests.post(url + path, **options)
            assert reply.status_code == expected_status, reply.text
        assert requests.get(url + PATH, headers=BEARER).status_code == 405
        with open_connection(hub, f"GET {PATH}/{PASSWORD} x y\r\n\r\n".encode()) as client:
            assert b" 400 " in client.recv(100)
        assert requests.post(url + PATH, json={"pm25": 1}, headers=BEARER).ok
        accounts = read_accounts(hub.data)
        accounts["town", "roof"] = replace(accounts["town", "roof"], revoked=True)
        write_accounts(hub.data, accounts)
        assert requests.post(url + PATH, data=body, headers=BEARER).status_code == 401
    assert sqlite_store.read(READING, "town")["pm25"].to_list() == [1]


def test_slow_clients_are_closed_and_block_no_push(run_server, sqlite_store, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    header = f"POST {PATH}/{PASSWORD} HTTP/1.1\r\nHost: x\r\nContent-Length: 50\r\n".encode()
    with run_server(sqlite_store) as (hub, url), ExitStack() as stack:
        clients = [stack.enter_context(open_connection(hub, header)) for _ in range(60)]
        assert requests.post(url + PATH, json={"pm25": 1}, headers=BEARER).ok
        with suppress(ConnectionResetError):
            assert clients[0].recv(100) == b""
        monkeypatch.setattr(connections, "REQUEST_TIMEOUT_SECONDS", 1)
        slow_header = stack.enter_context(open_connection(hub, header))
        slow_body = stack.enter_context(open_connection(hub, header + b"\r\n{"))
        assert b" 408 " in slow_body.recv(100)
        assert slow_header.recv(100) == b""


def test_flood_is_limited_to_its_own_node(run_server, sqlite_store, monkeypatch):
    monkeypatch.setattr(limits, "BURST_PUSHES", 5)
    monkeypatch.setattr(limits, "PUSHES_PER_SECOND", 0.001)
    with run_server(sqlite_store) as (_, url):
        replies = [requests.post(url + PATH, json={"pm25": 1}, headers=BEARER) for _ in range(9)]
        assert requests.post(f"{url}/ingest/town/yard/{PASSWORDS['yard']}", json={"pm25": 2}).ok
    assert [reply.status_code for reply in replies] == [200] * 6 + [429] * 3
    assert (read_pm25(sqlite_store), read_pm25(sqlite_store, "yard")) == ([1] * 6, [2])


def test_store_outage_gives_503_and_keeps_the_reading(run_server, sqlite_store, monkeypatch):
    def fail_write(*_):
        raise UnavailableError("the disk is full")

    with run_server(sqlite_store) as (_, url):
        with monkeypatch.context() as patch:
            patch.setattr(handler, "WRITE_TIMEOUT_SECONDS", 0.3)
            patch.setattr(sqlite_store, "write_sites", fail_write)
            assert requests.post(url + PATH, json={"pm25": 1}, headers=BEARER).status_code == 503
        wait_until(lambda: read_pm25(sqlite_store) == [1])


def test_tls_listener_verifies_against_hub_ca_with_plain_listener_open(run_server, sqlite_store):
    plain = f"127.0.0.1:{find_free_port()}"
    with run_server(sqlite_store, ingest_tls=True, ingest_plain=plain) as (hub, url):
        options = {"json": {"pm25": 1}, "headers": BEARER, "verify": hub.data / CA_FILE}
        with pytest.raises(requests.ConnectionError):
            requests.post(url.replace("https", "http") + PATH, **options)
        assert url.startswith("https")
        assert requests.post(url + PATH, **options).ok
        assert requests.post(f"http://{plain}{PATH}", **options).ok
    assert read_pm25(sqlite_store) == [1, 1]


def test_certificate_is_reloaded_unless_renewal_is_invalid(tmp_path):
    path = tmp_path / "chain.pem"
    loader = CertificateLoader(Hub(ingest="127.0.0.1:8443", ingest_certificate=path))
    with pytest.raises(HazecutError, match="cannot load ingest_certificate"):
        loader.get_context()
    path.write_bytes(pem := build_hub_pem(tmp_path, ["localhost"]))
    first_context = loader.get_context()
    path.write_bytes(pem[:100])
    assert loader.get_context() is first_context
    path.write_bytes(pem)
    assert loader.get_context() is not first_context


def test_listener_beyond_loopback_uses_tls_unless_set_otherwise():
    assert list_ingest_urls(Hub()) == []
    hub = Hub(address="hub.test", ingest="0.0.0.0:8443", ingest_plain="[::]:8081")
    assert list_ingest_urls(hub) == ["https://hub.test:8443", "http://hub.test:8081"]
    with pytest.raises(HazecutError, match="HOST:PORT"):
        Hub(ingest="8443")


@given(st.text(min_size=1), st.text(min_size=1), st.text(min_size=1), st.text())
def test_claim_round_trips_and_drops_password(site, node, password, other_target):
    claim = parse_claim(f"{build_push_path(site, node)}?ID=a&PASSWORD={quote(password)}&b=1", {})
    assert claim == (site, node, [password], "ID=a&PASSWORD=&b=1")
    parse_claim(other_target, {"Authorization": f"Basic {other_target}"})


@given(st.integers(1, 60), st.text('[]{}"\\a'))
def test_depth_limit_ignores_brackets_in_strings(depth, text):
    payload = "[" * depth + json.dumps(text + "[" * 40) + "]" * depth
    assert limits.is_too_deep(payload.encode()) == (depth > limits.MAX_JSON_DEPTH)


def test_killed_hub_loses_no_acknowledged_push(tmp_path):
    address = f"127.0.0.1:{find_free_port()}"
    settings = write_settings(
        tmp_path, ingest=address, broker_port=find_free_port(), page="127.0.0.1:0"
    )
    enroll_devices(settings)
    cli, acknowledged, values, lock = HubCli(tmp_path, "town"), [], count(), threading.Lock()

    def push_until_refused():
        with requests.Session() as session, suppress(requests.RequestException):
            while True:
                with lock:
                    value = next(values) / 100
                if session.post(f"http://{address}{PATH}/{PASSWORD}", json={"pm25": value}).ok:
                    acknowledged.append(value)

    with cli.create_process("up") as hub, ThreadPoolExecutor(8) as pool:
        wait_until(lambda: "accepting HTTP push" in hub.log.read_text() or not hub.running)
        assert hub.running, hub.log.read_text()
        for _ in range(8):
            pool.submit(push_until_refused)
        try:
            wait_until(lambda: len(acknowledged) > 200)
        finally:
            hub.process.kill()
    stored = cli.read_rows()["pm25"]
    assert set(acknowledged) <= set(stored)
    assert stored.is_unique().all()
