"""The production store: InfluxDB 1.6 or later, or 2.4 or later."""

import io
import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import polars as pl

from hazecut_core.errors import HazecutError, RejectedError, UnavailableError, check_version
from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store, Tags
from hazecut_core.storage.influx_http import InfluxHttp, RetentionError, Series, quote_influxql
from hazecut_core.storage.tables import READING, UNPLACED, Table

log = logging.getLogger(__name__)

# Retention goes by a point's time alone, so a table that never expires is stored 136 years ahead.
# A retention policy of its own would need an administrator, and InfluxDB 2 cannot create item.
_NEVER_EXPIRES_OFFSET_MS = 2**32 * 1000

# InfluxDB 1.x refuses a body over `max-body-size`, 25 MB by default.
_TARGET_BODY_BYTES = 4_000_000

_CONCURRENT_REQUESTS = 2
_MIN_CONCURRENT_ROWS = 4_000
_ROWS_PER_REQUEST = 10_000
_MIN_SPLIT_SECONDS = 6 * HOUR

_ESCAPED_TAG_CHARACTERS = ["\\,", "\\=", "\\ "]


class InfluxStore(Store):
    HISTORY_BATCH_ROWS = 10 * _ROWS_PER_REQUEST

    def __init__(self, url: str, user: str | None = None, password: str | None = None) -> None:
        self._http = InfluxHttp(url, user, password)
        self._expired_tables: set[str] = set()
        if self._http.fetch_version().lstrip("v").startswith("3"):
            raise HazecutError(
                f"{self._http.address} is InfluxDB 3, which cannot overwrite a point reliably, "
                "and late readings must revise their hours: use InfluxDB 1.6+ or 2.4+"
            )
        self._prepare_database()

    def _prepare_database(self) -> None:
        """Create the database, and migrate it. Step n upgrades version n + 1, and is idempotent."""
        migrations = (self._move_unplaced_past_retention,)
        name = self._http.database
        if [name] not in self._query_rows("SHOW DATABASES"):
            self._query_rows(self._http.create_database_statement)
        # Version 1 stored its marker at the present time, so that item may have expired.
        markers = self._query_rows("SELECT max(version) FROM hazecut_schema")
        found_version = int(markers[0][1]) if markers else 1
        check_version(f"the InfluxDB database {name}", found_version, len(migrations) + 1)
        for version, migrate in enumerate(migrations[found_version - 1 :], found_version + 1):
            migrate()
            marker = f"hazecut_schema version={version} {_NEVER_EXPIRES_OFFSET_MS}"
            self._http.write(marker.encode())

    def _move_unplaced_past_retention(self) -> None:
        old_table, old_end = replace(UNPLACED, never_expires=False), _NEVER_EXPIRES_OFFSET_MS / 1000
        for _, site in self._query_rows('SHOW TAG VALUES FROM "unplaced" WITH KEY = "site"'):
            self.write(UNPLACED, site, self.read(old_table, site, end=old_end))
            self.delete_rows(old_table, site, end=old_end)

    def _write_rows(self, table: Table, fields: list[str], rows: pl.DataFrame) -> None:
        if table is not READING or len(rows) < _MIN_CONCURRENT_ROWS:
            self._write_part(table, fields, rows)
            return
        # InfluxDB parses a request on one core. Each node's rows stay in one request, in order.
        is_odd = rows["node"].hash() % 2 == 1
        with ThreadPoolExecutor(1) as pool:
            odd_write = pool.submit(self._write_part, table, fields, rows.filter(is_odd))
            try:
                self._write_part(table, fields, rows.filter(~is_odd))
            finally:  # An outage of either part must not pass for a rejection of the other.
                if isinstance(error := odd_write.exception(), UnavailableError):
                    raise error
        odd_write.result()

    def _write_part(self, table: Table, fields: list[str], rows: pl.DataFrame) -> None:
        """A rejected request does not hold back the later ones."""
        rejection: RejectedError | None = None
        for body in _encode_bodies(table, fields, rows):
            try:
                self._http.write(body)
            except RetentionError as error:
                if table is READING or table.never_expires:
                    rejection = error
                elif table.name not in self._expired_tables:
                    self._expired_tables.add(table.name)
                    log.warning("InfluxDB dropped %s rows older than its retention", table.name)
            except RejectedError as error:
                rejection = error
        if rejection is not None:
            raise rejection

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
        field_types = {name: table.fields[name] for name in fields or table.fields}
        # Unlike a list of names, a pattern costs the server nothing for a field that it lacks.
        selection = f"/^({'|'.join(field_types)})$/"
        statements = [
            f"SELECT {selection} {_format_source(table, site, *period, tags)} GROUP BY *"
            for period in _split_period(table, start, end)
        ]
        if len(statements) == 1:
            return self._query_table(table, field_types, statements[0])
        with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
            return pl.concat(pool.map(partial(self._query_table, table, field_types), statements))

    def write_history(self, table: Table, site: str, rows: pl.DataFrame) -> None:
        # The server indexes a request faster if it has few series.
        batches = rows.sort(*table.tags, "time").iter_slices(_ROWS_PER_REQUEST)
        with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
            futures = [pool.submit(self.write, table, site, batch) for batch in batches]
        # An outage is raised before a rejection, which callers may skip.
        for future in sorted(futures, key=lambda each: isinstance(each.exception(), RejectedError)):
            future.result()

    def _query_table(
        self, table: Table, field_types: Mapping[str, type], statement: str
    ) -> pl.DataFrame:
        series = list(self._http.run_query(statement))
        rows, row_counts = _decode_rows(series, field_types)
        series_ends = pl.Series(row_counts, dtype=pl.Int64).cum_sum()
        series_index = series_ends.search_sorted(pl.int_range(len(rows), eager=True), "right")
        tag_columns = [
            pl.Series(tag, [item.tags.get(tag) for item in series], pl.String).gather(series_index)
            for tag in table.tags
        ]
        return (
            rows.with_columns(
                (pl.col("time") - _get_offset_ms(table)).cast(TIME_DTYPE), *tag_columns
            )
            .select("time", *table.tags, *field_types)
            .sort("time", *table.tags)
        )

    def delete_rows(
        self,
        table: Table,
        site: str,
        start: float | None = None,
        end: float | None = None,
        *,
        tags: Tags | None = None,
    ) -> None:
        self._query_rows(f"DELETE {_format_source(table, site, start, end, tags)}")

    def get_first_time(
        self, table: Table, site: str, start: float | None = None, *, tags: Tags | None = None
    ) -> float | None:
        return self._query_time(table, _format_source(table, site, start, None, tags), "ASC")

    def get_last_time(
        self, table: Table, site: str, end: float | None = None, *, tags: Tags | None = None
    ) -> float | None:
        return self._query_time(table, _format_source(table, site, None, end, tags), "DESC")

    def get_reading_checksum(
        self, site: str, start: int, end: int, fields: Sequence[str]
    ) -> str | None:
        source = _format_source(READING, site, start, end, None)
        selection = f'count("pm25"), sum(/^({"|".join(fields)})$/)'
        series = self._http.run_query(
            f"SELECT {selection} {source} GROUP BY time(1h), * fill(none)"
        )
        return str(zlib.crc32(b"".join(msgspec.json.encode(item) for item in series)))

    def close(self) -> None:
        self._http.close()

    def _query_time(self, table: Table, source: str, order: str) -> float | None:
        rows = self._query_rows(f"SELECT *::field {source} ORDER BY time {order} LIMIT 1")
        return (rows[0][0] - _get_offset_ms(table)) / 1000 if rows else None

    def _query_rows(self, statement: str) -> list[list[Any]]:
        return [row for series in self._http.run_query(statement) for row in series.decode_rows()]


def _decode_rows(
    series: Sequence[Series], field_types: Mapping[str, type]
) -> tuple[pl.DataFrame, list[int]]:
    """Return the rows of all `series`, and the row count of each."""
    full_schema = pl.Schema({"time": int, **field_types})
    if not series:
        return pl.DataFrame(schema=full_schema), []
    schema = {name: full_schema[name] for name in series[0].columns}
    if pl.String in schema.values():
        parts = [item.decode_rows() for item in series]
        rows = pl.DataFrame([row for part in parts for row in part], schema, orient="row")
        row_counts = [len(part) for part in parts]
    else:  # JSON arrays of numbers are CSV but for the brackets, and that needs no Python objects.
        texts = [bytes(item.values)[2:-2].replace(b"],[", b"\n") + b"\n" for item in series]
        rows = pl.read_csv(b"".join(texts), has_header=False, schema=schema, null_values="null")
        row_counts = [text.count(b"\n") for text in texts]
    return rows.match_to_schema(full_schema, missing_columns="insert"), row_counts


def _split_period(
    table: Table, start: float | None, end: float | None
) -> list[tuple[float | None, float | None]]:
    """Halve a long period of readings, since the server runs each query on one core."""
    if table is not READING or start is None or end is None or end - start < _MIN_SPLIT_SECONDS:
        return [(start, end)]
    middle = (start + end) // 2
    return [(start, middle), (middle, end)]


def _get_offset_ms(table: Table) -> int:
    return _NEVER_EXPIRES_OFFSET_MS if table.never_expires else 0


def _format_source(
    table: Table, site: str, start: float | None, end: float | None, tags: Tags | None
) -> str:
    terms = [
        f'"{tag}" = {quote_influxql(value)}'
        for tag, value in {"site": site, **(tags or {})}.items()
    ]
    if start is not None:
        terms.append(f"time >= {round(start * 1000) + _get_offset_ms(table)}ms")
    if end is not None:
        terms.append(f"time < {round(end * 1000) + _get_offset_ms(table)}ms")
    return f'FROM "{table.name}" WHERE {" AND ".join(terms)}'


def _encode_bodies(table: Table, fields: list[str], rows: pl.DataFrame) -> Iterator[bytes]:
    """Encode `rows` as line protocol, split at the first line end past `_TARGET_BODY_BYTES`."""
    series_key = [pl.lit(table.name)]
    for tag in sorted(("site", *table.tags)):
        value = pl.col(tag).str.replace_many([",", "=", " "], _ESCAPED_TAG_CHARACTERS)
        series_key += [pl.lit(f",{tag}="), value]
    pairs = [_encode_field(name, table.fields[name]) for name in fields]
    lines = io.BytesIO()
    rows.select(
        series=pl.concat_str(series_key),
        fields=pl.concat_str(pairs, separator=",", ignore_nulls=True),
        time=pl.col("time") + _get_offset_ms(table),
    ).write_csv(lines, include_header=False, separator=" ", quote_style="never")
    lines.seek(0)
    while body := lines.read(_TARGET_BODY_BYTES):
        yield body + lines.readline()


def _encode_field(name: str, field_type: type) -> pl.Expr:
    if field_type is float:
        return pl.lit(f"{name}=") + pl.col(name).cast(pl.String)
    text = pl.col(name).str.replace_many(["\\", '"', "\n"], ["\\\\", '\\"', " "])
    return pl.lit(f'{name}="') + text + '"'
