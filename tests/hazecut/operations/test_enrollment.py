"""`hazecut node`: accounts, bundles, the installer and the sensors file."""

import os
import subprocess
import sys
import time
import tomllib

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecut.provisioning.sensors_file import append_locations, write_locations
from hazecut_broker.accounts import read_accounts, read_revoked_nodes
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR, truncate_to_hour
from hazecut_core.model.wire import is_valid_name
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import NODE_HEALTH
from hazecut_edge import VERSION
from tests.support.hub_cli import HubCli

NAMES = st.text("aNA7 ,;'\"=-@台é", max_size=6).filter(is_valid_name)
pytestmark = pytest.mark.usefixtures("zero_reload_timeout")


def read_accounts_by_name(cli):
    return {name: account for (_, name), account in read_accounts(cli.settings.hub.data).items()}


def test_installer_copies_files_and_keeps_password_private(cli, tmp_path):
    name = 'o\'hare "roof" $(x)'
    cli.add_node(name, "--model", "pms5003t", "--port", "/dev/ttyUSB0")
    assert (cli.directory / f"bundles/puli/{name}.tar.gz").stat().st_mode & 0o777 == 0o600
    bundle, root = cli.unpack_bundle(name, tmp_path), tmp_path / "SD card"
    for _ in range(2):
        process = subprocess.run(
            ["sh", bundle / "install.sh", "--prefix", root], capture_output=True, check=True
        )
    assert b"do_serial_hw" in process.stdout

    config_path = root / "etc/hazecut/node.toml"
    node = tomllib.loads(config_path.read_text("utf-8"))
    assert config_path.stat().st_mode & 0o777 == 0o600
    assert (node["node"], node["model"], node["port"]) == (name, "PMS5003T", "/dev/ttyUSB0")
    assert node["data"].startswith("/var/lib/hazecut-node/")
    assert os.access(root / "usr/local/bin/hazecut-node", os.X_OK)
    unit = (root / "etc/systemd/system/hazecut-node.service").read_text()
    for path in ("opt/hazecut/hazecut-node.pyz", "etc/hazecut/node.toml", "etc/hazecut/ca.pem"):
        assert f"/{path}" in unit
        assert (root / path).is_file()
    program = [sys.executable, "-I", "-S", root / "opt/hazecut/hazecut-node.pyz", "--version"]
    assert subprocess.check_output(program, text=True).strip() == VERSION
    assert not any(b"PRIVATE KEY" in path.read_bytes() for path in bundle.iterdir())


def test_node_list_enrolls_only_new_names(cli, tmp_path):
    list_path = tmp_path / "nodes.csv"
    list_path.write_text("Node;Lat;Lon\n007;23,97;120,96\n學校;23,98;120,97\n", "utf-16")
    cli("node", "add", "--from", list_path)
    before = read_accounts_by_name(cli)
    list_path.write_text("node,lat,lon\n007,23.97,120.96\nfar,24.97,120.97\nspare,,\n")
    output = cli("node", "add", "--from", list_path)

    after = read_accounts_by_name(cli)
    assert list(after) == ["007", "學校", "far", "spare"]
    assert after["007"] == before["007"]
    assert [location.sensor for location in cli.locations] == ["007", "學校", "far"]
    assert "far is 107.2 km outside" in output
    assert "spare joins the grid once" in output


def test_repeated_node_list_does_not_restore_revoked_node(cli):
    for name in ("kept", "stolen"):
        cli.add_node(name, "--device")
    cli("node", "revoke", "stolen")
    before = read_accounts_by_name(cli)
    arguments = ["add", "--device", "--from", cli.directory / "sensors.csv"]
    assert "Skipped 2 of the listed names" in cli("node", *arguments)
    assert read_accounts_by_name(cli) == before
    cli("node", *arguments, "--replace")
    assert [
        name for name, account in read_accounts_by_name(cli).items() if account != before[name]
    ] == ["kept"]


def test_invalid_name_in_list_enrolls_nothing(cli, tmp_path):
    (tmp_path / "nodes.csv").write_text("sensor,lat,lon\na,23.97,120.96\nb/c,23.98,120.97\n")
    with pytest.raises(HazecutError, match="'b/c' cannot name a node"):
        cli("node", "add", "--from", tmp_path / "nodes.csv")
    assert (read_accounts_by_name(cli), cli.locations) == ({}, [])
    assert not (cli.directory / "bundles").exists()


def test_move_and_replace_append_to_location_history(cli):
    cli.add_node("roof", "--device")
    original_account = read_accounts_by_name(cli)["roof"]
    cli("node", "move", "roof", "--lat", 23.98, "--lon", 120.95, "--since", "2026-01-05T08:00")
    assert read_accounts_by_name(cli)["roof"] == original_account
    start_time = int(time.time())
    cli("node", "add", "roof", "--device", "--replace")
    assert read_accounts_by_name(cli)["roof"].password_hash != original_account.password_hash
    cli("node", "revoke", "roof")
    cli.add_node("roof", "--device")

    start, moved, replaced, returned = cli.locations
    assert start == Location("roof", 23.97, 120.96)
    assert moved == Location("roof", 23.98, 120.95, 1_767_571_200)  # Midnight in UTC.
    assert (replaced.lat, returned.lat) == (23.98, 23.97)
    assert start_time <= replaced.since < returned.since
    assert not read_accounts_by_name(cli)["roof"].revoked


def test_same_name_in_two_sites_is_independent(cli):
    cli.add_node("roof", "--device")
    second_site = '[[site]]\nname = "ren ai"\ncentre = [24, 121.1]\n'
    cli.config.write_text(cli.config.read_text("utf-8") + second_site, "utf-8")
    arguments = ["node", "add", "roof", "--device", "--site", "ren ai", "--lat", 24, "--lon", 121.1]
    with pytest.raises(HazecutError, match="its own file"):
        cli(*arguments)
    cli.config.write_text(cli.config.read_text("utf-8") + 'sensors = "b.csv"', "utf-8")
    (cli.directory / "b.csv").write_text("sensor,lat,lon")
    cli(*arguments)
    cli("node", "revoke", "roof", "--site", "ren ai")
    assert read_revoked_nodes(cli.settings.hub.data) == {("ren ai", "roof")}
    assert cli.locations == [Location("roof", 23.97, 120.96)]


def test_names_are_unicode_normalized(cli):
    cli.add_node("Krako\u0301w", "--device")
    cli("node", "revoke", "Kraków")
    assert list(cli.list_nodes()) == ["Kraków"]


def test_move_preserves_custom_columns(cli):
    sensors = cli.directory / "sensors.csv"
    sensors.write_bytes("Host;Longitude;Latitude;Name\r\nMüller, 2nd floor;120,9;23,9;a".encode())
    cli("node", "move", "a", "--lat", 23.95, "--lon", 120.95, "--since", "2026-01-05T00:00Z")
    assert sensors.read_text("utf-8").splitlines() == [
        "Host;Longitude;Latitude;Name;since",
        "Müller, 2nd floor;120,9;23,9;a",
        ";120.95;23.95;a;2026-01-05T00:00:00Z",
    ]


@settings(max_examples=25)
@given(st.lists(NAMES, max_size=4, unique=True))
def test_names_round_trip_through_sensors_file(tmp_path, names):
    site = Site(name="puli", centre=(24, 121), sensors=tmp_path / "sensors.csv")
    locations = [Location(name, -23.5, 120.25) for name in names]
    write_locations(site.sensors, [])
    for location in locations:
        append_locations(site, [location])
    assert load_site_locations(site) == locations


@pytest.fixture(scope="module")
def cli_with_device(tmp_path_factory):
    cli = HubCli(tmp_path_factory.mktemp("hub")).init_hub()
    cli.add_node("roof", "--device")
    return cli


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("add roof --device", "enrolled already"),
        ("add rof --replace", "did you mean 'roof'"),
        ("add roof --replace", "is a device"),
        ("add a+b", "cannot name a node"),
        ("add new --lat 120 --lon 23", "from -90 to 90"),
        ("add new --lat 23", "--lon"),
        ("add new --lat nan --lon 120", "from -90 to 90"),
        ("add new --lat 23 --lon 120 --since yesterday", "write it like"),
        ("add new --model PMS9", "PMS7003"),
        ("add new --interval 0", "interval"),
        ("add new --site other", "no site is named"),
        ("add", "either a NAME"),
        ("move nobody --lat 23 --lon 120", "has no node 'nobody'"),
        ("revoke Roof", "did you mean 'roof'"),
    ],
)
def test_invalid_argument_is_reported_and_changes_nothing(
    cli_with_device, arguments, expected_error
):
    cli = cli_with_device
    before = read_accounts_by_name(cli), cli.locations
    with pytest.raises(HazecutError, match=expected_error):
        cli("node", *arguments.split())
    assert (read_accounts_by_name(cli), cli.locations) == before


def test_list_sorts_nodes_by_severity(cli):
    for name in ("fine", "quiet", "slow", "new", "stolen"):
        cli.add_node(name, "--device")
    cli("node", "add", "press", "--subscriber")
    cli("node", "revoke", "stolen")
    now = time.time()
    health = pl.DataFrame(
        {
            "node": ["fine", "quiet", "slow", "stolen"],
            "last_reading": [now, now - 5 * HOUR, now, now - 9 * HOUR],
            "backlog": [0.0, 0.0, 900.0, 0.0],
            "trouble": [0.0, 0.0, 3.0, 8.0],
            "summary": ["ok", "ok", "\x1b[2J900 readings behind", "silent"],
        }
    ).with_columns(time=truncate_to_hour(now), interval=60.0)
    with open_store(cli.settings) as store:
        store.write(NODE_HEALTH, "puli", health.with_columns(to_datetime()))

    assert [(name, row["state"]) for name, row in cli.list_nodes().items()] == [
        ("quiet", "silent"),
        ("new", "never heard"),
        ("slow", "behind"),
        ("fine", "ok"),
        ("press", "admitted"),
        ("stolen", "revoked"),
    ]
    output = cli("node", "list")
    assert "5 h ago" in output
    assert "\x1b" not in output
