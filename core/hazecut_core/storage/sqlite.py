"""The embedded store: SQLite rows, and an archive for past readings.

A reading may be in both, as when it arrives late. Its row's values then take precedence, until
`compact_block` merges the row into the archive.
"""

import logging
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from hazecut_core.errors import UnavailableError
from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.storage import archive as blocks
from hazecut_core.storage.archive import Archive, ParquetChunk
from hazecut_core.storage.base import Tags, prepare_rows
from hazecut_core.storage.sqlite_rows import RowStore, TimeRange, build_where_clause, select_rows
from hazecut_core.storage.tables import READING, Table

log = logging.getLogger(__name__)

_MAX_FREE_SHARE = 0.1  # Of the file. Less is reused by the next day's readings.
_WRITER_TURN_SECONDS = 0.11  # Longer than a waiting SQLite writer sleeps between its attempts.


class SqliteStore(RowStore):
    MIGRATIONS = (blocks.SCHEMA,)
    HISTORY_BATCH_ROWS = blocks.BLOCK_ROW_COUNT

    def read(
        self,
        table: Table,
        site: str,
        start: float | None = None,
        end: float | None = None,
        *,
        fields: Sequence[str] | None = None,
        tags: Tags | None = None,
    ) -> pl.DataFrame:
        if table is not READING:
            return super().read(table, site, start, end, fields=fields, tags=tags)
        period, names, node = (
            TimeRange.from_seconds(start, end),
            fields or [*table.fields],
            _get_node(tags),
        )
        with self._begin(site) as (connection, archive):
            rows = select_rows(connection, table, site, period, names, tags)
            parts = [
                archive.read_block(block, names).filter(blocks.match_rows(*period, node))
                for block in archive.iter_blocks(*period, node)
            ]
        if not parts:
            return rows
        merged = blocks.overlay_rows([*parts, rows])
        if not (present := [name for name in names if name in merged]):
            return rows
        merged = merged.filter(pl.any_horizontal(pl.col(present).is_not_null()))
        return merged.match_to_schema(rows.schema, missing_columns="insert")

    def write_history(self, table: Table, site: str, rows: pl.DataFrame) -> None:
        if table is not READING:
            return super().write_history(table, site, rows)
        rows = prepare_rows(table, rows.with_columns(site=pl.lit(site)))
        if rows.is_empty():
            return None
        rows = blocks.merge_equal_keys(rows.drop("site").cast({"time": TIME_DTYPE}))
        for part in blocks.split_rows(rows):
            times = part["time"].to_physical()
            period = TimeRange(times[0], times[-1])
            while self._compact_first_block(site, period):
                pass  # This bounds the rows that the next step holds in memory.
            self._archive_range(site, period, part)
        return None

    def delete_rows(
        self,
        table: Table,
        site: str,
        start: float | None = None,
        end: float | None = None,
        *,
        tags: Tags | None = None,
    ) -> None:
        if table is not READING:
            return super().delete_rows(table, site, start, end, tags=tags)
        period = TimeRange.from_seconds(start, end)
        with self._begin(site, "IMMEDIATE") as (connection, archive):
            _delete_readings(connection, site, period, tags)
            return archive.delete_rows(*period, _get_node(tags))

    def get_last_times(self, table: Table, site: str, names: Collection[str]) -> dict[str, float]:
        # Rows first: a concurrent compaction then moves a reading to where it is still found.
        times = super().get_last_times(table, site, names)
        if table is READING:
            with self._begin(site) as (_, archive):
                archived_times = archive.get_last_times()
            for name in archived_times.keys() & set(names):
                times[name] = max(times.get(name, 0), archived_times[name] / 1000)
        return times

    def get_reading_checksum(
        self, site: str, start: int, end: int, fields: Sequence[str]
    ) -> str | None:
        # SQL can edit rows unnoticed, so only a period that is wholly archived has a checksum.
        period = TimeRange.from_seconds(start, end)
        where, values = build_where_clause(site, period, None)
        with self._begin(site) as (connection, archive):
            if connection.execute(
                f"SELECT 1 FROM reading WHERE {where} LIMIT 1", values
            ).fetchall():
                return None
            return str([block.checksum for block in archive.iter_blocks(*period)])

    def iter_reading_files(self, site: str) -> Iterator[ParquetChunk]:
        """Yield one snapshot of all readings, in time order. Archived files are not decoded."""
        first, last = TimeRange.from_seconds(None, None)
        with self._begin(site) as (connection, archive):
            for block in archive.iter_blocks(first, last):
                yield from _encode_rows(connection, site, TimeRange(first, block.first_time - 1))
                period = TimeRange(block.first_time, block.last_time)
                if len(late_rows := select_rows(connection, READING, site, period)):
                    rows = blocks.overlay_rows([archive.read_block(block), late_rows])
                    yield ParquetChunk(blocks.encode_parquet(rows), len(rows))
                else:
                    yield ParquetChunk(archive.read_parquet(block), block.row_count)
                first = block.last_time + 1
            yield from _encode_rows(connection, site, TimeRange(first, last))

    def compact_block(self, site: str, end: float) -> bool:
        return self._compact_first_block(site, TimeRange.from_seconds(None, end))

    def release_space(self) -> None:
        try:
            with self._acquire_connection(READING) as connection:
                query = "SELECT * FROM pragma_freelist_count, pragma_page_count"
                free_count, page_count = connection.execute(query).fetchone()
                if free_count > _MAX_FREE_SHARE * page_count:
                    connection.execute("VACUUM")
                # The checkpoint blocks writers while it waits for readers.
                connection.execute("PRAGMA busy_timeout = 1000")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                connection.execute("PRAGMA busy_timeout = 60000")
        except UnavailableError as error:
            log.warning("the store keeps its free pages for later readings: %s", error)

    def _find_time(
        self, table: Table, site: str, period: TimeRange, tags: Tags | None, *, descending: bool
    ) -> int | None:
        # Rows first, as in `get_last_times`.
        row_time = super()._find_time(table, site, period, tags, descending=descending)
        if table is not READING:
            return row_time
        if row_time is not None:
            period = (
                period._replace(first=row_time) if descending else period._replace(last=row_time)
            )
        with self._begin(site) as (_, archive):
            archived_time = archive.find_time(*period, _get_node(tags), descending=descending)
        return row_time if archived_time is None else archived_time

    def _compact_first_block(self, site: str, period: TimeRange) -> bool:
        with self._begin(site) as (connection, _):
            part = _find_next_range(connection, site, period)
        if part:
            self._archive_range(site, part)
            time.sleep(_WRITER_TURN_SECONDS)
        return part is not None

    def _archive_range(self, site: str, period: TimeRange, *new_rows: pl.DataFrame) -> None:
        """Move the rows of `period` into the archive, with `new_rows` taking precedence."""
        with self._begin(site, "IMMEDIATE") as (connection, archive):
            rows = blocks.overlay_rows([select_rows(connection, READING, site, period), *new_rows])
            if len(rows):
                archive.merge_rows(rows)
            _delete_readings(connection, site, period, None)

    @contextmanager
    def _begin(
        self, site: str, mode: str = "DEFERRED"
    ) -> Iterator[tuple[sqlite3.Connection, Archive]]:
        with self._acquire_connection(READING) as connection, connection:
            connection.execute(f"BEGIN {mode}")
            yield connection, Archive(connection, site)


def _get_node(tags: Tags | None) -> str | None:
    return tags["node"] if tags else None


def _delete_readings(
    connection: sqlite3.Connection, site: str, period: TimeRange, tags: Tags | None
) -> None:
    where, values = build_where_clause(site, period, tags)
    connection.execute(f"DELETE FROM reading WHERE {where}", values)


def _find_next_range(
    connection: sqlite3.Connection, site: str, period: TimeRange
) -> TimeRange | None:
    """Return the range of the first rows in `period` that fit one block, or None."""
    where, values = build_where_clause(site, period, None)
    first, last = connection.execute(
        "SELECT min(time), max(time) FROM "
        f"(SELECT time FROM reading WHERE {where} ORDER BY time LIMIT {blocks.BLOCK_ROW_COUNT})",
        values,
    ).fetchone()
    return None if first is None else TimeRange(first, min(last, first + blocks.BLOCK_SPAN_MS))


def _encode_rows(
    connection: sqlite3.Connection, site: str, period: TimeRange
) -> Iterator[ParquetChunk]:
    while part := _find_next_range(connection, site, period):
        if len(rows := select_rows(connection, READING, site, part)):
            yield ParquetChunk(blocks.encode_parquet(rows), len(rows))
        period = period._replace(first=part.last + 1)
