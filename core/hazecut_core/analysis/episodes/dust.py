"""Recognize coarse dust from PM10 and PM2.5."""

import polars as pl

_MIN_COARSE = 100.0  # PM10 minus PM2.5, in µg/m³.
_MAX_FINE_FRACTION = 0.35  # PM2.5 over PM10. Combustion and secondary haze are above 0.5.


def find_dust_hours(sensor_hours: pl.DataFrame) -> pl.DataFrame:
    """Return `time` and `is_dust`, which holds where at least half of the sensors show dust.

    `sensor_hours` has `time`, `pm25` and `pm10`, both uncalibrated so that they are comparable.
    Hours without PM10 are omitted.
    """
    fine, total = pl.col("pm25"), pl.col("pm10")
    is_dust = (total - fine >= _MIN_COARSE) & (fine <= total * _MAX_FINE_FRACTION)
    return (
        sensor_hours.select("time", is_dust=is_dust)
        .drop_nulls()
        .group_by("time")
        .agg(pl.mean("is_dust") >= 0.5)
    )
