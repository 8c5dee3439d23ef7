"""Write CSV with formula injection escaped."""

import re
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs

# Apostrophes before the sign are escaped too, so that escaping can always be undone.
_FORMULA = r"'*[=+\-@\t\r]"
_ESCAPED = re.compile(f"^'(?={_FORMULA})")


def write_csv(table: pl.DataFrame, target: Path | IO[bytes], *, header: bool = True) -> None:
    """Write `table` to `target` with UTC times. Formula-like text gets a leading apostrophe."""
    texts = cs.string() | cs.categorical() | cs.enum()
    cell = pl.first()
    escaped = cell.cast(pl.String).str.replace(f"^{_FORMULA}", "'$0").replace("", None)
    utc_time = cell.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    table.with_columns(
        *(_format_distinct(column, escaped) for column in table.select(texts)),
        *(_format_distinct(column, utc_time) for column in table.select(cs.datetime())),
    ).write_csv(target, include_header=header)


def _format_distinct(column: pl.Series, text: pl.Expr) -> pl.Series:
    """Evaluate `text` once for each distinct value, since names and times repeat."""
    values = column.unique().drop_nulls()
    texts = values.to_frame().select(text).to_series()
    return column.to_physical().replace_strict(
        values.to_physical(), texts, default=None, return_dtype=pl.String
    )


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `write_csv` adds to formula-like `text`."""
    return _ESCAPED.sub("", text)
