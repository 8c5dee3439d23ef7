"""The `Store` interface, which the SQLite and InfluxDB backends implement."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Self

import polars as pl

from hazecut_core.errors import RejectedError
from hazecut_core.storage.tables import Table

Tags = Mapping[str, str]

# InfluxDB's line protocol cannot carry other tags. SQLite refuses them too, so data is portable.
_VALID_TAG_VALUE = re.compile(r"[^\\\x00-\x1f]+")
_ROWS_PER_WRITE = 10_000


class Store(ABC):
    """A thread-safe time-series store. A transient failure raises `UnavailableError`.

    Rows have `time` (a UTC datetime), the table's tags and its fields. Periods are [`start`, `end`)
    in Unix seconds, where None is unbounded. `tags` selects rows by exact tag values.
    """

    HISTORY_BATCH_ROWS = _ROWS_PER_WRITE  # The row count at which `write_history` is efficient.

    def write(self, table: Table, site: str, rows: pl.DataFrame) -> None:
        """Upsert `rows`, durably on return. A null or omitted field keeps its stored value."""
        self.write_sites(table, rows.with_columns(site=pl.lit(site)))

    def write_sites(self, table: Table, rows: pl.DataFrame) -> None:
        """Like `write`, for `rows` that have a `site` column."""
        rows = prepare_rows(table, rows)
        fields = [name for name in rows.columns if name in table.fields]
        for batch in rows.iter_slices(_ROWS_PER_WRITE):
            self._write_rows(table, fields, batch)

    def write_history(self, table: Table, site: str, rows: pl.DataFrame) -> None:
        """Like `write`, for many `rows` of the past, which a store may archive at once."""
        self.write(table, site, rows)

    def compact_block(self, site: str, end: float) -> bool:
        """Archive some of the readings before `end`. Return False if there were none to archive."""
        return False

    def release_space(self) -> None:  # noqa: B027
        """Return freed space to the file system, unless the server does that itself."""

    @abstractmethod
    def _write_rows(self, table: Table, fields: list[str], rows: pl.DataFrame) -> None:
        """`rows` has `site`, `time` in milliseconds, the tags and `fields`, in that order."""

    @abstractmethod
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
        """Return the rows that have any of `fields` (by default all), ordered by time and tags."""

    @abstractmethod
    def delete_rows(
        self,
        table: Table,
        site: str,
        start: float | None = None,
        end: float | None = None,
        *,
        tags: Tags | None = None,
    ) -> None:
        """Delete the rows in the period that match `tags`."""

    @abstractmethod
    def get_first_time(
        self, table: Table, site: str, start: float | None = None, *, tags: Tags | None = None
    ) -> float | None:
        """Return the time of the first row at or after `start`, or None."""

    @abstractmethod
    def get_last_time(
        self, table: Table, site: str, end: float | None = None, *, tags: Tags | None = None
    ) -> float | None:
        """Return the time of the last row before `end`, or None."""

    def get_reading_checksum(
        self, site: str, start: int, end: int, fields: Sequence[str]
    ) -> str | None:
        """Return a text that changes with `fields` of the readings in the period, whoever edits
        them. It costs far less than reading them. None means that there is no such text."""
        return None

    @abstractmethod
    def close(self) -> None: ...

    def read_latest(self, table: Table, site: str, end: float | None = None) -> pl.DataFrame:
        """Return all rows that share the last time before `end`."""
        time = self.get_last_time(table, site, end)
        return self.read(table, site, 0, 0) if time is None else self.read(table, site, time, end)

    def get_last_times(self, table: Table, site: str, names: Collection[str]) -> dict[str, float]:
        """Get the time of the last row for each of `names`, values of the table's first tag."""
        times = {
            name: self.get_last_time(table, site, tags={table.tags[0]: name}) for name in names
        }
        return {name: time for name, time in times.items() if time is not None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def prepare_rows(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Validate the tags of `rows`, and drop empty rows and fields. `time` becomes milliseconds."""
    if rows.is_empty():
        return rows.clear()
    for tag in ("site", *table.tags):
        for value in rows[tag].unique():
            if not _VALID_TAG_VALUE.fullmatch(value):
                raise RejectedError(
                    f"cannot store {value!r} as a {tag}: "
                    "it is empty, or contains a backslash or a control character"
                )
    field_types = {
        name: field_type
        for name, field_type in table.fields.items()
        if name in rows.columns and rows[name].null_count() < len(rows)
    }
    if not field_types:
        return rows.clear()
    return rows.select(
        "site",
        pl.col("time").dt.epoch("ms"),
        *table.tags,
        *(_cast_field(name, field_type) for name, field_type in field_types.items()),
    ).filter(pl.any_horizontal(pl.col(*field_types).is_not_null()))


def _cast_field(name: str, field_type: type) -> pl.Expr:
    if field_type is str:
        return pl.col(name).cast(pl.String)
    number = pl.col(name).cast(pl.Float64)
    return pl.when(number.is_finite()).then(number)
