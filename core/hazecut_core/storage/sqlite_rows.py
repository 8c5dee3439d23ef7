"""Store tables as rows of one SQLite file."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.storage.base import Store, Tags
from hazecut_core.storage.database import open_database, translate_database_errors
from hazecut_core.storage.tables import Table

_ROWS_PER_FETCH = 50_000
_MAX_TIME_MS = 2**62


class TimeRange(NamedTuple):
    """Unix milliseconds, with both ends included."""

    first: int
    last: int

    @classmethod
    def from_seconds(cls, start: float | None, end: float | None) -> "TimeRange":
        """Convert [`start`, `end`), where None is unbounded."""
        return cls(
            -_MAX_TIME_MS if start is None else round(start * 1000),
            _MAX_TIME_MS if end is None else round(end * 1000) - 1,
        )


class RowStore(Store):
    MIGRATIONS: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        self._path = path
        self._ensured_tables: set[str] = set()
        # A pool with one connection per concurrent caller, so that a long read blocks no write.
        self._idle_connections = [self._open_connection()]

    def _write_rows(self, table: Table, fields: list[str], rows: pl.DataFrame) -> None:
        assignments = ", ".join(
            f'"{name}" = coalesce(excluded."{name}", "{name}")' for name in fields
        )
        statement = (
            f'INSERT INTO "{table.name}" ({_quote_columns(rows.columns)}) '
            f"VALUES ({', '.join('?' * rows.width)}) ON CONFLICT DO UPDATE SET {assignments}"
        )
        with self._acquire_connection(table) as connection, connection:
            # Converting by column takes half the time of `rows.rows()`.
            connection.executemany(statement, zip(*(each.to_list() for each in rows), strict=True))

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
        with self._acquire_connection(table) as connection:
            period = TimeRange.from_seconds(start, end)
            return select_rows(connection, table, site, period, fields, tags)

    def delete_rows(
        self,
        table: Table,
        site: str,
        start: float | None = None,
        end: float | None = None,
        *,
        tags: Tags | None = None,
    ) -> None:
        where, values = build_where_clause(site, TimeRange.from_seconds(start, end), tags)
        with self._acquire_connection(table) as connection, connection:
            connection.execute(f'DELETE FROM "{table.name}" WHERE {where}', values)

    def get_first_time(
        self, table: Table, site: str, start: float | None = None, *, tags: Tags | None = None
    ) -> float | None:
        period = TimeRange.from_seconds(start, None)
        time = self._find_time(table, site, period, tags, descending=False)
        return None if time is None else time / 1000

    def get_last_time(
        self, table: Table, site: str, end: float | None = None, *, tags: Tags | None = None
    ) -> float | None:
        period = TimeRange.from_seconds(None, end)
        time = self._find_time(table, site, period, tags, descending=True)
        return None if time is None else time / 1000

    def get_last_times(self, table: Table, site: str, names: Collection[str]) -> dict[str, float]:
        # Tags have no index, so one scan serves all names.
        tag = table.tags[0]
        statement = (
            f'SELECT "{tag}", max(time) / 1000.0 FROM "{table.name}" '
            f'WHERE site = ? AND "{tag}" IN (SELECT value FROM json_each(?)) GROUP BY 1'
        )
        with self._acquire_connection(table) as connection:
            return dict(connection.execute(statement, (site, json.dumps(list(names)))))

    def close(self) -> None:
        while self._idle_connections:
            self._idle_connections.pop().close()

    def _find_time(
        self, table: Table, site: str, period: TimeRange, tags: Tags | None, *, descending: bool
    ) -> int | None:
        where, values = build_where_clause(site, period, tags)
        order = "DESC" if descending else "ASC"
        statement = f'SELECT time FROM "{table.name}" WHERE {where} ORDER BY time {order} LIMIT 1'
        with self._acquire_connection(table) as connection:
            rows = connection.execute(statement, values).fetchall()
        return rows[0][0] if rows else None

    def _open_connection(self) -> sqlite3.Connection:
        return open_database(self._path, "", self.MIGRATIONS)

    @contextmanager
    def _acquire_connection(self, table: Table) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle_connections.pop()
        except IndexError:
            connection = self._open_connection()
        try:
            with translate_database_errors(self._path):
                if table.name not in self._ensured_tables:
                    _ensure_table(connection, table)
                    self._ensured_tables.add(table.name)
                yield connection
        finally:
            self._idle_connections.append(connection)


def _ensure_table(connection: sqlite3.Connection, table: Table) -> None:
    """Create `table`, or add the fields that it lacks: a new field needs no migration."""
    if not _find_missing_columns(connection, table):
        return
    tag_columns = "".join(f'"{tag}" TEXT, ' for tag in table.tags)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        connection.execute(
            f'CREATE TABLE IF NOT EXISTS "{table.name}" (site TEXT, time INTEGER, {tag_columns}'
            f"PRIMARY KEY ({_quote_columns(['site', 'time', *table.tags])})) WITHOUT ROWID"
        )
        for name in _find_missing_columns(connection, table):
            column_type = "TEXT" if table.fields[name] is str else "REAL"
            connection.execute(f'ALTER TABLE "{table.name}" ADD COLUMN "{name}" {column_type}')


def _find_missing_columns(connection: sqlite3.Connection, table: Table) -> list[str]:
    rows = connection.execute("SELECT name FROM pragma_table_info(?)", (table.name,))
    existing_columns = {name for (name,) in rows}
    return [name for name in table.fields if name not in existing_columns]


def select_rows(
    connection: sqlite3.Connection,
    table: Table,
    site: str,
    period: TimeRange,
    fields: Sequence[str] | None = None,
    tags: Tags | None = None,
) -> pl.DataFrame:
    """Query the rows of `table` on `connection`, as `Store.read` does."""
    names = list(fields or table.fields)
    schema = {"time": int, **dict.fromkeys(table.tags, str)} | {
        name: table.fields[name] for name in names
    }
    where, values = build_where_clause(site, period, tags)
    cursor = connection.execute(
        f'SELECT {_quote_columns(list(schema))} FROM "{table.name}" WHERE {where} '
        f"AND coalesce({_quote_columns(names)}, NULL) NOT NULL "
        f"ORDER BY {_quote_columns(['time', *table.tags])}",
        values,
    )
    parts = [pl.DataFrame(schema=schema)]
    while rows := cursor.fetchmany(_ROWS_PER_FETCH):
        parts.append(pl.DataFrame(rows, schema, orient="row"))
    return pl.concat(parts).cast({"time": TIME_DTYPE})


def build_where_clause(site: str, period: TimeRange, tags: Tags | None) -> tuple[str, list[object]]:
    """Return the SQL condition for `site`, `period` and `tags`, and its parameters."""
    terms: dict[str, object] = {
        "site = ?": site,
        "time >= ?": period.first,
        "time <= ?": period.last,
    }
    terms |= {f'"{tag}" = ?': value for tag, value in (tags or {}).items()}
    return " AND ".join(terms), list(terms.values())


def _quote_columns(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
