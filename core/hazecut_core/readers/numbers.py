"""Parse cells to numbers, in the formats that spreadsheets and people write."""

from collections.abc import Sequence

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.options import DecimalMark
from hazecut_core.readers.summary import describe_first_cell

_MISSING = r"(?i)^(|-+|n/?a|nan|null|none|nd|nr|#n/a|no ?data|\.)$"
_PADDING = " \t\x00\x1a\xa0'"  # An SD card's logger pads rows with 0x1A.

# Numbers in which the mark cannot be grouping thousands, and those in which it could.
_DECIMAL = r"\d[{0}](\d\d?|\d{{4,}})(\s*$|[eE])|(^\s*-?0|\d{{4}}|[{1}]\d{{3}})[{0}]\d+\s*$"
_GROUPED = r"^-?[1-9]\d{{0,2}}([{0}]\d{{3}})+$"


def cast_if_plain(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Fast path: cast `columns` to numbers if every cell is a plain number, else change nothing."""
    cast = []
    for cells in (rows[column] for column in columns if rows.schema[column] == pl.String):
        cast.append(cells.cast(pl.Float64, strict=False))
        if cast[-1].null_count() > cells.null_count():
            return rows
    return rows.with_columns(cast)


def detect_decimal_commas(
    rows: pl.DataFrame,
    columns: Sequence[str],
    decimal_mark: DecimalMark | None,
    has_semicolons: bool,
) -> pl.Series:
    """Return, for each of `rows`, whether its `file` uses a decimal comma in `columns`.

    `decimal_mark` overrides the detection. `has_semicolons` (between fields) favors a comma.
    """
    texts = [column for column in columns if rows.schema[column] == pl.String]
    any_comma = (rows[column].str.contains(",", literal=True).any() for column in texts)
    if decimal_mark or not (texts and (has_semicolons or any(any_comma))):
        return pl.repeat(decimal_mark == "comma", rows.height, eager=True)
    commas, points = (
        rows.select(
            pl.any_horizontal(pl.col(texts).str.contains(_DECIMAL.format(*marks)))
            .any()
            .over("file")
        ).to_series()
        for marks in (",.", ".,")
    )
    undecided = rows.filter(commas == points)
    for column in texts:
        marked = undecided.filter(
            pl.col(column).str.contains(r"\d\.\d" if has_semicolons else r"\d,\d")
        )
        ambiguous_pattern = r"^[1-9]\.\d{3}$" if has_semicolons else _GROUPED.format(",")
        ambiguous = marked.filter(pl.col(column).str.strip_chars().str.contains(ambiguous_pattern))
        if ambiguous.height and (ambiguous.height == marked.height or not has_semicolons):
            raise HazecutError(
                f"the mark in {describe_first_cell(ambiguous, column)} could be for decimals or "
                "for thousands; give --decimal comma or --decimal point"
            )
    if not has_semicolons:
        return commas & ~points
    has_comma = pl.any_horizontal(pl.col(texts).str.contains(",", literal=True))
    return rows.select(has_comma.any().over("file")).to_series() & ~points


def parse_numbers(cells: pl.Series, commas: pl.Series) -> pl.Series:
    """Return `cells` as floats, or null. `commas` is true where the decimal mark is a comma."""
    if cells.dtype == pl.Float32:  # Widened directly, 12.3 would become 12.300000190734863.
        cells = cells.cast(pl.String)
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    cells = cells.cast(pl.String)
    numbers = cells.cast(pl.Float64, strict=False)
    if not (commas.any() or cells.filter(numbers.is_null()).str.contains(r"\d").any()):
        return numbers.fill_nan(None)
    text = pl.col("text")
    by_comma = text.str.contains(_DECIMAL.format(",", ".")) | (
        pl.col("commas") & text.str.contains(_GROUPED.format(",."))
    )
    with_point = (
        pl.when(by_comma)
        .then(text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .otherwise(text.str.replace_all(r",(\d{3})", "$1"))
    )
    rows = pl.DataFrame({"text": cells, "commas": commas}).with_columns(strip_formatting(text))
    return rows.select(with_point.cast(pl.Float64, strict=False).fill_nan(None)).to_series()


def strip_formatting(text: pl.Expr) -> pl.Expr:
    """Remove a cell's formatting: padding, a unit, spaces, brackets for a minus."""
    return (
        text.str.normalize("NFKC")
        .str.strip_chars(_PADDING)
        .str.replace(r" ?(%|°C?|[μu]g/m3)$", "")
        .str.replace(r"^\((.+)\)$|^(.*\d)-$|^−(.+)$", "-$1$2$3")
        .str.replace(r"(\d)[ '’](\d{3})\b", "$1$2")
    )


def is_missing(column: str) -> pl.Expr:
    """Return whether a cell of `column` is empty or a missing-value marker such as `NA`."""
    text = pl.col(column).cast(pl.String).str.strip_chars(_PADDING)
    return text.str.contains(_MISSING).fill_null(True)
