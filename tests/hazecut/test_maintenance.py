"""Retention, compaction and the disk estimate, through the commands and on both stores."""

import shutil
import time
from contextlib import closing

import polars as pl
import pytest

from hazecut.doctor import run_checks
from hazecut.maintenance import maintain_store
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, format_iso
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.disk import estimate_disk_life
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import READING
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import add_readings
from tests.support.hub import (
    assert_derived_from,
    read_stored_readings,
    run_processor,
    write_settings,
)
from tests.support.servers import wait_until
from tests.support.webhook import Webhook

TOWN = Town(seed=2, hours=8 * 24, sensors=5, start=int(time.time()) // DAY * DAY - 9 * DAY)
READINGS = TOWN.generate_readings(1200).with_columns(wind_speed=pl.lit(2.0))
NOW = TOWN.end + 120
RETENTION = "cells = 3\n[site.retention]\nraw_days = 3"


def store_readings(settings, store, rows):
    with closing(HubState(settings.hub.data)) as state:
        add_readings(store, state, "town", rows)


def derive_and_maintain(settings, store, now=NOW):
    update_derived_data(settings, store, settings.sites[0], lambda: now)
    maintain_store(settings, store, settings.sites, now)


@pytest.mark.parametrize("uses_influx", [False, True])
def test_hourly_history_survives_expiry_rebuild_and_restore(
    request, tmp_path, hazecut, uses_influx
):
    hub = {"store": request.getfixturevalue("influx").make_database_url()} if uses_influx else {}
    settings = write_settings(tmp_path, TOWN.locations, site_lines=RETENTION, **hub)
    with open_store(settings) as store:
        store_readings(settings, store, READINGS)
        hazecut("batch")
        assert 3 * DAY <= time.time() - store.get_first_time(READING, "town") < 3 * DAY + 4000
        hazecut("rebuild")
        assert_derived_from(READINGS, settings, store)
    hazecut("export", "sensor-hours", "--to", format_iso(TOWN.start + DAY)[:10], "--out", "a.csv")
    hazecut("backup", "backup.zip")
    restored = write_settings(tmp_path / "restored", TOWN.locations, site_lines=RETENTION)
    hazecut("restore", "backup.zip", "--config", restored.path)
    with open_store(restored) as store:
        assert_derived_from(READINGS, restored, store)
        assert len(read_weather(store, "town")) == 8 * 24


def test_nothing_expires_by_default(tmp_path, store):
    settings = write_settings(tmp_path, TOWN.locations, site_lines="cells = 3")
    store.write(READING, "town", READINGS.rename({"sensor": "node"}))
    derive_and_maintain(settings, store, NOW + 1000 * DAY)
    assert len(read_stored_readings(store)) == len(READINGS)


def test_readings_expire_only_once_their_hours_are_derived(tmp_path, store):
    settings = write_settings(tmp_path, TOWN.locations, site_lines=RETENTION)
    is_late = to_epoch_seconds() < TOWN.start + DAY
    store_readings(settings, store, READINGS.filter(~is_late))
    derive_and_maintain(settings, store)
    store_readings(settings, store, READINGS.filter(is_late))
    maintain_store(settings, store, settings.sites, NOW)
    assert store.get_first_time(READING, "town") == TOWN.start
    derive_and_maintain(settings, store)
    assert store.get_first_time(READING, "town") > TOWN.start + 4 * DAY
    assert_derived_from(READINGS, settings, store)


def test_disk_estimate_reaches_doctor_and_operator(request, tmp_path, mosquitto, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=2_868_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr("hazecut.doctor._MIN_FREE_BYTES", 0)
    webhook = Webhook()
    recipient = f'[[recipient]]\nname = "operator"\nkinds = ["dark"]\nurl = "{webhook.url}"'
    settings = write_settings(tmp_path, TOWN.locations, site_lines=recipient, broker=mosquitto.url)
    store = open_store(settings)
    request.addfinalizer(store.close)
    assert estimate_disk_life(settings, store, NOW) is None
    store_readings(settings, store, READINGS)
    derive_and_maintain(settings, store)
    summary = estimate_disk_life(settings, store, NOW).format_summary()
    assert summary == "at about 0.3 MB a day, the disk lasts about 10 days"
    assert any(summary in message for *_, message in run_checks(settings.path, NOW))
    with webhook, run_processor(settings, store, lambda: NOW):
        (message,) = wait_until(lambda: webhook.received)
    assert "lasts about 10 more days" in message["message"]
