"""Checks of `deploy/` that need no Docker engine and no running systemd."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hazecut_broker.mosquitto.config import get_mosquitto_directory
from hazecut_core.config.loading import load_settings
from hazecut_core.config.secrets import read_secret
from hazecut_core.errors import UnavailableError
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.influx_accounts import fetch_anonymous_status
from hazecut_core.storage.influx_http import InfluxHttp
from tests.support.hub_cli import HubCli
from tests.support.programs import require_program
from tests.support.servers import Influx, find_program

DEPLOY_SOURCE = Path(__file__).parents[2] / "deploy"


def find_compose_command():
    docker = find_program("docker")
    if docker and subprocess.run([docker, "compose", "version"], check=False).returncode == 0:
        return [docker, "compose"]
    return [require_program("docker-compose")]


@pytest.fixture(scope="module")
def deploy_directory(tmp_path_factory):
    """A copy of `deploy/` after setup.sh, with a fake `docker` that runs `hazecut init`."""
    root = tmp_path_factory.mktemp("checkout")
    directory = shutil.copytree(
        DEPLOY_SOURCE, root / "deploy", ignore=shutil.ignore_patterns("hub", ".env")
    )
    (root / "docker").write_text(
        '#!/bin/sh\n[ "$2" = run ] || exit 0\nshift 8\n'
        f'chown "$(id -u)" hub; exec "{sys.executable}" -m hazecut init hub "$@"'
    )
    (root / "docker").chmod(0o755)
    options = ["--site", "puli", "--centre", "24,121", "--address", "hub.example.org"]
    subprocess.run(
        ["sh", directory / "setup.sh", *options, "--tls-port", "8884"],
        env=os.environ | {"PATH": f"{root}:{os.environ['PATH']}"},
        check=True,
    )
    return directory


@pytest.fixture(scope="module")
def services(deploy_directory):
    arguments = [*find_compose_command(), "config"]
    process = subprocess.run(arguments, cwd=deploy_directory, capture_output=True, check=True)
    return yaml.safe_load(process.stdout)["services"]


def test_only_tls_port_is_published_beyond_loopback(services):
    ports = [
        (name, port) for name, service in services.items() for port in service.get("ports", [])
    ]
    public_ports = [(name, port["target"]) for name, port in ports if "127.0.0.1" not in str(port)]
    assert public_ports == [("mosquitto", 8884)]


def test_images_are_pinned_and_build_context_exists(services):
    images = [service["image"] for name, service in services.items() if name != "hub"]
    images += re.findall(r"FROM (\S+)", (DEPLOY_SOURCE / "Dockerfile").read_text())
    assert len(images) == 4
    assert all(re.search(r":\d+\.\d+\.\d+", image) for image in images)
    for name in re.findall(r"(?m)^!(.+)", (DEPLOY_SOURCE / "Dockerfile.dockerignore").read_text()):
        assert (DEPLOY_SOURCE.parent / name).exists()


def test_services_match_generated_settings(deploy_directory, services):
    settings = load_settings(deploy_directory / "hub" / "hazecut.toml")
    broker, hub, grafana = services["mosquitto"], services["hub"], services["grafana"]
    assert str(get_mosquitto_directory(settings)) in str(broker["volumes"])
    mosquitto_config = (get_mosquitto_directory(settings) / "mosquitto.conf").read_text()
    assert f"listener 1883 {broker['hostname']}\n" in mosquitto_config
    assert broker["user"] == hub["user"]
    assert not hub["user"].startswith("0:")

    environment = grafana["environment"]
    assert (
        settings.hub.store
        == f"{environment['HAZECUT_STORE_URL']}/{environment['HAZECUT_STORE_DATABASE']}"
    )
    source = (DEPLOY_SOURCE / "grafana/provisioning/datasources/hazecut.yaml").read_text()
    assert set(re.findall(r"HAZECUT_\w+", source)) == {
        key for key in environment if key.startswith("HAZECUT")
    }
    password = environment["HAZECUT_GRAFANA_PASSWORD"]
    assert password == hub["environment"]["HAZECUT_GRAFANA_PASSWORD"]
    assert len({password, environment["GF_SECURITY_ADMIN_PASSWORD"]}) == 2
    assert len(password) == 48
    assert (deploy_directory / ".env").stat().st_mode & 0o777 == 0o600


def test_systemd_units_are_valid_and_sandboxed(tmp_path):
    analyze = require_program("systemd-analyze")
    for unit in DEPLOY_SOURCE.glob("systemd/hazecut*"):
        text = re.sub(r"/opt/hazecut/bin/hazecut|/usr/bin/python3", "/bin/true", unit.read_text())
        (tmp_path / unit.name).write_text(text)
    units = sorted(tmp_path.iterdir())
    verification = subprocess.run([analyze, "verify", *units], capture_output=True, check=True)
    assert b"hazecut" not in verification.stdout + verification.stderr
    for name in ("hazecut.service", "hazecut-node.service"):
        arguments = [analyze, "security", "--offline=true", "--threshold=25", tmp_path / name]
        subprocess.run(arguments, capture_output=True, check=True)


def test_new_influxdb_gets_admin_and_read_only_accounts(tmp_path, monkeypatch):
    require_program("influxd")
    drop_in = (DEPLOY_SOURCE / "systemd/influxdb-hazecut.conf").read_text()
    for name, value in re.findall(r"Environment=(\w+_ENABLED)=(.+)", drop_in):
        monkeypatch.setenv(name, value)
    with Influx(tmp_path / "influx") as influx:
        url = influx.make_database_url()
        settings = HubCli(tmp_path / "hub").init_hub("--store", url).settings
        for _ in range(2):
            open_store(settings).close()
        assert fetch_anonymous_status(url) == 401

        password = read_secret(settings.hub.data, "grafana_password")
        grafana = InfluxHttp(url, "grafana", password)
        assert list(grafana.run_query("SELECT * FROM hazecut_schema"))
        with pytest.raises(UnavailableError, match="403"):
            grafana.write(b"reading pm25=1")
        with pytest.raises(UnavailableError, match="403"):
            list(grafana.run_query("DROP MEASUREMENT hazecut_schema"))
    for secret in (password, read_secret(settings.hub.data, "store_password")):
        assert secret not in influx.log.read_text()
