"""Readings are acknowledged and confirmed only after their write, under every failure."""

import sys
import time

import pytest

from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.influx import InfluxStore
from hazecut_core.storage.tables import NODE_HEALTH, READING, REJECTION, SENSOR_HOUR, UNPLACED
from hazecut_stream.health import single_writer
from hazecut_stream.ingest import rate_limit, registry
from hazecut_stream.state import HubState
from tests.support.hub import (
    Device,
    ManualClock,
    read_heartbeat_row,
    read_stored_readings,
    run_processor,
    wait_until_settled,
    write_settings,
)
from tests.support.programs import require_program
from tests.support.servers import Influx, Mosquitto, Process, find_free_port, wait_until

NOW = 1_767_614_400 + 1800


def build_reading(seq, **changes):
    return {"v": 1, "spool": "s1", "seq": seq, "time": NOW - seq, "pm25": 10} | changes


def list_confirmed(device, kind="stored"):
    ranges = [
        pair
        for confirmation in device.get_payloads("confirm")
        for pair in confirmation.get(kind, [])
    ]
    return sorted({seq for first, last in ranges for seq in range(first, last + 1)})


@pytest.fixture
def sqlite(settings):
    with open_store(settings) as store:
        yield store


def test_confirmation_lists_stored_and_refused_sequences(settings, store, device):
    batch = [
        build_reading(1),
        build_reading(2),
        build_reading(4, pm25=-1),
        build_reading(5, time=NOW + 999),
        build_reading(7),
    ]
    with run_processor(settings, store, ManualClock(NOW)):
        device.publish_payload("n00", batch)
        device.publish_payload("n00", build_reading(8, time=None, untrusted_time=5))
        assert device.request_confirmation("n00")["time"] == NOW
    assert (list_confirmed(device), list_confirmed(device, "refused")) == ([1, 2, 7, 8], [4])
    assert len(read_stored_readings(store)) == 3
    assert store.read(UNPLACED, "town").select("spool", "pm25").rows() == [("s1", 10)]


def test_single_readings_are_confirmed_ten_at_a_time(settings, sqlite, device):
    with run_processor(settings, sqlite, ManualClock(NOW)):
        for seq in range(25):
            device.publish_payload("n00", build_reading(seq))
        device.request_confirmation("n00")
    assert [confirmation["stored"] for confirmation in device.get_payloads("confirm")] == [
        [[0, 9]],
        [[10, 19]],
        [[20, 24]],
    ]


def test_error_marker_is_counted_and_excluded_from_mean(settings, sqlite, device):
    clock = ManualClock(NOW)
    with run_processor(settings, sqlite, clock):
        for value in (20, -1, 20):
            device.publish_payload("n00", {"pm25": value})
        device.publish_payload("n00", b"{broken")
        device.publish_payload("bad\\name", {"pm25": 1})
        device.request_confirmation("n00")
        clock.time += HOUR
        wait_until_settled(settings, NOW)
    assert sqlite.read(SENSOR_HOUR, "town").select("count", "pm25").rows() == [(2, 20)]
    rejections = dict(sqlite.read(REJECTION, "town").select("reason", "count").rows())
    assert rejections.pop("pm25 is out of range or not a number") == rejections.pop("not JSON") == 1
    assert [reason[:13] for reason in rejections] == ["a node's name"]


def test_retained_untimed_reading_is_rejected(settings, sqlite, device):
    device.publish_payload("n00", {"pm25": 99}, retain=True).wait_for_publish()
    with run_processor(settings, sqlite, ManualClock(NOW)):
        device.request_confirmation("n00")
    assert read_stored_readings(sqlite).is_empty()
    assert sqlite.read(REJECTION, "town")["reason"].item().startswith("retained")


def test_a_reading_that_the_store_rejects_blocks_no_other(settings, influx, device):
    url = influx.make_database_url()
    with InfluxStore(url) as store, run_processor(settings, store, ManualClock(NOW)):
        conflict = f"reading,site=x,node=x pm1=1i {NOW}".encode()
        influx.send_post("write", conflict, db=url.rpartition("/")[2], precision="s")
        device.publish_payload(
            "n00", [build_reading(seq, pm1=2 if seq == 5 else None) for seq in range(9)]
        )
        device.request_confirmation("n00")
        assert len(store.read(READING, "town", fields=["pm25"])) == 8
    assert (list_confirmed(device), list_confirmed(device, "refused")) == (
        [0, 1, 2, 3, 4, 6, 7, 8],
        [5],
    )


def test_nothing_is_lost_while_the_store_is_down(tmp_path, settings, device, caplog):
    require_program("influxd")
    clock = ManualClock(NOW)
    with Influx(tmp_path / "influx") as influx, InfluxStore(influx.make_database_url()) as store:
        with run_processor(settings, store, clock):
            device.publish_payload("n00", build_reading(1))
            device.request_confirmation("n00")
            influx.kill()
            device.publish_payload("n00", [build_reading(2), build_reading(3)])
            device.publish_payload("n01", {"time": NOW, "pm25": 5})
            clock.time += HOUR
            wait_until(lambda: "readings wait" in caplog.text)
        assert list_confirmed(device) == [1]
        assert HubState(settings.hub.data).get_progress("town").closed_until < NOW
        influx.start()
        with run_processor(settings, store, clock):
            device.request_confirmation("n00")
            wait_until_settled(settings, NOW)
        assert list_confirmed(device) == [1, 2, 3]
        assert store.read(SENSOR_HOUR, "town")["count"].to_list() == [3, 1]


def test_lost_session_is_resubscribed(settings, sqlite, mosquitto):
    with run_processor(settings, sqlite, ManualClock(NOW)):
        mosquitto.kill()
        mosquitto.start()
        with Device(mosquitto.port) as device:
            device.request_confirmation("n00")
            device.publish_payload("n00", {"pm25": 5})
            wait_until(lambda: len(read_stored_readings(sqlite)) == 1)


def test_clock_behind_withholds_time_and_stamps(settings, sqlite, device):
    clock = ManualClock(NOW)
    with run_processor(settings, sqlite, clock):
        clock.time -= DAY
        device.publish_payload("n00", {"pm25": 5})
        assert "time" not in device.request_confirmation("n00")
    assert "clock is behind" in read_heartbeat_row(sqlite)["problem"]
    assert read_stored_readings(sqlite).is_empty()


def test_rate_limit_affects_only_the_flooding_node(settings, sqlite, device, monkeypatch):
    monkeypatch.setattr(rate_limit, "_BURST_BYTES", 50.5 * 1024)
    monkeypatch.setattr(rate_limit, "_BYTES_PER_SECOND", 0.001)
    with run_processor(settings, sqlite, ManualClock(NOW)):
        device.request_confirmation("quiet")
        for step in range(500):
            device.publish_payload("flooding", {"time": NOW - step, "pm25": 1})
        device.publish_payload("quiet", {"pm25": 2})
        device.request_confirmation("quiet")
    assert dict(read_stored_readings(sqlite)["sensor"].value_counts().rows()) == {
        "flooding": 51,
        "quiet": 1,
    }
    assert sqlite.read(REJECTION, "town")["count"].sum() == 449


def test_nodes_past_the_limit_are_refused(settings, sqlite, device, monkeypatch):
    monkeypatch.setattr(registry, "MAX_NODES", 2)
    with run_processor(settings, sqlite, ManualClock(NOW)):
        device.request_confirmation("a")
        for node in "abc":
            device.publish_payload(node, {"pm25": 2})
        device.request_confirmation("b")
    assert read_stored_readings(sqlite)["sensor"].sort().to_list() == ["a", "b"]
    assert "nodes in one site" in sqlite.read(REJECTION, "town")["reason"].item()


def test_node_severity_is_ordered_and_survives_restart(settings, store, device):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        for node in ("n00", "n01", "n02"):
            device.publish_payload(
                node, {"time": NOW - (HOUR * 9 if node == "n02" else 0), "pm25": 2}
            )
            device.request_confirmation(
                node, version="0.1", interval=60, backlog=40 * (node == "n01"), clock="ntp"
            )
            device.publish_payload(node, b"", "status", retain=True).wait_for_publish()
    clock.time += 120
    with run_processor(settings, store, clock):
        device.request_confirmation("other")
    health = store.read_latest(NODE_HEALTH, "town").head(4)
    assert health["summary"].to_list() == ["ok", "40 readings behind", "silent", "no reading yet"]
    assert health["trouble"][0] == 0 < health["trouble"][1] < health["trouble"][2]
    assert health.select("version", "updated").row(0) == ("0.1", NOW + 120)


def test_a_second_writer_is_refused(tmp_path, mosquitto, influx, monkeypatch):
    monkeypatch.setattr("hazecut_stream.health.heartbeat.HEARTBEAT_SECONDS", 0.1)
    servers = {"broker": mosquitto.url, "store": influx.make_database_url()}
    first, second = (write_settings(tmp_path / name, **servers) for name in "ab")
    with open_store(first) as store, run_processor(first, store, time.time):
        wait_until(lambda: read_heartbeat_row(store))
        for settings in (first, second):
            with (
                pytest.raises(single_writer.SiteLockedError),
                run_processor(settings, store, time.time),
            ):
                pass
    with open_store(second) as store, run_processor(second, store, time.time):
        wait_until(
            lambda: (
                read_heartbeat_row(store)["writer"]
                == single_writer.compute_writer_id(second.hub.data)
            )
        )


def test_two_processors_divide_the_sites(tmp_path, mosquitto):
    settings = write_settings(tmp_path, sites=["east", "台中 a,b=c"], broker=mosquitto.url)
    command = [sys.executable, "-m", "hazecut", "stream", "--config", settings.path, "--site"]
    with (
        Process([*command, "east"], tmp_path / "east.log") as east,
        Process([*command, "台中 a,b=c"], tmp_path / "west.log"),
        open_store(settings) as store,
    ):
        for site in settings.sites:
            with Device(mosquitto.port, site.name) as device:
                device.request_confirmation("n")
                device.publish_payload("n", {"pm25": 2})
                device.request_confirmation("n")
            assert len(read_stored_readings(store, site.name)) == 1
        east.stop()
        assert east.process.returncode == 0


@pytest.mark.parametrize("server", ["broker", "store"])
def test_unreachable_server_gives_one_line_error(tmp_path, hazecut, server):
    port = find_free_port()
    urls = {"broker": f"mqtt://127.0.0.1:{port}", "store": f"http://127.0.0.1:{port}/air"}
    write_settings(tmp_path, **{"broker": urls["broker"], server: urls[server]})
    result = hazecut("stream", check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode and "cannot reach" in line and str(port) in line


def test_broker_authentication_failure_is_reported(tmp_path):
    require_program("mosquitto")
    with Mosquitto(tmp_path / "closed", "allow_anonymous false") as broker:
        settings = write_settings(tmp_path, broker=broker.url)
        raises_error = pytest.raises(HazecutError, match="Not authorized")
        with open_store(settings) as store, raises_error, run_processor(settings, store, time.time):
            pass


def test_up_runs_on_its_embedded_broker_and_store(tmp_path, hazecut):
    port = find_free_port()
    settings = write_settings(tmp_path, broker_port=port, page="127.0.0.1:0")
    command = [sys.executable, "-m", "hazecut", "up", "--config", settings.path]
    with Process(command, tmp_path / "log") as hub:
        wait_until(lambda: "receiving" in hub.log.read_text())
        with Device(port) as device:
            device.publish_payload("n", {"pm25": 2})
            device.request_confirmation("n")
        assert "another stream processor" in hazecut("up", check=False).stderr
        hub.stop()
        assert hub.process.returncode == 0
    with open_store(settings) as store:
        assert read_stored_readings(store)["pm25"].to_list() == [2]


def test_a_correction_for_an_unknown_sensor_is_refused(tmp_path, hazecut, town):
    write_settings(tmp_path, town.locations, site_lines="analysis.corrections.n003 = { slope = 2 }")
    assert "'n003', which has no position; did you mean" in hazecut("stream", check=False).stderr
