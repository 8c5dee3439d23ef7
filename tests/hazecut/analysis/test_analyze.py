"""The `analyze` command."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hazecut.analysis import outputs
from hazecut_core.errors import HazecutError
from hazecut_core.spreadsheet import write_csv
from tests.support.hub import write_settings

ANALYZE = ("analyze", "readings.csv", "--sensors", "sensors.csv", "--out", "out")


def read_table(path):
    return pl.read_csv(path, try_parse_dates=True)


def assert_episodes_cover_the_frames(out):
    frames = np.load(out / "frames.npz")
    spans = read_table(out / "episodes.csv").select(pl.col("start", "end").dt.epoch("s")).rows()
    covered = [hour for start, end in spans for hour in range(start, end, 3600)]
    assert covered == frames["time"][~np.isnan(frames["pm25"][:, 0, 0])].tolist()
    assert len(np.load(out / "geis.npz")["gei"]) == len(spans)
    return frames


def test_analyzes_krakow(shared_data, run_cli, tmp_path):
    directory = shared_data / "krakow-2017"
    sensors = directory / "sensor_locations.csv"
    run_cli("analyze", *directory.glob("*-2017.csv"), "--sensors", sensors, "--out", tmp_path)
    assert assert_episodes_cover_the_frames(tmp_path)["pm25"].shape == (8593, 10, 10)
    assert (tmp_path / "report.html").stat().st_size < 10e6


def test_analyzes_beijing_with_an_alias(shared_data, run_cli, tmp_path):
    directory = shared_data / "beijing-2013-2017"
    output = run_cli(
        *("analyze", directory, "--sensors", directory / "Beijing_AirQuality_Stations.csv"),
        *("--alias", "Changping=pingchang_aq", "--to", "2013-03-31", "--out", tmp_path),
    )
    assert "744 frames" in output
    assert (
        read_table(tmp_path / "sensor_hours.csv")
        .filter(pl.col("flag").is_null())["sensor"]
        .n_unique()
        == 12
    )


def test_writes_all_output_files(town, town_files, hazecut):
    process = hazecut(
        *ANALYZE, "--centre", "23.97,120.97", "--size-km", 8, "--cells", 6, "--types", 3
    )
    assert "240 frames of 6 × 6 over 8 km (3 gaps)" in process.stdout
    out = Path("out")
    assert sorted(path.name for path in out.iterdir()) == sorted(outputs.FILE_NAMES)
    frames = assert_episodes_cover_the_frames(out)
    assert frames["time"][0] == town.start
    assert np.isnan(frames["pm25"][100:103]).all()
    assert not frames["level"][100:103].any()
    assert frames["lat"][0] > 23.97 > frames["lat"][-1]
    assert set(read_table(out / "episodes.csv")["type"]) == {1, 2, 3}
    first = read_table(out / "sensor_hours.csv").row(0, named=True)
    sensor_readings = town_files.filter(sensor=first["sensor"]).sort("time")["pm25"][:3]
    assert first["pm25"] == pytest.approx(sensor_readings.mean())
    digest = hashlib.sha256(Path("readings.csv").read_bytes()).hexdigest()
    run = json.loads((out / "run.json").read_text())
    assert run["inputs"][0] == {"file": "readings.csv", "sha256": digest}


def test_sensors_file_among_the_inputs_is_skipped(town_files, run_cli):
    assert "240 frames" in run_cli(*ANALYZE, "sensors.csv")


def test_site_sensors_file_among_the_inputs_is_skipped(town, town_files, run_cli):
    write_settings(Path("hub"), town.locations)
    arguments = ("readings.csv", "hub/sensors.csv", "--config", "hub/hazecut.toml", "--out", "out")
    assert "240 frames" in run_cli("analyze", *arguments)


@pytest.mark.parametrize(("arguments", "detector"), [((), "hd"), (("--detector", "sb"), "sb")])
def test_paper_option_selects_the_published_settings(town_files, run_cli, arguments, detector):
    run_cli(*ANALYZE, "--paper", *arguments)
    settings = json.loads(Path("out/run.json").read_text())["settings"]
    assert [settings[key] for key in ("detector", "checks", "gridding")] == [detector, False, "idw"]
    episodes = read_table("out/episodes.csv")
    assert episodes["type"].equals(episodes["type_hv"])


def test_truncated_input_keeps_earlier_boundaries(town_files, run_cli):
    run_cli(*ANALYZE)
    full = read_table("out/boundaries.csv")
    cutoff = full["detected_at"][5]
    run_cli(*ANALYZE, "--to", f"{cutoff:%F}")
    truncated = read_table("out/boundaries.csv")
    assert 5 <= len(truncated) < len(full)
    assert truncated.equals(full.head(len(truncated)))


def test_row_order_duplicates_and_earlier_output_do_not_change_the_result(town_files, run_cli):
    run_cli(*ANALYZE)
    before = {name: Path("out", name).read_bytes() for name in ("sensor_hours.csv", "episodes.csv")}
    write_csv(town_files.sample(fraction=0.5, shuffle=True, seed=1), Path("again.csv"))
    run_cli("analyze", ".", *ANALYZE[2:])
    assert {name: Path("out", name).read_bytes() for name in before} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--centre", "50,20", "--size-km", 5), "no sensor is within the 5 km around 50,20"),
        (("--cells", 0), "--cells must be from 3 to 100"),
        (("--size-km", "nan"), "--size-km must be"),
        (("--detector", "best"), "must be one of contrast"),
        (("--types", 1), "from 2 to"),
        (("--from", "2030-01-01"), "no reading is in that period"),
        (("--alias", "n00=nobody"), "has no 'nobody'"),
        (("--out", "sensors.csv"), "must be a directory"),
        (("missing.csv",), "no file or directory missing.csv"),
    ],
)
def test_invalid_option_writes_nothing(town_files, run_cli, arguments, message):
    with pytest.raises(HazecutError, match=message):
        run_cli(*ANALYZE, *arguments)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,lat,lon,pm25\n2026-01-01,50,20,5\n2026-01-02,50,20,6", "is for `hazecut stations`"),
        ("time,lat,lon,pm25\n2026-01-01T01:00Z,50,20,5\n2062-01-01T02:00Z,50,20,6", "30 years"),
        ("date,city,pm10\n2026-01-01,a,5\n2026-01-02,a,6", "is for `hazecut stations`"),
        ("time,lat,lon,pm10\n2026-01-01T01:00Z,50,20,5", "frames need PM2.5"),
        ("time,pm25\n2026-01-01T01:00Z,5", "give --sensors"),
        ("time,lat,lon,pm25\n2026-01-01T01:00Z,20,50,5", "look swapped"),
    ],
)
def test_readings_without_frames_are_rejected(run_cli, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(HazecutError, match=message):
        run_cli("analyze", tmp_path / "a.csv", "--out", tmp_path / "out", "--centre", "50,20")


def test_write_failure_preserves_earlier_output(town_files, run_cli, monkeypatch):
    run_cli(*ANALYZE)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(outputs, "write_report", lambda *_, **__: Path("/dev/full").write_text("x"))
    with pytest.raises(OSError, match="No space"):
        run_cli(*ANALYZE, "--cells", 4)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_unrelated_file_with_an_output_name_is_not_overwritten(town_files, run_cli):
    Path("episodes.csv").write_text("mine")
    with pytest.raises(HazecutError, match="not from an earlier run"):
        run_cli(*ANALYZE, "--out", ".")
    assert Path("episodes.csv").read_text() == "mine"
