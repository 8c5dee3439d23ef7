"""Aggregate readings or sensor-hours to daily means per station."""

import polars as pl

from hazecut_core.model.quantities import GASES, PARTICLE_MASSES

# A `_cf1` quantity is another calibration of the same measurement, not another pollutant.
POLLUTANTS = (*(name for name in PARTICLE_MASSES if not name.endswith("_cf1")), *GASES)

# Integer sums are exact, so no mean depends on the order of rows.
_FIXED_POINT_SCALE = 1_000_000


def compute_daily_means(readings: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Average `readings` per sensor and day in `timezone`: `day`, `station` and the pollutants."""
    return convert_totals_to_means(compute_daily_totals(readings, timezone))


def compute_daily_totals(readings: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Sum and count the hourly means of `readings` per sensor and day in `timezone`.

    Totals of disjoint hours can be concatenated.
    """
    pollutants = pl.col(name for name in POLLUTANTS if name in readings)
    millionths = (pollutants.fill_nan(None) * _FIXED_POINT_SCALE).round().cast(pl.Int64)
    local_time = pl.col("time").dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    return (
        readings.lazy()
        .group_by(local_time.dt.truncate("1h"), station=pl.col("sensor").cast(pl.String))
        .agg(millionths.sum() // pollutants.fill_nan(None).count())
        .group_by("station", day=pl.col("time").dt.date())
        .agg(pollutants.sum(), pollutants.count().name.suffix("_hours"))
        .collect()
    )


def convert_totals_to_means(totals: pl.DataFrame) -> pl.DataFrame:
    """Convert `totals` to means; a day with under half its station's median hour count is null.

    Daily data therefore passes unchanged, and one hour does not represent a day of hourly data.
    """
    days = totals.group_by("day", "station").sum()
    return days.select(
        "day", "station", *(_build_mean_expression(name) for name in POLLUTANTS if name in days)
    )


def _build_mean_expression(name: str) -> pl.Expr:
    hour_count = pl.col(f"{name}_hours")
    median_hours = hour_count.filter(hour_count > 0).median().over("station")
    return (
        pl.when(hour_count * 2 >= median_hours)
        .then(pl.col(name) / hour_count / _FIXED_POINT_SCALE)
        .alias(name)
    )
