"""Weather forecasts as they were issued, for training and running the PM2.5 forecast."""

import math

import polars as pl

from hazecut_core.analysis.forecast.history import MAX_WEATHER_FORECAST_AGE_HOURS
from hazecut_core.analysis.forecast.records import HORIZON_COUNT
from hazecut_core.analysis.weather import HOURLY_WEATHER_QUANTITIES
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import Table, define_float_fields

# `time` is the first full hour at or after the fetch. Horizon "01" is the hour that starts then.
WEATHER_FORECAST = Table(
    "weather_forecast", ("horizon",), define_float_fields(*HOURLY_WEATHER_QUANTITIES)
)


def write_weather_forecast(store: Store, site: str, fetched_at: float, rows: pl.DataFrame) -> None:
    """Store the future hours of `rows`, as known at `fetched_at` (Unix seconds).

    `rows` has `time`, the start of the hour that a row describes, and any weather quantities.
    """
    issued_at = math.ceil(fetched_at / HOUR) * HOUR
    horizon = (to_epoch_seconds() - issued_at) // HOUR + 1
    rows = rows.filter(horizon.is_between(1, HORIZON_COUNT + MAX_WEATHER_FORECAST_AGE_HOURS))
    rows = rows.with_columns(horizon=horizon.cast(pl.String).str.zfill(2), time=issued_at)
    store.write(WEATHER_FORECAST, site, rows.with_columns(to_datetime()))


def read_weather_forecasts(store: Store, site: str, start: float, end: float) -> pl.DataFrame:
    """Return `issued_at`, `time` and the quantities of the issues in [`start`, `end`)."""
    lead = pl.duration(hours=pl.col("horizon").cast(pl.Int64) - 1, time_unit="ms")
    return store.read(WEATHER_FORECAST, site, start, end).select(
        *HOURLY_WEATHER_QUANTITIES, issued_at="time", time=pl.col("time") + lead
    )
