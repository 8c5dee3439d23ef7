"""Load a saved result, convert it, and export its tables from a hub."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xarray
from polars.testing import assert_frame_equal

import hazecut
from hazecut.analysis.result import TABLE_NAMES
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.positions import round_locations
from hazecut_core.model.time import HOUR
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.forecasts import write_forecast
from tests.support.hub import write_settings

HUB = ("--config", "hub/hazecut.toml")


@pytest.fixture
def readings(town_files):
    return town_files.with_columns(wind_speed=to_epoch_seconds() // HOUR % 5, wind_direction=90)


@pytest.fixture
def result(readings):
    names = pl.col("sensor").cast(pl.String).replace({"n00": "=1+1", "n01": "007"})
    sensors = pl.read_csv("sensors.csv").with_columns(names)
    result = hazecut.analyze(readings.with_columns(names), sensors)
    hazecut.save(result, "out")
    return result


def test_loaded_result_equals_the_saved_one(result):
    loaded = hazecut.load("out")
    assert len(loaded.events) > 0
    for name in TABLE_NAMES:
        assert_frame_equal(getattr(loaded, name), getattr(result, name))
    assert loaded.summary() == result.summary()
    assert loaded.locations == round_locations(result.locations)
    assert loaded.to_xarray().identical(result.to_xarray())
    hazecut.save(loaded, "copy")
    for name in ("report.html", "run.json"):
        assert Path("copy", name).read_bytes() == Path("out", name).read_bytes()


def test_result_converts_to_pandas_and_xarray(result):
    episodes = result.to_pandas()["episodes"]
    assert episodes.equals(result.episodes.to_pandas())
    assert episodes["start"].tolist() == result.episodes["start"].to_list()
    result.to_xarray().to_netcdf("result.nc")
    with xarray.open_dataset("result.nc") as dataset:
        np.testing.assert_array_equal(dataset.pm25, result.pm25)
        np.testing.assert_array_equal(dataset.time, result.time.astype("datetime64[s]"))
        np.testing.assert_array_equal(dataset.wind_speed[:50], result.time[:50] // HOUR % 5)
        assert dataset.phase.values.tolist() == episodes["phase"].tolist()


def test_directory_in_the_released_layout_loads(result):
    for name in ("events", "associations", "hot_spots", "weather"):
        Path(f"out/{name}.csv").unlink()
    for name, column_count in (("episodes", 9), ("sensor_hours", 6)):
        path = f"out/{name}.csv"
        pl.read_csv(path, infer_schema=False)[:, :column_count].write_csv(path)
    np.savez("out/frames.npz", time=result.time, pm25=result.pm25, level=result.level)
    run = json.loads(Path("out/run.json").read_text())
    del run["locations"], run["indices"], run["type_notes"], run["settings"]["pollutant"]
    Path("out/run.json").write_text(json.dumps(run))

    loaded = hazecut.load("out")
    assert_frame_equal(loaded.episodes[:, :9], result.episodes[:, :9])
    assert loaded.events.is_empty()

    Path("out/frames.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(hazecut.HazecutError, match="is damaged"):
        hazecut.load("out")
    with pytest.raises(hazecut.HazecutError, match=r"has no run\.json"):
        hazecut.load(".")


def test_hub_exports_the_tables_of_analyze(readings, run_cli):
    readings.write_parquet("readings.parquet")
    write_settings(Path("hub"))
    run_cli("import", "readings.parquet", "--sensors", "sensors.csv", *HUB)
    run_cli("export", "episodes", "events", "--out", "before", *HUB)
    run_cli("batch", *HUB)
    settings = load_settings(Path("hub/hazecut.toml"))
    forecasts = hazecut.forecast(readings, "sensors.csv").forecasts
    issued = forecasts.filter(pl.col("issued_at") == pl.col("issued_at").max())
    with open_store(settings) as store:
        issued_at = int(issued["issued_at"][0].timestamp())
        write_forecast(store, settings.sites[0].name, issued_at, 36, issued)
    run_cli("export", "--out", "all", *HUB)
    run_cli("analyze", "readings.parquet", "--out", "out", *HUB)

    def read_table(directory, name):
        return pl.read_csv(f"{directory}/{name}.csv")

    for name in TABLE_NAMES:
        assert read_table("all", name).columns == read_table("out", name).columns
    for name in ("episodes", "events"):
        assert read_table("before", name).columns == read_table("out", name).columns
    for name in ("events", "weather"):
        assert len(read_table("all", name)) > 0
        assert_frame_equal(read_table("all", name), read_table("out", name))
    columns = ["start", "phase", "event", "local_share", "from_direction", "speed_kmh"]
    assert_frame_equal(*(read_table(each, "episodes")[columns] for each in ("all", "out")))
    assert read_table("all", "associations").height == read_table("out", "associations").height
    assert read_table("all", "forecasts").columns == forecasts.columns
    assert read_table("all", "forecasts")["pm25"].to_list() == issued["pm25"].to_list()
