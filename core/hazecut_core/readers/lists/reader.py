"""Find a list's columns by header pattern, and parse its timestamps."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_list
from hazecut_core.readers.containers.formats import open_sheets
from hazecut_core.readers.containers.sheets import (
    FIELD_COUNT,
    Sheet,
    Table,
    wrap_frame,
)
from hazecut_core.readers.containers.sources import find_sources
from hazecut_core.readers.headers import NamePatterns, match_columns, normalize_key, parse_heading
from hazecut_core.readers.numbers import is_missing
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.summary import describe_first_cell
from hazecut_core.readers.timestamps.parsing import infer_date_order, parse_local_times
from hazecut_core.readers.timestamps.timezones import check_dates_only, convert_to_utc


def read_list(
    source: Path | pl.DataFrame,
    name_patterns: NamePatterns,
    required: Sequence[str],
    options: ReadOptions,
) -> pl.DataFrame:
    """Return `file` and the cells of each column of `source` that matches `name_patterns`.

    Raises `HazecutError` unless every name in `required` has a column.
    """
    sheets = _open_list(source, options)
    for sheet in sheets:
        for table in sheet.iter_tables():
            columns = _find_columns(table, name_patterns, options)
            if set(required) <= columns.keys():
                return _read_rows(sheet, table, columns)
    header = sheets[0].find_widest_row() if sheets else []
    name = source if isinstance(source, Path) else "the table"
    found = f"its header has {format_list(header, 8)}" if header else "it is empty"
    raise HazecutError(f"{name} needs the columns {', '.join(required)}, but {found}")


def parse_list_times(rows: pl.DataFrame, column: str, options: ReadOptions) -> pl.Series:
    """Return `column` of `rows` as UTC datetimes, with null for an empty cell."""
    cells = rows[column]
    rows = rows.hstack(
        parse_local_times(
            cells, lambda: options.date_order or infer_date_order([cells], None, rows["file"][0])
        )
    )
    local = rows.filter(pl.col("clock").is_not_null(), pl.col("offset").is_null())
    if options.timezone is None and local.height:
        check_dates_only(local, column)
    times = rows.select(convert_to_utc(options.timezone or "UTC", "earliest")).to_series()
    if (invalid := rows.filter(times.is_null(), ~is_missing(column))).height:
        raise HazecutError(
            f"{describe_first_cell(invalid, column)} is not a time; "
            "write it like 2026-01-05T14:00:00Z"
        )
    return times.alias(column)


def _open_list(source: Path | pl.DataFrame, options: ReadOptions) -> list[Sheet]:
    if isinstance(source, pl.DataFrame):
        return [wrap_frame(source, "the table")]
    if source.is_dir():
        raise HazecutError(f"{source} is a directory, and one file is needed")
    files = find_sources([source])
    return [sheet for file in files for sheet in open_sheets(file, options.encoding)]


def _find_columns(
    table: Table, name_patterns: NamePatterns, options: ReadOptions
) -> dict[str, int]:
    headings = {column: parse_heading(text) for column, text in enumerate(table.header) if text}
    columns = {}
    for name, patterns in name_patterns.items():
        named = [normalize_key(options.columns[name])] if name in options.columns else []
        if found := match_columns(headings, [*named, *patterns]):
            columns[name] = next(iter(found))
    return columns


def _read_rows(sheet: Sheet, table: Table, columns: dict[str, int]) -> pl.DataFrame:
    empty = pl.DataFrame(schema={str(column): pl.String for column in columns.values()})
    blocks = [*table.read_blocks(sorted({*columns.values()}))]
    rows = pl.concat(blocks or [empty], how="diagonal")
    if (
        FIELD_COUNT in rows
        and (long := rows.filter(pl.col(FIELD_COUNT) > len(table.header))).height
    ):
        raise HazecutError(
            f"{sheet.name}: the row of {long.item(0, 0)!r} has more fields than the header; "
            "put quotes around a field that holds the separator"
        )
    named = {name: pl.col(str(column)) for name, column in columns.items()}
    return rows.with_columns(**named, file=pl.lit(sheet.name)).select(*named, "file")
