"""The nightly run: results, atomicity, caches and isolation of failures."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from filelock import FileLock
from msgspec import structs
from polars.testing import assert_frame_equal

from hazecut_batch.nightly.runner import run_batch
from hazecut_batch.stations import stored_days
from hazecut_batch.stations.daily_means import compute_daily_means
from hazecut_batch.types import stored_maps
from hazecut_batch.types.pipeline import NO_MODEL_NOTE, classify_episodes
from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import (
    BATCH_RUN,
    RUN_TABLES,
    get_last_run_time,
    load_run,
    load_types,
    save_run,
)
from hazecut_core.storage.queries.series import read_episodes
from hazecut_core.storage.tables import READING, SENSOR_HOUR
from tests.support.batch_hub import READINGS, TOWN, store_analysis, write_settings

NOW = TOWN.end + 600


def test_stored_run_round_trips_and_matches_offline_analysis(store, tmp_path):
    name = '.."b" c'
    settings = write_settings(
        tmp_path, [name], site_toml='types.names = { 2 = "=埔里, \\\\ \\"x\\"" }'
    )
    analysis = store_analysis(store, settings.sites[0])
    run = run_batch(settings, store, NOW)[name]

    finished = read_episodes(store, name)[:-1]
    offline = classify_episodes(analysis.frames, finished, settings.sites[0].area, "Asia/Taipei")
    loaded = load_run(store, name)
    assert_frame_equal(loaded.typing.episodes, offline.episodes)
    assert_frame_equal(loaded.typing.indices, offline.indices)
    assert loaded.typing.geis == pytest.approx(offline.geis, abs=1e-4)
    assert loaded.notes == [NO_MODEL_NOTE]
    assert_frame_equal(loaded.stations.stations, run.stations.stations)
    assert loaded.stations.pollutants == ["pm1", "pm25", "pm10"]
    assert loaded.stations.stations["lat"].to_list() == [
        location.lat for location in TOWN.locations
    ]
    types = load_types(store, name)
    assert types[1].name == '=埔里, \\ "x"'
    for stored_type, offline_type in zip(types, offline.types, strict=True):
        assert stored_type.description.startswith(f"{offline_type.description} Its usual phase")
    assert np.array_equal(types[0].field, offline.types[0].field)


def test_largest_grid_round_trips_through_store(store, hub):
    run = run_batch(*hub, NOW)["puli"]
    maps = np.random.default_rng(0).uniform(0, 500, (1, 100, 100))
    types = [replace(run.typing.types[0], field=maps[0], gei=maps[0])]
    typing = replace(
        run.typing, types=types, episodes=run.typing.episodes[:1], geis=maps, fields=maps
    )
    save_run(store, "large", replace(run, typing=typing))
    assert np.array_equal(load_run(store, "large").typing.types[0].field, maps[0])


@pytest.mark.parametrize("failing_table", RUN_TABLES, ids=lambda table: table.name)
def test_run_is_saved_atomically(hub, tmp_path, monkeypatch, failing_table):
    settings, store = hub
    before = run_batch(settings, store, NOW)["puli"]
    write = store.write

    def write_or_raise(table, site, rows):
        if table is failing_table:
            raise UnavailableError("the disk is full")
        write(table, site, rows)

    monkeypatch.setattr(store, "write", write_or_raise)
    changed_settings = write_settings(tmp_path, site_toml="types.count = 2")
    assert run_batch(changed_settings, store, NOW + DAY) == {"puli": "the disk is full"}
    after = load_run(store, "puli")
    assert (after.time, len(after.typing.types)) == (NOW, len(before.typing.types))
    assert_frame_equal(after.typing.episodes, before.typing.episodes)


def test_latest_run_is_loaded_when_clock_stalls_or_steps_back(store, tmp_path):
    for now, count in ((NOW + 900 * DAY, 3), (NOW, 2), (NOW, 4), (NOW, 3)):
        settings = write_settings(tmp_path, site_toml=f"types.count = {count}")
        if not (before := get_last_run_time(store, "puli")):
            store_analysis(store, settings.sites[0])
        run_batch(settings, store, now)
        assert get_last_run_time(store, "puli") != before
        assert len(load_types(store, "puli")) == count


def test_type_numbers_are_stable_across_runs(tmp_path):
    settings = write_settings(tmp_path, site_toml="types.count = 6")
    with open_store(settings) as store:
        runs = []
        for end in range(TOWN.end - 4 * DAY, TOWN.end + 1, DAY):
            # Raising the last days' PM2.5 would reorder types that were numbered by level.
            scale = pl.when(to_epoch_seconds() > TOWN.end - 4 * DAY).then(1.3).otherwise(1)
            store_analysis(
                store, settings.sites[0], end, READINGS.with_columns(pl.col("pm25") * scale)
            )
            runs.append(run_batch(settings, store, end)["puli"].typing.episodes["type"])
    assert (runs[0] == runs[-1][: len(runs[0])]).mean() > 0.9


def test_only_new_and_revised_frames_are_read(hub, monkeypatch):
    settings, store = hub
    first = run_batch(settings, store, NOW)["puli"]
    read_starts, read_frames = [], stored_maps.read_frames
    monkeypatch.setattr(
        stored_maps,
        "read_frames",
        lambda *arguments: read_starts.append(arguments[2]) or read_frames(*arguments),
    )
    second = run_batch(settings, store, NOW)["puli"]
    assert not read_starts
    assert len(second.typing.episodes) > 0
    assert_frame_equal(second.typing.episodes, first.typing.episodes)

    late = pl.when(to_epoch_seconds() == TOWN.end - 3 * DAY, sensor="n03").then(1.1).otherwise(1)
    store_analysis(store, settings.sites[0], readings=READINGS.with_columns(pl.col("pm25") * late))
    revised = run_batch(settings, store, NOW)["puli"].typing.fields
    assert min(read_starts) > TOWN.end - 6 * DAY
    assert not np.array_equal(revised, first.typing.fields)
    for cache in (settings.hub.data / "batch").glob("*.npz"):
        cache.write_bytes(cache.read_bytes()[:999])
    assert np.array_equal(revised, run_batch(settings, store, NOW)["puli"].typing.fields)


@pytest.mark.parametrize("zone", ["Asia/Taipei", "Asia/Kolkata"])
def test_only_new_revised_and_incomplete_days_are_read(store, tmp_path, monkeypatch, zone):
    site = structs.replace(write_settings(tmp_path).sites[0], timezone=zone)
    day = (to_epoch_seconds() - TOWN.start) // DAY
    readings = READINGS.filter(
        (to_epoch_seconds() != TOWN.start + 9 * DAY) | (pl.col("sensor") == "n01")
    )
    store_analysis(store, site, readings=readings)
    stored_days.load_daily_means(store, site, NOW, tmp_path / "days")

    # Neither change alters a frame: one affects only PM10, and the other is in a gap.
    changed = ((day == 4) & (pl.col("sensor") == "n03")) | (
        to_epoch_seconds() == TOWN.start + 9 * DAY
    )
    readings = readings.with_columns(pl.col("pm10") + 50 * changed)
    store_analysis(store, site, readings=readings)
    row_counts, compute_totals = [], stored_days.compute_daily_totals
    monkeypatch.setattr(
        stored_days,
        "compute_daily_totals",
        lambda *arguments: row_counts.append(len(arguments[0])) or compute_totals(*arguments),
    )
    expected = compute_daily_means(
        store.read(SENSOR_HOUR, "puli").with_columns(
            pm10=pl.when(pl.col("flag").is_in(["", "too few sensors"])).then("pm10")
        ),
        zone,
    ).filter(pl.col("day") < pl.max("day"))
    for max_days in (4, 23):
        result = stored_days.load_daily_means(store, site, NOW, tmp_path / "days")
        columns = ("day", "station", "pm10")
        assert_frame_equal(result.select(columns), expected.select(columns), check_row_order=False)
        assert 0 < sum(row_counts) <= max_days * 24 * len(TOWN.locations)
        row_counts.clear()
        (tmp_path / "days").write_bytes(b"damaged")


def test_day_cache_with_fewer_pollutants_is_recomputed(hub, tmp_path):
    """Release 0.1.0 cached no gases."""
    settings, store = hub
    site, cache_path = settings.sites[0], tmp_path / "days"
    expected = stored_days.load_daily_means(store, site, NOW, cache_path)
    cache = pl.read_parquet(cache_path)
    cache.select(pl.exclude("^.*no2.*$")).write_parquet(cache_path)
    assert pl.read_parquet(cache_path).width < cache.width

    result = stored_days.load_daily_means(store, site, NOW, cache_path)
    assert not expected.is_empty()
    assert_frame_equal(result, expected, check_row_order=False)


def test_site_failure_does_not_affect_other_sites(tmp_path):
    sites = ["regridded", "empty", "puli"]
    settings = write_settings(tmp_path, sites)
    with open_store(settings) as store:
        store_analysis(store, settings.get_site("puli"))
        store_analysis(store, structs.replace(settings.get_site("regridded"), cells=5))
        outcomes = run_batch(settings, store, NOW)
        assert "hazecut rebuild" in outcomes["regridded"]
        assert load_run(store, "regridded") is None
        assert load_run(store, "puli").typing.types
        empty = load_run(store, "empty")
    assert (empty.typing.types, empty.stations) == ([], None)
    assert "no types yet" in empty.notes[0]
    assert "no station clusters yet" in empty.notes[-1]


def test_faulty_sensor_is_excluded_from_station_clusters(hub):
    settings, store = hub
    stuck = pl.when(sensor="n05").then(0.0).otherwise("pm25")
    store_analysis(store, settings.sites[0], readings=READINGS.with_columns(pm25=stuck))
    result = run_batch(settings, store, NOW)["puli"].stations
    assert "n05" in result.left_out
    assert len(result.stations) == 11


def test_missing_model_affects_only_type_cnn(hub, tmp_path):
    settings = write_settings(tmp_path, global_toml='batch.model = "gone.tflite"')
    run = run_batch(settings, hub[1], NOW)["puli"]
    assert run.typing.types
    assert "type_cnn is empty: there is no model at" in run.notes[0]


def test_concurrent_batch_and_newer_run_format_are_rejected(hub):
    settings, store = hub
    run_batch(settings, store, NOW)
    with FileLock(settings.hub.data / "batch/lock"), pytest.raises(HazecutError, match="another"):
        run_batch(settings, store, NOW)
    store.write(BATCH_RUN, "puli", store.read_latest(BATCH_RUN, "puli").with_columns(version=2.0))
    with pytest.raises(HazecutError, match="upgrade hazecut"):
        load_run(store, "puli")


def test_batch_command_derives_types_from_stored_readings(hazecut, tmp_path):
    settings = write_settings(tmp_path, site_toml='types.names = { 1 = "Fresh", 77 = "Gone" }')
    with open_store(settings) as store:
        store.write(READING, "puli", READINGS.rename({"sensor": "node"}))
    stdout = hazecut("batch").stdout
    assert "  1. Fresh: PM2.5 averages" in stdout
    assert "`hazecut model fetch`" in stdout
    assert "12 stations in 2 clusters" in stdout  # Although the readings are old.
    assert "There is no type 77 to name 'Gone'" in stdout
