"""An acknowledged reading survives a SIGKILL of the hub or of Mosquitto."""

import json
import os
import signal
import sys
import time
from contextlib import suppress

from hazecut_broker.login import build_hub_login
from hazecut_broker.mosquitto.config import get_mosquitto_directory
from hazecut_broker.mosquitto.process import MosquittoProcess
from hazecut_core.config.login import BrokerLogin
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING
from tests.support.clients import RecordingClient
from tests.support.hub import write_settings
from tests.support.hub_cli import HubCli
from tests.support.programs import require_program
from tests.support.servers import Process, find_free_port, is_listening, wait_until

TOPIC = "hazecut/town/shed/readings"


def test_embedded_broker_keeps_acknowledged_readings_across_sigkill(tmp_path):
    port, first_time = find_free_port(), int(time.time()) - 3000
    settings = write_settings(tmp_path, broker_port=port, page=f"127.0.0.1:{find_free_port()}")
    command = [sys.executable, "-m", "hazecut", "up", "--config", settings.path]
    acknowledged_times = []
    with Process(command, tmp_path / "log") as hub:
        # The first kill comes before the processor has ever subscribed, the second while it writes.
        for kill_index in range(2):
            wait_until(lambda: is_listening(port), poll_interval=0.005)
            if kill_index:
                wait_until(lambda: "receiving from" in hub.log.read_text())
            with RecordingClient(BrokerLogin("127.0.0.1", port)) as device:
                for _ in range(20):
                    reading = {"time": first_time + len(acknowledged_times), "pm25": 9}
                    assert device.publish(TOPIC, json.dumps(reading)) == "Success"
                    acknowledged_times.append(reading["time"])
                hub.kill()
            hub.log.write_text("")
            hub.start()
        with open_store(settings) as store:
            wait_until(lambda: len(store.read(READING, "town")) >= len(acknowledged_times), 60)
            stored_times = store.read(READING, "town")["time"].dt.epoch("s").to_list()
    assert stored_times == acknowledged_times


def test_first_reading_acknowledged_by_new_mosquitto_is_stored(tmp_path):
    require_program("mosquitto")
    hub_cli = HubCli(tmp_path, "town").init_hub()
    hub_cli.add_node("shed", "--device")
    login = hub_cli.read_device_login("shed")

    def publish_reading():
        with suppress(OSError), RecordingClient(login) as device:
            return (
                device.connect_reason == "Success"
                and device.publish(TOPIC, b'{"pm25": 9}') is not None
            )

    with hub_cli.create_process("up"):
        wait_until(publish_reading, poll_interval=0.001)
        wait_until(lambda: hub_cli.read_rows()["pm25"].to_list() == [9], 30)


def test_new_mosquitto_saves_processor_session_before_first_autosave(tmp_path):
    require_program("mosquitto")
    ports = {"broker_port": find_free_port(), "tls_port": find_free_port()}
    settings = write_settings(tmp_path, address="127.0.0.1", **ports)
    login, snapshot = build_hub_login(settings), get_mosquitto_directory(settings) / "mosquitto.db"
    with MosquittoProcess(settings) as broker:
        with RecordingClient(login, "processor", persistent_session=True) as processor:
            processor.subscribe(TOPIC)
        wait_until(lambda: snapshot.exists() and TOPIC.encode() in snapshot.read_bytes(), 4)
        os.kill(killed_pid := broker.pid, signal.SIGKILL)
        wait_until(lambda: broker.pid != killed_pid and is_listening(login.port))
        with RecordingClient(login) as device:
            device.publish(TOPIC, b"sent before the processor is back")
        with RecordingClient(login, "processor", persistent_session=True) as processor:
            assert processor.wait_for_messages(1) == [(TOPIC, b"sent before the processor is back")]
