"""`hazecut doctor` with each component broken in turn. `test_running_hub` covers a healthy hub."""

import time

import polars as pl

from hazecut.doctor import run_checks
from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_broker.mosquitto.process import MosquittoProcess
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import HUB_HEALTH, NODE_HEALTH
from tests.support.hub import write_settings
from tests.support.hub_cli import HubCli
from tests.support.programs import require_program
from tests.support.servers import find_free_port


def find_fault(cli, now=None):
    component, state, text = list(run_checks(cli.config, now or time.time()))[-1]
    return f"{component}: {text}" if state == "fault" else None


def write_row(cli, table, **row):
    with open_store(cli.settings) as store:
        store.write(table, "puli", pl.DataFrame([row]).with_columns(to_datetime()))


def test_first_faulty_component_is_reported(cli):
    require_program("mosquitto")
    settings, now = cli.settings, time.time()
    key, sensors = settings.hub.data / "secrets" / "ca.key", settings.sites[0].sensors
    key.chmod(0o644)
    sensors.write_text("sensor,lat,lon\nroof,north,120.9\n")
    assert "chmod 600" in find_fault(cli)
    key.chmod(0o600)
    assert find_fault(cli).startswith("sensors: ")
    sensors.write_text("sensor,lat,lon\n")
    assert "start the hub with `hazecut up`" in find_fault(cli)
    with EmbeddedBroker(settings.hub.broker_port):
        assert "asks for no password" in find_fault(cli)

    with MosquittoProcess(settings):
        assert find_fault(cli).startswith("stream processor: puli: never started")
        write_row(
            cli, HUB_HEALTH, time=truncate_to_hour(now), updated=now, writer="one", problem=""
        )
        assert find_fault(cli, now) is None
        findings = list(run_checks(cli.config, now))
        assert ("stream processor", "ok", "puli: running") in findings
        assert findings[-1][:2] == ("nodes", "note")
        assert "last heartbeat 2 days ago" in find_fault(cli, now + 2 * DAY)
        write_row(cli, NODE_HEALTH, time=truncate_to_hour(now), node="roof", last_reading=now - DAY)
        assert find_fault(cli, now).startswith("nodes: 1 silent")

        text = cli.config.read_text("utf-8")
        cli.config.write_text(text.replace('"127.0.0.1"', '"localhost"'), "utf-8")
        assert find_fault(cli).startswith("TLS port: ")
        (settings.hub.data / "secrets" / "mosquitto_password").write_text("another")
        assert "refuses the hub's password" in find_fault(cli)


def test_fault_sets_exit_status_and_hides_password(tmp_path, hazecut):
    cli = HubCli(tmp_path).init_hub(
        "--store", f"http://hub:s3cret@127.0.0.1:{find_free_port()}/air"
    )
    process = hazecut("doctor", "--config", cli.config, check=False)
    assert process.returncode == 1
    assert process.stderr.startswith("hazecut: first fix the store: cannot reach InfluxDB")
    assert "s3cret" not in process.stdout + process.stderr


def test_correction_for_unknown_sensor_is_fault(tmp_path):
    site_lines = "analysis.corrections.rof = { slope = 2 }"
    settings = write_settings(tmp_path, [Location("roof", 23.97, 120.97)], site_lines=site_lines)
    component, state, text = list(run_checks(settings.path, time.time()))[-1]
    assert (component, state) == ("sensors", "fault")
    assert "did you mean 'roof'" in text


def test_recipient_fault_does_not_stop_later_checks(cli, monkeypatch):
    monkeypatch.setattr("hazecut.doctor.read_delivery_failures", lambda _: ["residents fails"])
    findings = run_checks(cli.config, time.time())
    assert [component for component, state, _ in findings if state == "fault"] == [
        "recipients",
        "broker",
    ]
