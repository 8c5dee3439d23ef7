"""Everything that release 0.1.0 stored opens whole."""

import json
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecut_broker.accounts import read_accounts
from hazecut_core.config.loading import load_settings
from hazecut_core.storage import tables
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries import runs
from hazecut_edge.spool.queue import Spool
from hazecut_edge.uplink.delivery import DeliverySession
from hazecut_stream.state import HubState
from tests.support.hub import (
    Device,
    ManualClock,
    assert_derived_from,
    read_stored_readings,
    run_processor,
    wait_until_settled,
    write_settings,
)
from tests.support.servers import wait_until
from tests.support.webhook import Webhook

RELEASE_TIME = 1_768_442_520
CLOSED_UNTIL = RELEASE_TIME - 120
ALERT_ID = "town-unhealthy-20260115T0100Z"
ROW_COUNTS = {
    "reading": 2032,
    "unplaced": 2,
    "sensor_hour": 2029,
    "frame": 5408,
    "town_hour": 338,
    "boundary": 32,
    "episode": 33,
    "node_health": 7,
    "rejection": 1,
    "hub_health": 1,
    "batch_run": 1,
    "episode_type": 5,
    "typed_episode": 32,
    "typed_hour": 336,
    "station": 6,
}
TABLES = {
    table.name: table
    for module in (tables, runs)
    for table in vars(module).values()
    if isinstance(table, tables.Table)
}
# Written with the wall clock or a random id, so they differ between the two stores' fixtures.
VOLATILE_TABLES = ("hub_health", "node_health")


@pytest.fixture
def released_rows(release_directory):
    """Each table as plain SQL reads it, before any migration."""
    with closing(sqlite3.connect(release_directory / "hub/data/store.sqlite")) as connection:
        return {
            name: pl.read_database(f"SELECT * FROM {name}", connection, infer_schema_length=None)
            for name in ROW_COUNTS
        }


@pytest.fixture(params=["sqlite", "influx"])
def config_path(request, release_directory, released_rows):
    path = release_directory / "hub/hazecut.toml"
    if request.param == "influx":
        influx = request.getfixturevalue("influx")
        url = influx.make_database_url()
        database = url.rpartition("/")[2]
        influx.send_post("query", q=f"CREATE DATABASE {database}")
        lines = (release_directory / "influxdb.lp").read_bytes()
        influx.send_post("write", lines, db=database, precision="ms")
        replace_text(path, "[hub]", f'[hub]\nstore = "{url}"')
        (release_directory / "hub/data/store.sqlite").unlink()
    return path


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def assert_table_equal(store, name, expected):
    table = TABLES[name]
    actual = store.read(table, "town").with_columns(pl.col("time").dt.epoch("ms"))
    assert len(actual) == ROW_COUNTS[name]
    if name not in VOLATILE_TABLES:
        expected = expected.drop("site").sort("time", *table.tags)
        assert_frame_equal(actual.select(expected.columns), expected, check_dtypes=False)


def test_store_returns_every_row(config_path, released_rows):
    with open_store(load_settings(config_path)) as store:
        for name, expected in released_rows.items():
            assert_table_equal(store, name, expected)
        nightly_run = runs.load_run(store, "town")
    assert len(nightly_run.typing.types) == 5
    assert nightly_run.typing.geis.shape == (32, 4, 4)
    assert nightly_run.stations is not None


def test_state_keeps_progress_checkpoints_and_pending_replay(release_directory):
    with closing(HubState(release_directory / "hub/data")) as state:
        assert state.get_progress("town").closed_until == CLOSED_UNTIL
        assert state.find_checkpoint_before("town", CLOSED_UNTIL)[0] == CLOSED_UNTIL - 7200
        assert [dirty_range[1:] for dirty_range in state.list_dirty_ranges("town")] == [
            (1_768_327_200, 1_768_330_800)
        ]


def test_hub_finishes_pending_replay_and_delivers_waiting_alert_once(config_path, mosquitto):
    with Webhook() as webhook:
        replace_text(config_path, "json://127.0.0.1:9/hook", webhook.url)
        replace_text(config_path, "[hub]", f'[hub]\nbroker = "{mosquitto.url}"')
        settings = load_settings(config_path)
        with open_store(settings) as store:
            with run_processor(settings, store, ManualClock(RELEASE_TIME)):
                wait_until_settled(settings, CLOSED_UNTIL)
                wait_until(lambda: webhook.received)
            assert_derived_from(read_stored_readings(store), settings, store)
    (message,) = webhook.received
    assert ALERT_ID in message["message"]


def test_accounts_keep_kinds_and_revocations(release_directory):
    accounts = read_accounts(release_directory / "hub/data")
    assert {name: (account.kind, account.revoked) for (_, name), account in accounts.items()} == {
        "roof": ("node", False),
        "n00": ("device", False),
        "website": ("subscriber", False),
        "old": ("node", True),
    }
    assert all(account.password_hash.startswith("$7$101$") for account in accounts.values())


def test_backup_restores_records_nightly_run_and_accounts(
    release_directory, released_rows, hazecut, tmp_path
):
    hazecut("restore", release_directory / "backup.zip")
    settings = load_settings(tmp_path / "hazecut.toml")
    with open_store(settings) as store:
        for name in ("reading", "unplaced", "rejection", "episode_type", "typed_episode"):
            assert_table_equal(store, name, released_rows[name])
        assert_derived_from(read_stored_readings(store), settings, store)
    assert read_accounts(settings.hub.data) == read_accounts(release_directory / "hub/data")


def test_spool_keeps_readings_and_accepts_released_confirmations(release_directory):
    spool = Spool(release_directory / "node", b"c" * 16)
    readings = list(spool.iter_readings())
    expected_pm25 = [7.5, 8.5, 20.25, 21.25, 22.25, 23.25, 24.25]
    assert [reading.values["pm25"] for reading in readings] == expected_pm25
    assert [reading.source for reading in readings] == ["unset"] * 2 + ["ntp"] * 5
    assert readings[-1].time == 1_768_442_040
    assert list(spool.unconfirmed) == [0, 1, 4, 5, 6]
    delivery = DeliverySession(spool, 60)
    for message in json.loads((release_directory / "wire.json").read_text()):
        if message["channel"] == "confirm":
            delivery.handle_confirmation(message["payload"].encode(), 0)
    assert not spool.unconfirmed


def test_released_node_delivers_to_this_hub(release_directory, store, mosquitto, tmp_path):
    messages = json.loads((release_directory / "wire.json").read_text())
    settings = write_settings(tmp_path / "hub", broker=mosquitto.url)
    with (
        run_processor(settings, store, ManualClock(RELEASE_TIME)),
        Device(mosquitto.port) as device,
    ):
        for message in messages:
            if message["channel"] != "confirm":
                device.publish_payload("roof", message["payload"].encode(), message["channel"])
        reply = device.request_confirmation("roof")
        confirmations = device.get_payloads("confirm")
    assert (reply["v"], reply["time"], reply["restores"]) == (1, RELEASE_TIME, [])
    confirmed = {
        sequence_number
        for confirmation in confirmations
        for first, last in confirmation.get("stored", [])
        for sequence_number in range(first, last + 1)
    }
    assert confirmed == {0, 1, 4, 5, 6}
    assert read_stored_readings(store)["pm25"].to_list() == [22.25, 23.25, 24.25]
    assert store.read(tables.UNPLACED, "town")["pm25"].to_list() == [7.5, 8.5]
