"""`hazecut forecast` and `hazecut.forecast`."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hazecut
from hazecut_core.simulation import Town
from tests.support.hub import write_settings
from tests.support.hub_cli import run_command

TOWN = Town(hours=12 * 24, sensors=6, faults=1, dropout=0.05)


@pytest.fixture
def config(tmp_path):
    TOWN.generate_readings().write_csv(tmp_path / "readings.csv")
    return write_settings(tmp_path, TOWN.locations).path


def test_files_python_and_an_imported_hub_agree(tmp_path, config):
    readings_path, options = tmp_path / "readings.csv", ("--config", config)
    output = run_command("forecast", readings_path, *options, "--out", tmp_path / "files")
    assert "Persistence  Same hour yesterday" in output
    expected = (tmp_path / "files/forecast.csv").read_text()
    assert expected.startswith(
        "issued_at,time,horizon_hours,pm25,lower,upper,p_unhealthy,persistence,yesterday,observed,"
        "method,status\n2026-01-01T01:00:00Z,2026-01-01T01:00:00Z,1,"
    )
    result = hazecut.forecast(readings_path, config=config)
    result.save(tmp_path / "python")
    assert (tmp_path / "python/forecast.csv").read_text() == expected
    assert result.skill["horizon_hours"].to_list() == list(range(1, 25))

    with pytest.raises(hazecut.HazecutError, match="no closed hour"):
        run_command("forecast", *options, "--out", tmp_path / "hub")
    run_command("import", readings_path, *options)
    run_command("rebuild", *options)
    assert "replayed" in run_command("forecast", *options, "--out", tmp_path / "hub")
    assert (tmp_path / "hub/forecast.csv").read_text() == expected


def test_truncated_readings_and_periods_change_no_forecast(config):
    readings = TOWN.generate_readings()
    complete = hazecut.forecast(readings, config=config).forecasts.drop("observed")
    end = complete["issued_at"][24 * 230]
    truncated = hazecut.forecast(readings.filter(pl.col("time") < end), config=config).forecasts
    assert "model" in truncated["method"]
    assert_frame_equal(truncated.drop("observed"), complete.head(24 * 231), check_exact=True)
    last_day = hazecut.forecast(readings, config=config, first_day="2026-01-12").forecasts
    assert_frame_equal(last_day.drop("observed"), complete.tail(24 * 24), check_exact=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cells", 5], "need FILE"),
        (["readings.csv", "--unhealthy", "nan"], "--unhealthy must be above 0"),
        (["readings.csv", "--from", "2030-01-01"], "no forecast is in the period"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, config, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hazecut.HazecutError, match=message):
        run_command("forecast", *arguments, "--config", config, "--out", "out")
    assert not (tmp_path / "out").exists()
