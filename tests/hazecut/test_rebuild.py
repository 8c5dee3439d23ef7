"""A rebuild averages again exactly the days that need it, on both stores."""

from contextlib import closing

import polars as pl
import pytest

from hazecut.maintenance import maintain_store
from hazecut_core.analysis import pipeline
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.tables import READING, SENSOR_HOUR
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState
from hazecut_stream.windowing import replay
from hazecut_stream.windowing.averaged_days import AVERAGED_DAY
from hazecut_stream.windowing.revision import add_readings
from tests.support.hub import assert_derived_from, read_stored_readings, write_settings

TOWN = Town(seed=3, hours=3 * 24, sensors=4)
READINGS = TOWN.generate_readings(1800).with_columns(humidity=pl.lit(60.0))
NOW = TOWN.end + 8 * HOUR


@pytest.fixture
def settings(tmp_path, store):
    settings = write_settings(tmp_path, TOWN.locations, site_lines="cells = 3")
    with closing(HubState(settings.hub.data)) as state:
        add_readings(store, state, "town", READINGS)
    update_derived_data(settings, store, settings.sites[0], lambda: NOW)
    return settings


@pytest.fixture
def rebuild(store, monkeypatch):
    """Check the derived data, and return the indices of the town's days that were averaged."""
    periods, recompute_means = [], replay.recompute_means
    monkeypatch.setattr(
        replay, "recompute_means", lambda *args: periods.append(args[2:]) or recompute_means(*args)
    )

    def run_rebuild(settings, from_scratch=True):
        periods.clear()
        site = settings.sites[0]
        update_derived_data(settings, store, site, lambda: NOW, from_scratch=from_scratch)
        assert_derived_from(read_stored_readings(store), settings, store)
        days = enumerate(range(TOWN.start, TOWN.end, DAY))
        return [i for i, day in days if any(a < day + DAY and day < b for a, b in periods)]

    return run_rebuild


def test_unchanged_readings_are_not_read(settings, rebuild, tmp_path):
    assert rebuild(settings) == []
    changed = write_settings(tmp_path, TOWN.locations, site_lines="cells = 4")
    assert rebuild(changed, from_scratch=False) == []


def test_edited_reading_is_averaged_even_after_compaction(settings, store, rebuild):
    row = READINGS.filter(to_epoch_seconds() == TOWN.start + DAY).head(1).rename({"sensor": "node"})
    store.write(READING, "town", row.with_columns(pm25=77.0))  # Marks nothing, as SQL would not.
    assert rebuild(settings) == [1]
    store.write(READING, "town", row.with_columns(pm25=55.0))
    maintain_store(settings, store, settings.sites, NOW)
    assert 1 in rebuild(settings)
    assert rebuild(settings) == []


def test_deleted_sensor_hour_is_averaged(settings, store, rebuild):
    store.delete_rows(SENSOR_HOUR, "town", TOWN.start, TOWN.start + HOUR)
    assert rebuild(settings) == [0]


def test_new_analysis_version_averages_every_day(settings, rebuild, monkeypatch):
    monkeypatch.setattr(pipeline, "VERSION", pipeline.VERSION + 1)
    assert rebuild(settings, from_scratch=False) == [0, 1, 2]


def test_nightly_run_records_days_that_closed_live(settings, store, rebuild):
    store.delete_rows(AVERAGED_DAY, "town")
    maintain_store(settings, store, settings.sites, NOW)
    assert rebuild(settings) == []
