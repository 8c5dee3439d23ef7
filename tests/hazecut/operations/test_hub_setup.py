"""`hazecut init` and `hazecut broker`."""

import re

import pytest

from hazecut_broker.accounts import read_revoked_nodes
from hazecut_broker.login import build_hub_login, is_login_accepted
from hazecut_core.config.loading import load_settings
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location
from tests.support.hub_cli import HubCli, run_command
from tests.support.servers import find_free_port, is_listening, wait_until


def test_default_hub_uses_embedded_broker_and_directory_name(tmp_path):
    run_command("init", tmp_path / "santiago", "--centre", "-33.45, -70.67")
    cli = HubCli(tmp_path / "santiago", "santiago")
    settings = cli.settings
    assert settings.get_site("santiago").centre == (-33.45, -70.67)
    assert (settings.hub.address, settings.hub.broker, settings.hub.store) == (None, None, None)
    assert cli.locations == []
    with pytest.raises(HazecutError, match='set address = "HOST"'):
        cli.add_node("roof")


@pytest.mark.parametrize("name", ["a b,c=d", "台中", 'say "hi" $name', "🌫"])
def test_site_name_round_trips(tmp_path, name):
    run_command("init", tmp_path, "--site", name, "--centre", "24,121")
    assert load_settings(tmp_path / "hazecut.toml").sites[0].name == name


def test_grid_fits_sensors_file(tmp_path):
    (tmp_path / "mine.csv").write_text("Name;Latitude;Longitude\na;50,0;19,9\nb;50,1;20,0\n")
    run_command("init", tmp_path / "hub", "--sensors", tmp_path / "mine.csv")
    cli = HubCli(tmp_path / "hub", "hub")
    assert cli.locations == [Location("a", 50.0, 19.9), Location("b", 50.1, 20.0)]
    assert (cli.settings.sites[0].centre, cli.settings.sites[0].size_km) == ((50.05, 19.95), 11.2)


def test_sensor_without_account_can_be_revoked(tmp_path):
    (tmp_path / "sensors.csv").write_text("sensor,lat,lon\nold,24,121\n")
    run_command("init", tmp_path, "--site", "puli")
    assert "does not manage the broker's accounts" in HubCli(tmp_path)("node", "revoke", "old")
    assert read_revoked_nodes(tmp_path / "data") == {("puli", "old")}


def test_commented_settings_are_valid(tmp_path):
    run_command("init", tmp_path, "--centre", "24,121")
    path = tmp_path / "hazecut.toml"
    path.write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", path.read_text("utf-8")), "utf-8")
    settings = load_settings(path)
    assert (settings.hub.address, settings.recipients[0].name) == ("hub.example.org", "operator")


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        (["--centre", "121,24"], "latitude comes first"),
        (["--centre", "puli"], "23.97,120.97"),
        (["--site", "a/b"], "cannot name a site"),
        (["--site", ""], "cannot name a site"),
        (["--timezone", "Taipei"], "Asia/Taipei"),
        (["--cells", "1"], "cells"),
        (["--address", "hub.example.org:8883"], "no port"),
        (["--address", "0.0.0.0"], "nodes can reach"),
        (["--address", "192.168.1.300"], "host name or an IP"),
        (["--address", "localhost", "--broker", "mqtts://localhost"], "use mqtt://"),
        (["--store", "localhost:8086"], "URL such as"),
        (["--sensors", "missing.csv"], "missing.csv"),
        (["--feed", "purpleair"], "--feed takes sensor.community"),
        (["--index", "mars"], "index"),
        (["--ingest", "8443"], "HOST:PORT"),
    ],
)
def test_invalid_option_is_reported_and_writes_nothing(tmp_path, options, expected_error):
    with pytest.raises(HazecutError, match=expected_error):
        run_command("init", tmp_path / "hub", "--centre", "24,121", *options)
    assert not (tmp_path / "hub").exists()


def test_existing_hub_is_not_overwritten(cli):
    before = cli.config.read_bytes()
    with pytest.raises(HazecutError, match="already exists"):
        cli.init_hub()
    assert cli.config.read_bytes() == before


def test_broker_command_runs_embedded_broker_until_stopped(tmp_path):
    port = find_free_port()
    run_command("init", tmp_path, "--centre", "24,121", "--broker-port", port)
    cli = HubCli(tmp_path)
    with cli.create_process("broker") as broker:
        wait_until(lambda: is_listening(port))
        assert is_login_accepted(build_hub_login(cli.settings))
        broker.stop()
        assert broker.process.returncode == 0


@pytest.mark.parametrize(
    ("options", "expected_index"),
    [
        (["--timezone", "Asia/Taipei"], "tw"),
        (["--timezone", "Asia/Taipei", "--index", "us"], "us"),
        ([], None),
    ],
)
def test_index_follows_time_zone_unless_given(tmp_path, options, expected_index):
    run_command("init", tmp_path, "--centre", "24,121", *options)
    site = HubCli(tmp_path).settings.sites[0]
    assert (site.index, site.alerts.unhealthy, site.feeds) == (expected_index, 36, ())


def test_tile_url_is_written_and_announced_unless_declined(tmp_path):
    output = run_command("init", tmp_path / "a", "--centre", "24,121")
    assert "fetch map tiles from tile.openstreetmap.org" in output
    expected_url = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
    assert HubCli(tmp_path / "a").settings.hub.tile_url == expected_url
    run_command("init", tmp_path / "b", "--centre", "24,121", "--tile-url", "none")
    assert HubCli(tmp_path / "b").settings.hub.tile_url is None
