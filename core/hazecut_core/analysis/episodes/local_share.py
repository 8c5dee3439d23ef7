"""Separate the local increment from the regional background, after Lenschow et al. (2001)."""

import polars as pl

from hazecut_core.model.explanation import HOT_SPOT_SCHEMA

_BACKGROUND_QUANTILE = 0.1
_MIN_SENSORS = 4
_HOT_SPOT_RATIO = 1.2  # Of a sensor's mean to the median sensor's.
_HOT_SPOT_DIFFERENCE = 2.0  # In µg/m³: in clean air, a ratio alone is noise.
_MIN_HOT_DAY_SHARE = 0.75
_MIN_DAYS = 5


def compute_hourly_increments(sensor_hours: pl.DataFrame) -> pl.DataFrame:
    """Return `time`, the sensors' mean `total`, and its `local` part above the background.

    `sensor_hours` has `time` and `value` for usable sensors. Hours with too few are omitted.
    """
    value = pl.col("value").clip(0)
    return (
        sensor_hours.group_by("time")
        .agg(
            total=value.mean(),
            background=value.quantile(_BACKGROUND_QUANTILE, "linear"),
            sensor_count=value.count(),
        )
        .filter(pl.col("sensor_count") >= _MIN_SENSORS)
        .select("time", "total", local=(pl.col("total") - pl.col("background")).clip(0))
    )


def find_hot_spots(daily_means: pl.DataFrame) -> pl.DataFrame:
    """List the sensors that exceed the median sensor by far and on most days, highest first.

    `daily_means` has `day`, `station` and `pm25`. In the result, `ratio` is of the means over the
    sensor's `days`, and `day_share` is the fraction of those days on which it was higher.
    """
    value, median = pl.col("pm25"), pl.col("median")
    return (
        daily_means.drop_nulls("pm25")
        .filter(pl.len().over("day") >= _MIN_SENSORS)
        .with_columns(median=value.median().over("day"))
        .group_by(sensor="station")
        .agg(
            ratio=(value.mean() / median.mean().clip(1)).round(2),
            difference=(value - median).mean(),
            day_share=(value > median).mean().round(2),
            days=pl.len(),
        )
        .filter(
            pl.col("ratio") >= _HOT_SPOT_RATIO,
            pl.col("difference") >= _HOT_SPOT_DIFFERENCE,
            pl.col("day_share") >= _MIN_HOT_DAY_SHARE,
            pl.col("days") >= _MIN_DAYS,
        )
        .sort("ratio", "sensor", descending=[True, False])
        .select(*HOT_SPOT_SCHEMA)
        .cast(HOT_SPOT_SCHEMA)
    )
