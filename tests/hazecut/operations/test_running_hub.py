"""A hub as `hazecut up` runs it, with Mosquitto, and nodes from their bundles."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import polars as pl
import pytest

from hazecut.backup.archive import write_backup
from hazecut_broker.certificates import build_ca_certificate
from hazecut_broker.login import build_hub_login, is_login_accepted
from hazecut_broker.mosquitto.process import MosquittoProcess
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.storage.factory import open_store
from hazecut_edge.emulator import Emulator
from hazecut_edge.settings import load_settings as load_node_settings
from hazecut_edge.spool.queue import Spool
from tests.support.clients import RecordingClient
from tests.support.hub_cli import HubCli, create_isolated_node_process
from tests.support.programs import require_program
from tests.support.servers import is_listening, wait_until

FAST_SAMPLING_OPTIONS = ("--interval", 1, "--warm-up", 0)


def create_node_process(bundle, *options):
    return create_isolated_node_process(bundle / "hazecut-node.pyz", bundle / "node.toml", *options)


def test_bundle_on_isolated_python_uploads_until_revoked(tmp_path):
    require_program("mosquitto")
    import_check = subprocess.run([sys.executable, "-I", "-S", "-c", "import paho"], check=False)
    assert import_check.returncode != 0

    cli, name = HubCli(tmp_path / "hub", "埔里 town").init_hub(), 'o\'hare: "roof" 2'
    with cli.run_hub() as hub, Emulator({"pm25": 42}) as sensor:
        assert "has applied" in cli.add_node(name, "--port", sensor.port, *FAST_SAMPLING_OPTIONS)
        with create_node_process(cli.unpack_bundle(name, tmp_path)) as node:
            wait_until(lambda: len(cli.read_rows()))
            assert cli.read_rows().select("node", "pm25").row(0) == (name, 42)
            wait_until(lambda: cli.list_nodes()[name]["state"] == "ok")
            assert "shows this hub's certificate" in cli("doctor")

            cli("node", "revoke", name)
            revoked_at = time.time()
            wait_until(lambda: "refuse" in node.log.read_text())
        assert cli.read_rows()["time"].max().timestamp() <= revoked_at
        assert cli.list_nodes()[name]["state"] == "revoked"

        hub.kill()  # Its Mosquitto must exit too, and release the ports.
        wait_until(lambda: not is_listening(cli.settings.hub.tls_port))


def test_node_rejects_untrusted_hub_certificate(cli, tmp_path, hazecut):
    require_program("mosquitto")
    with cli.create_process("broker") as broker, Emulator({"pm25": 42}) as sensor:
        cli.add_node("roof", "--port", sensor.port, *FAST_SAMPLING_OPTIONS)
        bundle = cli.unpack_bundle("roof", tmp_path)
        (bundle / "ca.pem").write_bytes(build_ca_certificate(tmp_path / "another hub"))
        wait_until(lambda: is_listening(cli.settings.hub.tls_port))
        with create_node_process(bundle) as node:
            wait_until(lambda: "certificate" in node.log.read_text())
            process = hazecut("doctor", "--config", bundle / "node.toml", check=False)
        assert process.returncode == 1
        assert "certificate" in process.stdout
        assert "roof@puli" not in broker.log.read_text()


def test_device_readings_queued_during_processor_downtime_are_stored(cli):
    require_program("mosquitto")
    cli.add_node("tasmota", "--device")
    login, start = cli.read_device_login("tasmota"), truncate_to_hour(time.time()) - DAY
    payloads = [
        json.dumps({"time": start + 10 * index, "pm25": index % 90}) for index in range(1500)
    ]
    with MosquittoProcess(cli.settings), cli.create_process("stream") as processor:
        wait_until(lambda: "receiving from" in processor.log.read_text())
        processor.stop()
        with RecordingClient(login) as device:
            device.publish_many("hazecut/puli/tasmota/readings", payloads)
        processor.start()
        wait_until(lambda: len(cli.read_rows()) == len(payloads))

        cli.add_node("tasmota", "--device", "--replace")
        assert not is_login_accepted(login)
        assert is_login_accepted(cli.read_device_login("tasmota"))


def test_node_readings_survive_broker_kill_before_autosave(cli, tmp_path):
    require_program("mosquitto")
    cli.add_node("roof", "--port", tmp_path / "no sensor")
    bundle, start = cli.unpack_bundle("roof", tmp_path), truncate_to_hour(time.time()) - DAY
    spool = Spool(load_node_settings(bundle / "node.toml", {}).data)
    spool.add_timed_readings((start + 10 * index, {"pm25": 5.0}) for index in range(1500))
    with (
        MosquittoProcess(cli.settings) as broker,
        RecordingClient(build_hub_login(cli.settings)).subscribe(
            "hazecut/+/+/readings"
        ) as observer,
        create_node_process(bundle),
    ):
        observer.wait_for_messages(1)
        os.kill(killed_pid := broker.pid, signal.SIGKILL)
        wait_until(lambda: broker.pid != killed_pid and is_listening(cli.settings.hub.tls_port))
        with cli.create_process("stream"):
            wait_until(lambda: len(cli.read_rows()) == 1500, poll_interval=0.2)


def test_nodes_resend_readings_newer_than_restored_backup(cli, tmp_path):
    require_program("mosquitto")
    cli.add_node("roof", "--port", tmp_path / "no sensor")
    bundle, week_ago = (
        cli.unpack_bundle("roof", tmp_path),
        truncate_to_hour(time.time()) - 7 * DAY,
    )
    with open_store(cli.settings) as store:
        write_backup(cli.settings, store, tmp_path / "old.zip", week_ago)
    spool_directory = load_node_settings(bundle / "node.toml", {}).data
    readings = [
        (week_ago + 60 * index, {"pm25": float(index % 70)}) for index in range(7 * 24 * 60)
    ]
    Spool(spool_directory).add_timed_readings(readings)

    with create_node_process(bundle):
        with cli.run_hub():
            wait_until(lambda: not Spool(spool_directory).unconfirmed, poll_interval=0.2)
            with pytest.raises(HazecutError, match="stop it first"):
                cli("restore", tmp_path / "old.zip")
        before = cli.read_rows()
        assert len(before) == len(readings)

        shutil.rmtree(cli.directory)
        assert "puli/roof" in cli("restore", tmp_path / "old.zip")
        assert cli.read_rows().is_empty()
        with cli.run_hub():
            wait_until(lambda: len(cli.read_rows()) == len(readings), poll_interval=0.2)
    assert cli.read_rows().equals(before)
    assert before["pm25"].equals(pl.Series("pm25", [values["pm25"] for _, values in readings]))
