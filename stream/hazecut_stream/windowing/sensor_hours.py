"""Hourly means of a site, from its raw readings and its stored sensor-hours.

A sensor-hour outlives its raw readings. It is recomputed only from at least as many readings as
it was computed from; with fewer, some were deleted, and the stored row is the record.
"""

import polars as pl

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.quantities import AVERAGED_QUANTITIES
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.queries.weather import WEATHER_INPUT_FIELDS, write_weather
from hazecut_core.storage.tables import READING, SENSOR_HOUR

_KEY = ["time", "sensor"]
MEAN_FIELDS = [name for name in SENSOR_HOUR.fields if name not in ("value", "flag", "calibration")]
INPUT_FIELDS = tuple(dict.fromkeys((*AVERAGED_QUANTITIES, *WEATHER_INPUT_FIELDS)))


def read_stored_means(store: Store, site: str, start: int, end: int) -> pl.DataFrame:
    """Read the sensor-hours in [`start`, `end`), without the fields that the analysis adds."""
    return store.read(SENSOR_HOUR, site, start, end, fields=MEAN_FIELDS).cast({"count": pl.Int64})


def recompute_means(store: Store, site: str, start: int, end: int) -> pl.DataFrame:
    """Average the raw readings in [`start`, `end`), keeping sensor-hours that have lost some.

    The weather of those hours is stored from the same read.
    """
    stored_means = read_stored_means(store, site, start, end)
    parts = []
    for rows in iter_chunks(store, READING, site, start, end, fields=INPUT_FIELDS):
        write_weather(store, site, rows)
        parts.append(_average_rows(rows))
    raw_means = pl.concat(parts) if parts else stored_means.clear()
    if stored_means.is_empty() and not raw_means.is_empty():
        return raw_means
    retained_means = _select_irreproducible(stored_means, raw_means)
    raw_means = raw_means.join(retained_means, on=_KEY, how="anti")
    # A quantity that came in readings of its own, such as humidity, may have been deleted alone.
    raw_means = raw_means.with_columns(
        raw_means.select(*_KEY, *AVERAGED_QUANTITIES)
        .join(stored_means, on=_KEY, how="left", suffix="_stored", maintain_order="left")
        .select(pl.coalesce(name, f"{name}_stored") for name in AVERAGED_QUANTITIES)
    )
    return pl.concat([retained_means, raw_means], how="diagonal_relaxed").sort(_KEY)


def delete_reproducible_means(store: Store, site: str, start: int) -> None:
    """Delete the sensor-hours from `start` on, except near those that are the only record."""
    for rows in iter_chunks(store, SENSOR_HOUR, site, start, fields=["count"]):
        times = rows.select(to_epoch_seconds()).to_series()
        first, end = times[0], times[-1] + HOUR
        if _select_irreproducible(rows, _average_readings(store, site, first, end)).is_empty():
            store.delete_rows(SENSOR_HOUR, site, first, end)


def _average_readings(store: Store, site: str, start: int, end: int) -> pl.DataFrame:
    chunks = iter_chunks(store, READING, site, start, end, fields=AVERAGED_QUANTITIES)
    parts = [_average_rows(rows) for rows in chunks]
    return pl.concat(parts) if parts else read_stored_means(store, site, 0, 0)


def _average_rows(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.select(column for column in rows if column.count() or column.name == "pm25")
    return compute_hourly_means(rows.lazy().rename({"node": "sensor"}))


def _select_irreproducible(stored_means: pl.DataFrame, raw_means: pl.DataFrame) -> pl.DataFrame:
    raw_counts = raw_means.select(*_KEY, raw_count="count")
    return (
        stored_means.join(raw_counts, on=_KEY, how="left")
        .filter(pl.col("count") > pl.col("raw_count").fill_null(0))
        .drop("raw_count")
    )
