"""Aggregate readings into a site's hourly weather."""

import polars as pl

from hazecut_core.model.quantities import WEATHER_QUANTITIES

# The dew point only stands in for a missing humidity.
HOURLY_WEATHER_QUANTITIES = tuple(name for name in WEATHER_QUANTITIES if name != "dew_point")

_SCALARS = tuple(name for name in HOURLY_WEATHER_QUANTITIES if name != "wind_direction")
_MIN_WIND_RESULTANT = 1e-3  # m/s. Calm or opposing winds have no direction.
_MAGNUS_B, _MAGNUS_C = 17.625, 243.04  # Alduchov and Eskridge (1996), for °C.


def compute_hourly_weather(readings: pl.LazyFrame) -> pl.DataFrame:
    """Return `time` and `HOURLY_WEATHER_QUANTITIES` for each hour that has any, sorted by time.

    `readings` has `time`, `sensor` and any quantities. Each sensor's hour is averaged first, with
    precipitation summed. The site's value is the median of the sensors without PM2.5, or else of
    all, since the inside of a particle sensor is warmer and drier than the air. The direction is
    that of the mean wind vector; the speed is a scalar mean.
    """
    schema = readings.collect_schema()
    if not any(name in schema for name in WEATHER_QUANTITIES):
        readings = readings.clear()
    missing = (name for name in ("pm25", *WEATHER_QUANTITIES) if name not in schema)
    readings = readings.with_columns(pl.lit(None, pl.Float64).alias(name) for name in missing)
    radians, speed = pl.col("wind_direction").radians(), pl.col("wind_speed").fill_null(1.0)
    rain = pl.col("precipitation")
    aggregates = {name: pl.col(name).mean() for name in (*_SCALARS, "east", "north")}
    aggregates["precipitation"] = rain.mean() * rain.count()  # Unlike a sum, null without a value.
    # Aggregating a column of nulls costs as much as any other.
    sources = {"east": "wind_direction", "north": "wind_direction"}
    sources |= {"humidity": "dew_point"} if "dew_point" in schema else {}
    absent = [name for name in aggregates if sources.get(name, name) not in schema]
    sensor_hours = (
        readings.with_columns(
            humidity=pl.coalesce("humidity", _compute_humidity()),
            east=speed * radians.sin(),
            north=speed * radians.cos(),
        )
        .group_by(pl.col("time").dt.truncate("1h"), "sensor")
        .agg(
            **{name: aggregate for name, aggregate in aggregates.items() if name not in absent},
            is_station=pl.col("pm25").count() == 0,
        )
    )
    east, north = pl.col("east"), pl.col("north")
    direction = pl.arctan2(east, north).degrees().round(1) % 360
    return (
        sensor_hours.group_by("time")
        .agg(
            pl.col(name).mean() if name in ("east", "north") else _select_median(name)
            for name in aggregates
            if name not in absent
        )
        .with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
        .with_columns(
            wind_direction=pl.when((east**2 + north**2).sqrt() > _MIN_WIND_RESULTANT).then(
                direction
            )
        )
        .select("time", pl.col(HOURLY_WEATHER_QUANTITIES).round(3))
        .filter(pl.any_horizontal(pl.col(HOURLY_WEATHER_QUANTITIES).is_not_null()))
        .sort("time")
        .collect()
    )


def _select_median(name: str) -> pl.Expr:
    return pl.coalesce(pl.col(name).filter("is_station").median(), pl.col(name).median())


def _compute_humidity() -> pl.Expr:
    """Return the relative humidity in % from `temperature` and `dew_point`, by Magnus' formula."""
    dew_point, temperature = (
        _MAGNUS_B * pl.col(name) / (_MAGNUS_C + pl.col(name))
        for name in ("dew_point", "temperature")
    )
    return (100 * (dew_point - temperature).exp()).clip(0, 100)
