"""Summarize hourly concentrations by time, by day and by wind, after openair's plots.

A series table has `sensor` (`SITE_SERIES` for the site's mean), `time` (Unix seconds) and `value`
(µg/m³), with one row per sensor and hour. Every result has one set of rows per `sensor`.
"""

import polars as pl
from numpy.typing import ArrayLike

from hazecut_core.analysis.air_quality.daily_limits import MIN_HOURS_PER_DAY
from hazecut_core.analysis.quality.flags import VALID_LABELS
from hazecut_core.model.columns import to_datetime, to_epoch_seconds

SITE_SERIES = ""
SECTOR_COUNT = 16
# Outer edges of the rings in m/s. The first ring is calm, and the last has no upper bound.
RING_EDGES = (0.5, 1, 2, 3, 4, 6, 8, 10)
MIN_POLAR_HOURS = 3

_SERIES_SCHEMA = pl.Schema({"sensor": str, "time": int, "value": float})


def build_site_series(time: ArrayLike, mean: ArrayLike) -> pl.DataFrame:
    """Build the series of the frames' `mean` at `time` (Unix seconds)."""
    table = pl.DataFrame({"time": time, "value": mean})
    return table.select(pl.lit(SITE_SERIES).alias("sensor"), "time", "value").cast(_SERIES_SCHEMA)


def build_sensor_series(sensor_hours: pl.DataFrame) -> pl.DataFrame:
    """Select the `sensor_hours` that show no evidence of a fault. `local` values are included."""
    is_valid = pl.col("flag").fill_null("").is_in(VALID_LABELS) & pl.col("value").is_finite()
    rows = sensor_hours.filter(is_valid).select("sensor", to_epoch_seconds(), "value")
    return rows.cast(_SERIES_SCHEMA)


def compute_time_variation(series: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Return the `mean`, quartiles `lower` and `upper`, and `hours` of each `cycle` and `index`.

    `index` counts from 0: midnight, Monday or January in `timezone`.
    """
    local, value = pl.col("local_time").dt, pl.col("value")
    indices = {"hour": local.hour(), "weekday": local.weekday() - 1, "month": local.month() - 1}
    hours = _add_local_time(series, timezone)
    return pl.concat(
        hours.group_by("sensor", pl.lit(cycle).alias("cycle"), index=index)
        .agg(
            mean=value.mean(),
            lower=value.quantile(0.25, "linear"),
            upper=value.quantile(0.75, "linear"),
            hours=pl.len(),
        )
        .sort("sensor", "index")
        for cycle, index in indices.items()
    )


def compute_calendar(series: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Return the `mean` and `hours` of each local `day` with at least `MIN_HOURS_PER_DAY`."""
    return (
        _add_local_time(series, timezone)
        .group_by("sensor", day=pl.col("local_time").dt.date())
        .agg(mean=pl.mean("value"), hours=pl.len())
        .filter(pl.col("hours") >= MIN_HOURS_PER_DAY)
        .sort("sensor", "day")
    )


def compute_polar_means(series: pl.DataFrame, weather: pl.DataFrame) -> pl.DataFrame:
    """Return the `mean` and `hours` of each wind `ring` and `sector` with `MIN_POLAR_HOURS`.

    `weather` is a result of `compute_hourly_weather`. Sector 0 is centered on wind from the north,
    and sectors run clockwise. Ring 0 is calm, which has no direction: its sector is 0.
    """
    speed = pl.col("wind_speed")
    ring = pl.sum_horizontal(speed >= edge for edge in RING_EDGES[:-1])
    sector = (pl.col("wind_direction") * SECTOR_COUNT / 360 + 0.5).floor() % SECTOR_COUNT
    wind = weather.drop_nulls("wind_speed").select(
        to_epoch_seconds(),
        ring=ring,
        sector=pl.when(ring == 0).then(0).otherwise(sector).cast(pl.Int8),
    )
    return (
        series.join(wind.drop_nulls(), on="time")
        .group_by("sensor", "ring", "sector")
        .agg(mean=pl.mean("value"), hours=pl.len())
        .filter(pl.col("hours") >= MIN_POLAR_HOURS)
        .sort("sensor", "ring", "sector")
    )


def _add_local_time(series: pl.DataFrame, timezone: str) -> pl.DataFrame:
    # Convert each distinct hour once: time zone lookups dominate otherwise.
    local_time = to_datetime().dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    hours = series.select(pl.col("time").unique()).with_columns(local_time=local_time)
    return series.join(hours, on="time")
