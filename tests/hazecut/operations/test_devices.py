"""Other makers' devices, from `node add` through a real broker into the store."""

import json
import re
import socket
import time
import tomllib

import pytest
import requests

from hazecut.doctor import run_checks
from hazecut.fleet_health import read_fleet_health
from hazecut_broker.factory import create_managed_broker
from hazecut_broker.login import build_hub_login
from hazecut_core.config.login import BrokerLogin
from hazecut_core.errors import HazecutError
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING
from tests.support.clients import RecordingClient
from tests.support.device_payloads import (
    build_failures,
    build_samples,
    build_things_stack_uplink,
    encode_json,
)
from tests.support.hub import Device, ManualClock, run_processor, write_settings
from tests.support.hub_cli import HubCli
from tests.support.programs import require_program
from tests.support.servers import find_free_port, wait_until

NOW = 1_767_614_400 + 1800


def read_values(store, site="town"):
    """Return each node's readings, as pairs of Unix seconds and the quantities present."""
    readings = {}
    for row in store.read(READING, site).sort("time").to_dicts():
        values = {name: row[name] for name in QUANTITIES if row[name] is not None}
        readings.setdefault(row["node"], []).append((int(row["time"].timestamp()), values))
    return readings


def test_every_payload_reaches_the_store_through_the_operators_broker(tmp_path, mosquitto, store):
    settings, hub = write_settings(tmp_path, broker=mosquitto.url), HubCli(tmp_path, "town")
    samples, failures = build_samples(NOW - 30), build_failures(NOW)
    expected = {name: [(NOW, values)] for name, (_, values) in failures.items() if values}
    hub.add_node("mapped", "--device", "--topic", "lab/box", "--map", "pm25=dust.fine")
    hub.add_node("own-esphome", "--device", "--topic", "patio/#")
    hub.add_node("own-things-stack", "--device", "--topic", samples["things-stack"].topic)
    with Device(mosquitto.port) as device:
        publish = device.client.publish
        publish("patio/sensor/pm_2_5/state", b"999", 1, retain=True).wait_for_publish()
        config = {"stat_t": "hazecut/town/announced/x/state", "dev_cla": "pm25"}
        publish("homeassistant/sensor/a/x/config", json.dumps(config), 1, True).wait_for_publish()
        with run_processor(settings, store, ManualClock(NOW)):
            hub.add_node("own-tasmota", "--device", "--topic", samples["tasmota"].topic)
            for family, (topic, payload, values, is_timed) in samples.items():
                expected[family] = [(NOW - 30 * is_timed, values)]
                device.publish_payload(family, payload, topic or "readings")
                if family in ("esphome", "tasmota", "things-stack"):
                    expected[f"own-{family}"] = expected[family]
                    publish(topic, payload, 1)
            for name, (payload, _) in failures.items():
                device.publish_payload(name, payload)
            publish("lab/box", b'{"dust": {"fine": 4}}', 1)
            publish(config["stat_t"], b"6", 1)
            expected |= {"mapped": [(NOW, {"pm25": 4})], "announced": [(NOW, {"pm25": 6})]}
            device.publish_payload("esphome", b"online", "status")
            device.publish_payload("esphome", b"-71", "sensor/wifi/state")
            device.publish_payload("tasmota", b'{"Time": "x", "Wifi": {}}', "tele/STATE")
            device.publish_payload("unnamed", b"5", "sensor/smoke/state")
            device.request_confirmation("other")
    assert read_values(store) == expected


def test_every_payload_is_pushed_as_printed_while_the_broker_hangs(tmp_path, mosquitto, store):
    ingest = f"127.0.0.1:{find_free_port()}"
    settings = write_settings(tmp_path, broker=mosquitto.url, ingest=ingest)
    hub, expected = HubCli(tmp_path, "town"), {}
    samples = {name: item for name, item in build_samples(NOW - 30).items() if name != "esphome"}
    (tmp_path / "list.csv").write_text(
        "\n".join(["sensor,lat,lon", *(f"{n},24,121" for n in samples)])
    )
    hub("node", "add", "--from", tmp_path / "list.csv", "--device")
    with run_processor(settings, store, ManualClock(NOW)):
        mosquitto.stop()
        with socket.create_server(("127.0.0.1", mosquitto.port)) as server, server.accept()[0]:
            for name, (_, payload, values, is_timed) in samples.items():
                text = (tmp_path / f"bundles/town/{name}.toml").read_text()
                bundle, options = tomllib.loads(text), {"timeout": 8}  # Under the CONNACK timeout.
                if name == "wunderground":
                    path = re.search(r"Path (\S+\?)", text)[1]
                    query = payload.decode().replace("secret", bundle["password"])
                    reply = requests.get(f"http://{ingest}{path}{query}", **options)
                elif name in ("purpleair", "ecowitt"):
                    reply = requests.post(re.search(r"URL (\S+)\n", text)[1], payload, **options)
                else:
                    login = (name, bundle["password"])
                    reply = requests.post(bundle["push"], payload, auth=login, **options)
                assert reply.status_code == 200, name
                expected[name] = [(NOW - 30 * is_timed, values)]
            assert read_values(store) == expected


def test_embedded_broker_queues_own_topics_and_health_names_causes(tmp_path):
    settings, hub = write_settings(tmp_path, broker_port=find_free_port()), HubCli(tmp_path, "town")
    samples = build_samples(NOW - 30)
    hub.add_node("hall", "--device", "--topic", "zigbee2mqtt/hall/#")
    hub.add_node("lora", "--device")
    hub.add_node("gym", "--device", "--via", "lora")
    hub.add_node("mast", "--device", "--role", "weather")
    hub.add_node("odd", "--device")
    hub.add_node("patio", "--device")
    with (
        create_managed_broker(settings),
        open_store(settings) as store,
        Device(settings.hub.broker_port) as device,
    ):
        device.client.publish(*samples["zigbee2mqtt"][:2], 1).wait_for_publish()
        for _ in range(2):  # The states hold after a restart.
            with run_processor(settings, store, ManualClock(NOW)):
                uplink = build_things_stack_uplink({"pm25": 3}, NOW, "gym")
                device.publish_payload("lora", encode_json(uplink))
                device.publish_payload("mast", samples["wunderground"].payload)
                device.publish_payload("odd", {"air": {"fine": 3}}, "telemetry")
                device.publish_payload("patio", b"5", "sensor/smoke/state")
                device.request_confirmation("lora")
            nodes = {node.name: node for node in read_fleet_health(settings, settings.sites, NOW)}
            assert [nodes[name].state for name in ("hall", "gym", "mast")] == ["ok"] * 3
            assert (nodes["odd"].state, "air.fine" in nodes["odd"].note) == ("faulty", True)
            assert "sensor/smoke/state" in nodes["patio"].note
        assert read_values(store)["hall"] == [(NOW - 30, samples["zigbee2mqtt"].expected)]


def test_mosquitto_grants_the_topic_and_reports_others(tmp_path):
    require_program("mosquitto")
    hub, plain_port = HubCli(tmp_path).init_hub(), find_free_port()
    text = hub.config.read_text().replace("[hub]\n", f"[hub]\ninsecure_mqtt_port = {plain_port}\n")
    hub.config.write_text(text)
    samples = build_samples(int(time.time()))
    tasmota, airgradient = samples["tasmota"], samples["airgradient"]
    printed = hub.add_node("gate", "--device", "--topic", airgradient.topic)
    login = re.search(rf"mqtt://([\w-]+):(\w+)@127.0.0.1:{plain_port}", printed).groups()
    hub.add_node("shed", "--device", "--topic", "tele/mistyped/SENSOR")
    hub("node", "add", "reader", "--subscriber")
    for topic in (
        "#",
        "+/x/SENSOR",
        "hazecut/puli/shed/readings",
        "tele/+/SENSOR",
        "a/#/b",
        "a\nb",
    ):
        with pytest.raises(HazecutError, match="--topic"):
            hub.add_node("intruder", "--device", "--topic", topic)
    with (
        hub.run_hub() as process,
        RecordingClient(BrokerLogin("127.0.0.1", plain_port, *login, None)) as gate,
        RecordingClient(hub.read_device_login("shed")) as shed,
        RecordingClient(hub.read_device_login("reader")) as reader,
        RecordingClient(build_hub_login(hub.settings)) as hub_client,
    ):
        shed.publish(tasmota.topic, tasmota.payload)
        shed.publish(airgradient.topic, b'{"pm02": 500}')
        gate.publish(airgradient.topic, airgradient.payload)
        wait_until(lambda: tasmota.topic in (hub.list_nodes()["shed"]["note"] or ""), 20)
        assert hub.list_nodes()["shed"]["state"] == "faulty"
        wait_until(lambda: tasmota.topic in str(list(run_checks(hub.config, time.time()))), 20)
        hub("node", "configure", "shed", "--topic", tasmota.topic)
        shed.publish(tasmota.topic, tasmota.payload)
        wait_until(lambda: len(hub.read_rows()) == 2, 20)
        assert dict(hub.read_rows().select("node", "pm25").rows()) == {"gate": 12.5, "shed": 45}
        assert tasmota.topic not in hub.list_nodes()["shed"]["note"]
        topics = {"hazecut/puli/now", "hazecut/puli/forecast", "hazecut-ha/puli/probe"}
        reader.subscribe("#")
        for topic in topics:
            hub_client.publish(topic)
        wait_until(lambda: topics <= {topic for topic, _ in reader.messages}, 20)
    log = process.log.read_text()
    assert "New client connected" in log
    assert "Received PUBLISH" not in log


def test_role_and_name_are_set_and_kept(tmp_path):
    write_settings(tmp_path)
    hub = HubCli(tmp_path, "town")

    def get_attributes():
        return [(location.role, location.name) for location in hub.locations]

    hub.add_node(
        "epa", "--device", "--role", "reference", "--name", "=Puli, 埔里", "--topic", "a/b"
    )
    hub("node", "move", "epa", "--lat", 23.98, "--lon", 120.97)
    assert get_attributes() == [("reference", "=Puli, 埔里")] * 2
    hub("node", "move", "epa", "--role", "sensor", "--name", "School")
    assert get_attributes() == [("", "School")] * 2
    hub("node", "add", "epa", "--device", "--replace")
    assert get_attributes() == [("", "School")] * 3
    assert tomllib.loads((tmp_path / "bundles/town/epa.toml").read_text())["publish"] == "a/b"
