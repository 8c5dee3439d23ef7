"""A site's hourly weather in the store. It outlives the raw readings."""

import polars as pl

from hazecut_core.analysis.weather import HOURLY_WEATHER_QUANTITIES, compute_hourly_weather
from hazecut_core.model.quantities import WEATHER_QUANTITIES
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.tables import READING, Table, define_float_fields

WEATHER_HOUR = Table("weather_hour", (), define_float_fields(*HOURLY_WEATHER_QUANTITIES))
WEATHER_INPUT_FIELDS = ("pm25", *WEATHER_QUANTITIES)


def read_weather(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> pl.DataFrame:
    """Read the hours in [`start`, `end`) (Unix seconds), as `compute_hourly_weather` gives them."""
    return store.read(WEATHER_HOUR, site, start, end)


def update_weather(store: Store, site: str, start: float, end: float) -> None:
    """Recompute the hours in [`start`, `end`) (Unix seconds) that have weather readings."""
    for rows in iter_chunks(store, READING, site, start, end, fields=WEATHER_INPUT_FIELDS):
        write_weather(store, site, rows)


def write_weather(store: Store, site: str, readings: pl.DataFrame) -> None:
    """Store the hourly weather of `readings`: whole hours, with `WEATHER_INPUT_FIELDS`."""
    rows = readings.select(column for column in readings if column.count())
    if set(rows.columns) & set(WEATHER_QUANTITIES):
        weather = compute_hourly_weather(rows.lazy().rename({"node": "sensor"}))
        store.write(WEATHER_HOUR, site, weather)
