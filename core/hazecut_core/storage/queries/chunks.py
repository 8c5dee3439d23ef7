"""Read a long period in chunks of bounded size."""

from collections.abc import Iterator, Sequence

import polars as pl

from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.archive import ParquetChunk, encode_parquet
from hazecut_core.storage.base import Store
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING, Table

_TARGET_ROW_COUNT = 100_000
_MAX_SPAN_SECONDS = 32 * DAY


def iter_chunks(
    store: Store,
    table: Table,
    site: str,
    start: float | None = None,
    end: float | None = None,
    *,
    fields: Sequence[str] | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the rows of [`start`, `end`) in time order. No chunk is empty or splits an hour."""
    span = DAY // 4
    position = start if start is not None else store.get_first_time(table, site)
    while position is not None and (end is None or position < end):
        stop = (
            truncate_to_hour(position) + span
            if end is None
            else min(truncate_to_hour(position) + span, end)
        )
        rows = store.read(table, site, position, stop, fields=fields)
        if rows.is_empty():
            position = None if stop == end else store.get_first_time(table, site, stop)
            continue
        yield rows
        position = stop
        span = max(
            HOUR,
            truncate_to_hour(
                min(span * _TARGET_ROW_COUNT / len(rows), span * 4, _MAX_SPAN_SECONDS)
            ),
        )


def iter_parquet_chunks(store: Store, table: Table, site: str) -> Iterator[ParquetChunk]:
    """Yield all rows of `table` as Parquet files, in time order, without their empty fields."""
    if table is READING and isinstance(store, SqliteStore):
        return store.iter_reading_files(site)
    chunks = iter_chunks(store, table, site)
    return (ParquetChunk(encode_parquet(rows), len(rows)) for rows in chunks)
