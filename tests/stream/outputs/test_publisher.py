"""The retained topics and Home Assistant's messages, through real Mosquitto."""

import json
import re
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.settings import Hub, Site
from hazecut_core.model.topics import build_device_filter, do_filters_overlap
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_stream.outputs import publisher
from hazecut_stream.outputs.home_assistant import build_device_id, build_device_topics
from tests.support.clients import RecordingClient
from tests.support.servers import wait_until
from tests.view.sample_site import write_readings

NOW_TOPIC = "hazecut/puli/now"
SITE, ROOF, SCHOOL = (
    build_device_topics(build_device_id("puli", sensor)) for sensor in (None, "roof", "國小")
)
SENSORS = "sensor,lat,lon,role\nroof,23.971234,120.963456,\nvane,23.96,120.96,weather\n"


@pytest.fixture
def hub(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "_MAX_UPDATE_SECONDS", 0.05)
    sensors = tmp_path / "sensors.csv"
    sensors.write_text(SENSORS + "國小,23.98,120.98,\n", "utf-8")
    site = Site(name="puli", centre=(23.97, 120.97), sensors=sensors, index="tw")
    hub = SimpleNamespace(site=site, now=1.8e9, login=BrokerLogin("127.0.0.1", mosquitto.port))
    hub.start = lambda **settings: publisher.OutputPublisher(
        Hub(**settings), [hub.site], hub.store, hub.login, lambda: hub.now
    )
    with SqliteStore(tmp_path / "store.sqlite") as hub.store:
        write_readings(hub.store, "puli", {"roof": 80}, hub.now - 10)
        with RecordingClient(hub.login) as hub.client:
            hub.client.subscribe("#")
            yield hub


def wait_for_payload(client, topic, expected=None):
    """Return the last payload on `topic`, once there is one that contains `expected`."""
    wait_until(lambda: (expected or b"") in dict(client.messages).get(topic, b"") != b"", 20)
    return dict(client.messages)[topic]


def read_retained(hub):
    with RecordingClient(hub.login) as client:
        client.subscribe("#").publish("end")
        wait_for_payload(client, "end")
        return dict(client.messages[:-1])


def test_conditions_are_retained_and_go_unknown_when_stale(hub):
    with hub.start():
        config = json.loads(wait_for_payload(hub.client, ROOF.config))
        status_topic = config["availability"][0]["topic"]
        wait_for_payload(hub.client, status_topic, b"online")
        retained = read_retained(hub)
        now = json.loads(retained[NOW_TOPIC])
        assert (now["category"], now["mean_pm25"]) == ("very_unhealthy", 80)
        assert (now["sensors"][0]["lat"], now["sensors"][0]["lon"]) == (23.971, 120.963)
        assert json.loads(retained["hazecut/puli/forecast"])["hours"] == []
        assert [retained[each.availability] for each in (SITE, ROOF, SCHOOL)] == [
            b"online",
            b"online",
            b"offline",
        ]
        configs = {topic for topic in retained if topic.startswith("homeassistant/")}
        assert configs == {SITE.config, ROOF.config, SCHOOL.config}
        assert all(re.fullmatch(r"[\w/-]+", topic, re.ASCII) for topic in configs)
        assert (
            config["components"]["pm25"]["unit_of_measurement"].encode().hex() == "c2b5672f6dc2b3"
        )
        assert ROOF.state not in retained
        assert json.loads(wait_for_payload(hub.client, ROOF.state))["pm25"] == 80
        site_state = json.loads(wait_for_payload(hub.client, SITE.state))
        assert site_state.keys() == json.loads(retained[SITE.config])["components"].keys()
        assert site_state["unhealthy"] == "ON"

        hub.now += 1000
        wait_for_payload(hub.client, NOW_TOPIC, b'"mean_pm25":null')
        wait_for_payload(hub.client, SITE.availability, b"offline")
        wait_for_payload(hub.client, ROOF.availability, b"offline")
    wait_for_payload(hub.client, status_topic, b"offline")
    device_filter = build_device_filter("+", "+")
    assert not any(do_filters_overlap(topic, device_filter) for topic, _ in hub.client.messages)


def test_states_are_repeated_when_home_assistant_starts(hub):
    with hub.start():
        wait_until(lambda: [topic for topic, _ in hub.client.messages].count(ROOF.state) == 2, 20)
        hub.client.messages.clear()
        hub.client.publish("homeassistant/status", b"online")
        wait_for_payload(hub.client, ROOF.state)


def test_sensor_removed_while_stopped_leaves_home_assistant(hub):
    hub.client.publish("homeassistant/device/other/config", retain=True)
    with hub.start():
        wait_for_payload(hub.client, SCHOOL.availability)
    hub.site.sensors.write_text(SENSORS)
    with hub.start():
        wait_until(lambda: (SCHOOL.availability, b"") in hub.client.messages, 20)
    configs = {topic for topic in read_retained(hub) if topic.startswith("homeassistant/")}
    assert configs == {SITE.config, ROOF.config, "homeassistant/device/other/config"}


def test_broker_restart_restores_retained_messages(hub, mosquitto):
    with hub.start():
        wait_for_payload(hub.client, ROOF.config)
        mosquitto.kill()
        mosquitto.start()
        expected = {NOW_TOPIC, "hazecut/puli/forecast", ROOF.config, ROOF.availability}
        wait_until(lambda: expected <= read_retained(hub).keys(), 20)


def test_settings_disable_discovery_and_rounding(hub):
    hub.site = replace(hub.site, position_decimals=6)
    with hub.start(home_assistant=False):
        wait_for_payload(hub.client, NOW_TOPIC, b"23.971234")
    assert read_retained(hub).keys() == {NOW_TOPIC, "hazecut/puli/forecast"}


def test_oversized_conditions_omit_the_sensors(hub, monkeypatch):
    monkeypatch.setattr(publisher, "MAX_PAYLOAD_BYTES", 100)
    with hub.start():
        now = json.loads(wait_for_payload(hub.client, NOW_TOPIC))
    assert (now["sensors"], now["omitted_sensors"], now["mean_pm25"]) == ([], 1, 80)


def test_missing_sensors_file_is_logged_and_recovers(hub, caplog):
    hub.site.sensors.unlink()
    with hub.start() as worker:
        wait_until(lambda: "cannot update the outputs of puli" in caplog.text, 20)
        hub.site.sensors.write_text(SENSORS)
        wait_for_payload(hub.client, NOW_TOPIC, b"very_unhealthy")
        worker.raise_if_failed()
