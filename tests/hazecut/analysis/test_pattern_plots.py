"""The Matplotlib plots of time variation, daily means and means by wind."""

from dataclasses import replace

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot

import hazecut
from hazecut_core.model.columns import to_datetime
from hazecut_core.simulation import Town

matplotlib.use("agg")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    town, path = (
        Town(seed=3, hours=9 * 24, sensors=8),
        tmp_path_factory.mktemp("plots") / "a.parquet",
    )
    positions = [(each.sensor, each.lat, each.lon) for each in town.locations]
    locations = pl.DataFrame(positions, ["sensor", "lat", "lon"], orient="row")
    town.generate_readings().join(locations, on="sensor").write_parquet(path)
    yield hazecut.analyze(hazecut.read(path, timezone="UTC"), model="none")
    pyplot.close("all")


def test_time_variation_and_calendar_plot_means(result):
    means = result.concentration.mean(axis=(1, 2)).reshape(9, 24)
    hour_axes, _, _ = hazecut.plot_time_variation(result)
    np.testing.assert_allclose(hour_axes.lines[0].get_ydata(), means.mean(axis=0), atol=0.01)
    cells = hazecut.plot_calendar(result).images[0].get_array()
    # 1 January 2026 is a Thursday.
    np.testing.assert_allclose(cells.T.ravel()[3:12], means.mean(axis=1), atol=0.01)
    assert cells.count() == 9


def test_polar_plot_bins_sensor_mean_by_wind(result):
    weather = pl.DataFrame({"time": result.time, "wind_speed": 1.5, "wind_direction": 90.0})
    axes = hazecut.plot_polar(replace(result, weather=weather.with_columns(to_datetime())), "n03")
    cells = axes.collections[0].get_array()
    assert cells.count() == 1
    assert cells[2, 4] == pytest.approx(result.sensor_hours.filter(sensor="n03")["value"].mean())


def test_missing_inputs_raise_named_errors(result):
    with pytest.raises(hazecut.HazecutError, match="wind_speed"):
        hazecut.plot_polar(result)
    with pytest.raises(hazecut.HazecutError, match="'nowhere'"):
        hazecut.plot_time_variation(result, "nowhere")
    with pytest.raises(hazecut.HazecutError, match=r"years with data: \[2026\]"):
        hazecut.plot_calendar(result, year=1999)
