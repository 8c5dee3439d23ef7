"""Round trips through `import` and `export`."""

import json
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xarray

from hazecut_core.errors import HazecutError
from hazecut_core.readers import partitions
from hazecut_core.readers.sensors.locations import read_locations
from tests.support.hub import write_settings

HUB = ("--config", "hub/hazecut.toml")


@pytest.fixture
def hub(town_files, run_cli):
    write_settings(Path("hub"))
    run_cli("import", "readings.csv", "--sensors", "sensors.csv", *HUB)


@pytest.mark.parametrize("kind", ["sqlite", "influx"])
def test_repeated_import_exports_the_result_of_analyze(town_files, run_cli, request, kind):
    store = (
        {"store": request.getfixturevalue("influx").make_database_url()} if kind == "influx" else {}
    )
    write_settings(Path("hub"), **store)
    for _ in range(2):
        run_cli("import", "readings.csv", "--sensors", "sensors.csv", *HUB)
    run_cli("export", "--out", "all", *HUB)
    run_cli("export", "--out", "all/frames.nc", *HUB)
    run_cli("analyze", "readings.csv", "--out", "out", *HUB)

    assert run_cli("read", "all/readings.csv") == run_cli(
        "read", "readings.csv", "--sensors", "sensors.csv"
    )
    for name in ("boundaries.csv", "sensor_hours.csv"):
        assert Path("all", name).read_text() == Path("out", name).read_text()
    episodes = [pl.read_csv(f"{directory}/episodes.csv")[:, :5] for directory in ("all", "out")]
    assert episodes[0].equals(episodes[1])
    frames = np.load("out/frames.npz")
    cells = pl.read_csv("all/frames.csv")["pm25"].to_numpy()
    np.testing.assert_allclose(cells, frames["pm25"][~np.isnan(frames["pm25"])], atol=1e-4)
    with xarray.open_dataset("all/frames.nc") as data:
        np.testing.assert_array_equal(data.pm25, frames["pm25"])
        np.testing.assert_array_equal(data.level.fillna(0), frames["level"])
        np.testing.assert_array_equal(data.time, frames["time"].astype("datetime64[s]"))
        np.testing.assert_array_equal(data.lat, frames["lat"])
        assert (data.pm25.units, data.lon.units) == ("ug m-3", "degrees_east")


@pytest.mark.parametrize("name", ["readings.csv", "readings.parquet"])
def test_exported_readings_import_unchanged(run_cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    text = (
        "time,sensor,lat,lon,pm25,n0_3,temperature\n"
        "2026-01-01T00:00:00.250Z,'=1+1,23.97,120.97,0.30000000000000004,,-3.5\n"
        '2026-01-01T00:01:00Z,"埔里, ""2""",23.96,120.96,,1200.0,\n'
    )
    source = Path("first.csv")
    source.write_text(text)
    for directory in ("one", "two"):
        write_settings(Path(directory))
        run_cli("import", source, "--config", f"{directory}/hazecut.toml")
        source = Path(directory, name)
        run_cli("export", "--out", source, "--config", f"{directory}/hazecut.toml")
    assert run_cli("read", source) == text


def test_exports_a_period_as_parquet_and_geojson(hub, town, run_cli):
    day = ("--from", "2026-01-02", "--to", "2026-01-02")
    run_cli("batch", *HUB)
    for file_format in ("parquet", "geojson"):
        run_cli("export", "--format", file_format, *day, *HUB)
    frames = pl.read_parquet("export/frames.parquet")
    assert (len(frames), set(frames["time"].dt.day())) == (2400, {2})
    episodes = pl.read_parquet("export/episodes.parquet")
    assert not episodes["type"].has_nulls()

    grid, geis, stations = (
        json.loads(Path(f"export/{name}.geojson").read_text())["features"]
        for name in ("grid", "geis", "stations")
    )
    corner = frames.filter(row=0, col=0)
    center = np.mean(grid[0]["geometry"]["coordinates"][0][:4], axis=0)
    assert center == pytest.approx(corner.select("lon", "lat").row(0), abs=1e-5)
    assert grid[0]["properties"]["mean_pm25"] == pytest.approx(corner["pm25"].mean(), abs=0.01)
    assert [cell["properties"]["type"] for cell in geis[::100]] == episodes["type"].to_list()
    assert stations[0]["geometry"]["coordinates"] == [town.locations[0].lon, town.locations[0].lat]


def test_import_uses_site_sensor_names_and_drops_future_readings(town, town_files, run_cli):
    write_settings(Path("hub"), town.locations)
    future_time = int(time.time()) + 7200
    Path("a.csv").write_text(
        f"time,sensor,pm25\n{town.start},N00,5\n{town.start},x,6\n{future_time},x,7"
    )
    output = run_cli("import", "a.csv", *HUB)
    for line in ("N00=n00", "gives a position: x", "in the future: 1", "Stored 2 readings"):
        assert line in output
    run_cli("export", "--out", "back.csv", *HUB)
    assert pl.read_csv("back.csv")["sensor"].to_list() == ["n00", "x"]


def test_import_outside_the_site_area_stores_nothing(town_files, run_cli):
    write_settings(Path("hub"))
    Path("a.csv").write_text("time,sensor,lat,lon,pm25\n2026-01-01T01:00Z,a,50,20,5")
    with pytest.raises(HazecutError, match="no sensor is within"):
        run_cli("import", "a.csv", *HUB)
    assert read_locations(Path("hub/sensors.csv")) == []
    with pytest.raises(HazecutError, match="no readings"):
        run_cli("export", *HUB)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("readings", "--out", "a.nc"), "as csv or parquet, not netcdf"),
        (("clouds",), "choose from readings"),
        (("--out", "a.xlsx"), "ends in .csv"),
        (("frames", "episodes", "--out", "a.csv"), "give a (folder|directory)"),
    ],
)
def test_invalid_export_arguments_are_rejected(run_cli, arguments, message):
    with pytest.raises(HazecutError, match=message):
        run_cli("export", *arguments)


@pytest.mark.parametrize("kind", ["sqlite", "influx"])
def test_replace_redoes_an_import_with_other_stamps(run_cli, tmp_path, monkeypatch, request, kind):
    monkeypatch.chdir(tmp_path)
    store = (
        {"store": request.getfixturevalue("influx").make_database_url()} if kind == "influx" else {}
    )
    write_settings(Path("hub"), **store)
    for sensor, hours in (("a", (10, 11, 13)), ("other", (11,))):
        lines = [f"2026-01-01T{hour}:00Z,{sensor},23.97,120.97,{hour}\n" for hour in hours]
        Path(f"{sensor}.csv").write_text("".join(["time,sensor,lat,lon,pm25\n", *lines]))
        run_cli("import", f"{sensor}.csv", *HUB)
    run_cli("import", "a.csv", "--stamps", "end", "--replace", *HUB)
    run_cli("export", "--out", "all", *HUB)

    expected = [(9, "a", 10), (10, "a", 11), (11, "other", 11), (12, "a", 13)]
    hour = pl.col("time").str.slice(11, 2).cast(int)
    for name in ("readings", "sensor_hours"):
        assert pl.read_csv(f"all/{name}.csv").select(hour, "sensor", "pm25").rows() == expected
    assert set(pl.read_csv("all/frames.csv").select(hour).to_series()) == {9, 10, 11, 12}


def test_spilled_import_equals_import_in_memory(town_files, run_cli, monkeypatch):
    rows = pl.read_csv("readings.csv")
    repeats = rows.sample(50, seed=1).with_columns(pl.col("pm25") + 1)
    pl.concat([rows, repeats]).sample(fraction=1, shuffle=True, seed=1).write_csv("mixed.csv")
    first_day = sorted(rows["time"])[len(rows) // 3][:10]
    outputs = []
    for name, row_count in (("memory", len(rows) * 2), ("spilled", len(rows) // 7)):
        monkeypatch.setattr(partitions, "PARTITION_ROWS", row_count)
        write_settings(Path(name))
        config = ("--config", f"{name}/hazecut.toml")
        options = ("--sensors", "sensors.csv", "--from", first_day, "--stamps", "end", "--replace")
        summary = run_cli("import", "mixed.csv", *options, *config).replace(f"{name}/", "")
        run_cli("export", "--out", f"{name}.csv", *config)
        outputs.append((summary, Path(f"{name}.csv").read_text()))
    assert "averaged: 50 times" in outputs[0][0]
    assert "outside the period" in outputs[0][0]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_export_keeps_quantity_that_starts_late(run_cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_settings(Path("hub"))
    Path("in.csv").write_text(
        "time,sensor,pm25,humidity\n2026-01-01T00:00Z,a,1,\n2026-01-01T01:00Z,a,2,\n"
        "2026-03-01T02:00Z,a,3,50\n"
    )
    run_cli("import", "in.csv", *HUB)
    assert "3 rows" in run_cli("export", "--out", name, *HUB)
    rows = pl.read_csv(name) if name.endswith("csv") else pl.read_parquet(name)
    assert rows.drop("time").rows() == [("a", 1, None), ("a", 2, None), ("a", 3, 50)]
