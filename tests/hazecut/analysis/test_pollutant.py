"""`analyze` for PM10 and the gases."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hazecut
from hazecut_core.analysis.settings import LinearCorrection
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.pollutants import POLLUTANTS
from hazecut_core.model.time import DAY, HOUR
from hazecut_view.documents.pollutant import apply_guideline_period, build_ramp


def test_gas_names_its_own_columns_levels_and_words(town_files, run_cli):
    town_files.select("time", "sensor", no2=pl.col("pm25") * 2).write_parquet("gas.parquet")
    arguments = ("gas.parquet", "--sensors", "sensors.csv", "--out", "out")
    output = run_cli("analyze", *arguments, "--pollutant", "NO2")

    assert "unhealthy from 60" in output
    assert "when NO₂ averaged" in output
    for name in ("episodes.csv", "events.csv", "sensor_hours.csv", "run.json"):
        text = Path("out", name).read_text()
        assert "no2" in text
        assert not any(word in text for word in ("pm25", "PM2.5", "smog", "haze,"))
    assert all(
        "NO₂" in each["name"] for each in json.loads(Path("out/run.json").read_text())["types"]
    )
    frames = np.load("out/frames.npz")
    np.testing.assert_array_equal(frames["level"] >= 7, frames["no2"] >= 60)
    assert '"daily_guideline":25' in Path("out/report.html").read_text()
    loaded = hazecut.load("out")
    np.testing.assert_array_equal(loaded.to_xarray()["no2"], frames["no2"])
    with pytest.raises(AttributeError, match="use `concentration`"):
        _ = loaded.pm25


def test_gas_has_no_particle_check_or_correction(town, town_files):
    sensor = pl.col("sensor")
    hour = (to_epoch_seconds() - town.start) // HOUR
    co = (
        pl.when(sensor == "n00")
        .then(pl.col("pm25") * 200 + 12_000)  # A roadside monitor, above PM2.5's error codes.
        .when(sensor == "n01")
        .then(900.0)
        .when(sensor == "n02")
        .then(200.0)  # Below the noise floor, in clean air.
        .otherwise(pl.col("pm25") * 10 + 300)
    )
    readings = town_files.select("time", "sensor", co=co).filter(hour < 48)
    settings = hazecut.AnalysisSettings(
        humidity_correction="epa", corrections={"n03": LinearCorrection(slope=2)}
    )
    hours = hazecut.analyze(readings, "sensors.csv", pollutant="co", settings=settings).sensor_hours

    flagged = hours.filter(pl.col("flag") != "")
    assert flagged.select("sensor", "flag").unique().rows() == [("n01", "stuck")]
    assert len(flagged) == 48 - 23
    np.testing.assert_allclose(hours["value"], hours["co"], atol=1e-5)


def test_pm10_marks_coarse_dust(town, town_files):
    is_dust = ((to_epoch_seconds() - town.start) // HOUR).is_between(30, 40)
    readings = town_files.select(
        "time", "sensor", "pm25", pm10=pl.col("pm25") * 1.3 + is_dust * 900
    )
    events = hazecut.analyze(readings, "sensors.csv", pollutant="pm10").events
    assert events["peak_pm10"][0] > 900
    assert events["coarse_dust"][0]


@pytest.mark.parametrize(("name", "message"), [("nox", "one of pm25, pm10"), ("o3", "have no O₃")])
def test_unavailable_pollutant_is_rejected(town_files, name, message):
    with pytest.raises(hazecut.HazecutError, match=message):
        hazecut.analyze("readings.csv", "sensors.csv", pollutant=name)


@pytest.mark.parametrize("pollutant", POLLUTANTS.values(), ids=POLLUTANTS)
def test_levels_and_ramp_ascend(pollutant):
    assert hazecut.AnalysisSettings(levels=pollutant.levels).levels[6] == pollutant.scale.unhealthy
    stops = [value for value, _ in build_ramp(pollutant)]
    assert stops == sorted(set(stops))
    assert (stops[2], stops[4]) == (pollutant.scale.clean, pollutant.scale.unhealthy)


def test_ozone_day_is_its_highest_eight_hour_mean():
    values = [20.0] * 10 + [140.0] * 8 + [20.0] * 6
    hours = pl.DataFrame({"time": range(0, DAY, HOUR), "mean_pm25": values})
    days = hours.head(1).select(day=to_datetime().dt.date(), mean=pl.lit(60.0))
    for name, expected in (("o3", 140), ("no2", 60)):
        assert apply_guideline_period(days, hours, "UTC", POLLUTANTS[name])["mean"][0] == expected
