"""Calibrate one sensor's stored readings with the fits that were in force at their times."""

import polars as pl

from hazecut_core.analysis.calibration.calibrator import Calibrator
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.fits import read_current_fits
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import READING

_MAX_WEATHER_AGE_HOURS = 3  # The open hour has no weather row yet.


def calibrate_sensor_readings(store: Store, site: Site, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `value` (µg/m³) and `calibrated` to `rows`, one node's `reading` rows in time order."""
    calibrated = rows.with_columns(value="pm25", calibrated=False)
    if rows.is_empty():
        return calibrated
    start, end = rows["time"][0].timestamp(), rows["time"][-1].timestamp()
    fits = read_current_fits(store, site.name, end, start)
    calibrator = Calibrator(site.analysis, load_site_locations(site), fits)
    if calibrator.is_identity:
        return calibrated
    # Humidity may arrive in readings of its own, so the last value applies for an hour.
    own = store.read(
        READING,
        site.name,
        start - HOUR,
        end + 1,
        fields=["humidity"],
        tags={"node": rows["node"][0]},
    )
    weather = read_weather(store, site.name, start - _MAX_WEATHER_AGE_HOURS * HOUR, end + 1)
    result = calibrator.apply(
        rows.with_columns(_find_humidity(rows, own, 1), sensor="node"),
        _find_humidity(rows, weather, _MAX_WEATHER_AGE_HOURS).to_numpy(),
    )
    return rows.with_columns(
        value=pl.Series(result.value).fill_nan(None), calibrated=result.labels != ""
    )


def _find_humidity(rows: pl.DataFrame, source: pl.DataFrame, max_age_hours: int) -> pl.Series:
    known = source.select("time", "humidity").drop_nulls()
    return rows.select("time").join_asof(known, on="time", tolerance=f"{max_age_hours}h")[
        "humidity"
    ]
