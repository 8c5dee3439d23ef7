"""`hazecut backup` and `hazecut restore`, on both stores."""

import importlib
import json
import pkgutil
import shutil
import time
from itertools import product
from zipfile import ZipFile

import polars as pl
import pytest

import hazecut_core.storage
from hazecut.backup.archive import MANIFEST_NAME, RECORD_TABLES
from hazecut.provisioning.sensors_file import write_locations
from hazecut_batch.nightly.runner import run_batch
from hazecut_broker.accounts import read_accounts, read_revoked_nodes
from hazecut_broker.certificates import build_ca_certificate
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import EPISODE_TYPE, RUN_TABLES
from hazecut_core.storage.tables import BOUNDARY, EPISODE, FRAME, READING, SENSOR_HOUR, Table
from hazecut_stream.rebuild import update_derived_data
from tests.support.hub_cli import HubCli

pytestmark = pytest.mark.usefixtures("zero_reload_timeout")


def seed_store(cli, days):
    town = Town(1, 24 * days, 6, start=truncate_to_hour(time.time()) - (days + 1) * DAY)
    settings = cli.settings
    write_locations(settings.sites[0].sensors, town.locations)
    with open_store(settings) as store:
        store.write(READING, "puli", town.generate_readings(1200).rename({"sensor": "node"}))
        update_derived_data(settings, store, settings.sites[0])
        run_batch(settings, store, time.time())


def test_restore_migrates_between_sqlite_and_influxdb(cli, influx, tmp_path):
    seed_store(cli, 14)
    cli.add_node("roof", "--device")
    tables = (READING, FRAME, BOUNDARY, EPISODE, *RUN_TABLES)
    before, backup_path = (
        {table.name: cli.read_rows(table) for table in tables},
        tmp_path / "hub.zip",
    )
    assert all(len(before[table.name]) for table in (FRAME, BOUNDARY, EPISODE_TYPE))

    cli("backup", backup_path)
    assert backup_path.stat().st_mode & 0o777 == 0o600
    original_settings = cli.config.read_text("utf-8")
    cli.config.write_text(
        original_settings.replace("[hub]", f'[hub]\nstore = "{influx.make_database_url()}"'),
        "utf-8",
    )
    cli("restore", backup_path)
    assert (cli.directory / "hazecut.from-backup.toml").read_text("utf-8") == original_settings

    cli("backup", backup_path)
    other_cli = HubCli(tmp_path / "elsewhere").init_hub()
    with open_store(other_cli.settings) as store:  # A nightly run precedes the restore.
        run_batch(other_cli.settings, store, time.time() + DAY)
    assert "puli/roof" in other_cli("restore", backup_path)
    assert other_cli.locations == cli.locations
    for read in (build_ca_certificate, read_accounts):
        assert read(other_cli.settings.hub.data) == read(cli.settings.hub.data)
    for hub, table in product((cli, other_cli), tables):
        assert hub.read_rows(table).equals(before[table.name]), table.name


def test_restore_recreates_deleted_hub_directory(cli, tmp_path):
    cli.add_node("roof", "--device")
    data_directory = cli.settings.hub.data
    (data_directory / "secrets" / "residents_url").write_text("json://127.0.0.1/hook")
    paths = [cli.config, cli.directory / "sensors.csv", *data_directory.glob("secrets/*")]
    before = {path: path.read_bytes() for path in paths}
    cli("backup", f"{tmp_path}/new/")
    shutil.rmtree(cli.directory)

    cli("restore", *tmp_path.glob("new/hazecut-*.zip"))
    assert {path: path.read_bytes() for path in paths} == before
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}
    assert "roof@puli:" in (data_directory / "mosquitto" / "passwords").read_text()


def test_restore_keeps_changes_made_after_backup(cli, tmp_path):
    def write_reading(pm25):
        row = pl.DataFrame({"time": [1_767_225_600], "node": ["kept"], "pm25": [pm25]})
        with open_store(cli.settings) as store:
            store.write(READING, "puli", row.with_columns(to_datetime()))

    for name in ("stolen", "renewed", "kept"):
        cli.add_node(name, "--device")
    write_reading(10.0)
    cli("backup", tmp_path / "old.zip")
    cli("node", "revoke", "stolen")
    cli.add_node("renewed", "--device", "--replace")
    cli.add_node("later", "--device")
    write_reading(11.0)
    data_directory = cli.settings.hub.data
    before = read_accounts(data_directory), cli.locations

    output = cli("restore", tmp_path / "old.zip")
    assert "0 of its 1 readings were missing" in output
    assert "admitted" not in output
    assert (read_accounts(data_directory), cli.locations) == before
    assert cli.read_rows()["pm25"].to_list() == [11.0]
    assert "stolen@" not in (data_directory / "mosquitto" / "passwords").read_text()


def test_newer_backup_revokes_account_restored_from_older(cli, tmp_path):
    cli.add_node("stolen", "--device")
    cli("backup", tmp_path / "old.zip")
    cli("node", "revoke", "stolen")
    cli("backup", tmp_path / "new.zip")
    new_cli = HubCli(tmp_path / "fresh")
    assert "puli/stolen" in new_cli("restore", tmp_path / "old.zip")
    new_cli("restore", tmp_path / "new.zip")
    assert read_revoked_nodes(new_cli.settings.hub.data) == {("puli", "stolen")}


def test_truncated_corrupt_or_newer_backup_changes_nothing(cli, tmp_path):
    path, new_cli = tmp_path / "hub.zip", HubCli(tmp_path / "fresh")
    cli("backup", path)
    valid_content = path.read_bytes()
    for content in (
        b"",
        valid_content[:-40],
        valid_content[:100] + bytes(20) + valid_content[120:],
    ):
        path.write_bytes(content)
        with pytest.raises(HazecutError, match="not a whole hazecut backup"):
            new_cli("restore", path)
    with ZipFile(path, "w") as archive:
        archive.writestr(MANIFEST_NAME, json.dumps({"version": 99}))
    with pytest.raises(HazecutError, match="upgrade hazecut"):
        new_cli("restore", path)
    assert not new_cli.directory.exists()


def test_backup_of_other_hub_or_site_is_rejected(cli, tmp_path):
    cli("backup", tmp_path / "hub.zip")
    with pytest.raises(HazecutError, match="has the site 'puli'"):
        HubCli(tmp_path / "other", "ren'ai").init_hub()("restore", tmp_path / "hub.zip")
    other_cli = HubCli(tmp_path / "rival").init_hub()
    other_cli.add_node("roof", "--device")
    before = build_ca_certificate(other_cli.settings.hub.data)
    with pytest.raises(HazecutError, match="another hub"):
        other_cli("restore", tmp_path / "hub.zip")
    assert build_ca_certificate(other_cli.settings.hub.data) == before


def test_manifest_keeps_released_field_names(cli, tmp_path):
    cli("backup", tmp_path / "hub.zip")
    with ZipFile(tmp_path / "hub.zip") as archive:
        manifest = json.loads(archive.read(MANIFEST_NAME))
    assert list(manifest) == ["version", "begun", "sites", "readings"]


def test_backup_does_not_overwrite_other_files(cli):
    with pytest.raises(HazecutError, match="not a backup"):
        cli("backup", cli.config)
    assert cli.settings.sites[0].name == "puli"


def test_history_without_raw_readings_survives_backup_and_restore(cli, influx, tmp_path):
    seed_store(cli, 3)
    with open_store(cli.settings) as store:
        store.delete_rows(READING, "puli", end=truncate_to_hour(time.time()) - 2 * DAY + 1500)
    cli("backup", tmp_path / "hub.zip")
    new_cli = HubCli(tmp_path / "new").init_hub("--store", influx.make_database_url())
    new_cli("restore", tmp_path / "hub.zip")
    assert new_cli.read_rows(FRAME)["time"].n_unique() == 72
    for table in (SENSOR_HOUR, FRAME, BOUNDARY, EPISODE):
        assert new_cli.read_rows(table).equals(cli.read_rows(table)), table.name


def test_restore_continues_after_retention_rejects_rows(cli, influx, tmp_path):
    times = [truncate_to_hour(time.time()) - days * DAY for days in (90, 1)]
    with open_store(cli.settings) as store:
        rows = pl.DataFrame({"time": times, "node": "roof", "pm25": [1.0, 2.0]})
        store.write(READING, "puli", rows.with_columns(to_datetime()))
    cli("backup", tmp_path / "hub.zip")
    url = influx.make_database_url()
    influx.send_post("query", q=f"CREATE DATABASE {url.rpartition('/')[2]} WITH DURATION 30d")
    new_cli = HubCli(tmp_path / "new").init_hub("--store", url)
    assert "retention policy" in new_cli("restore", tmp_path / "hub.zip")
    assert new_cli.read_rows()["pm25"].to_list() == [2]


def test_every_table_is_backed_up_unless_derived():
    table_names = {
        value.name
        for module in pkgutil.walk_packages(hazecut_core.storage.__path__, "hazecut_core.storage.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, Table)
    }
    derived_names = {"frame", "town_hour", "boundary", "episode", "hub_health", "open_alert"}
    derived_names |= {"current_site", "current_sensor", "write_probe"}
    assert table_names - derived_names == {table.name for table in (*RECORD_TABLES, *RUN_TABLES)}
