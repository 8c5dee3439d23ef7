"""Drop the rows of a block that are malformed or that their publisher marks as invalid."""

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.containers.sheets import FIELD_COUNT
from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.numbers import is_missing
from hazecut_core.readers.summary import ReadSummary, describe_first_cell

_MAX_LONG_ROW_SHARE = 0.05


def drop_ragged_rows(
    block: pl.DataFrame, layout: Layout, separator: str, summary: ReadSummary
) -> pl.DataFrame:
    """Drop rows with another field count than the header, whose values may be in other columns."""
    if FIELD_COUNT not in block:
        return block
    header_count, field_count = len(layout.header), pl.col(FIELD_COUNT)
    is_ragged = ~field_count.is_between(layout.min_field_count, header_count)
    ragged = block.filter(is_ragged, pl.any_horizontal(pl.col(r"^\d+$").str.contains(r"\d")))
    long = ragged.filter(field_count > header_count)
    if long.height > max(1, block.height * _MAX_LONG_ROW_SHARE):
        advice = "; numbers with a decimal comma need quotes, or semicolons between fields"
        raise HazecutError(
            f"rows like that of {describe_first_cell(long, 'time_cell')} have more fields than "
            f"the header: {long[FIELD_COUNT][0]} against {header_count}"
            + (advice if separator == "," else ", so their columns cannot be identified")
        )
    for (count,), rows in ragged.group_by(FIELD_COUNT, maintain_order=True):
        reason = f"rows with {count} fields where the header has {header_count}"
        summary.count_dropped_cells(reason, rows, "time_cell")
    return block.filter(~is_ragged)


def drop_invalid_values(rows: pl.DataFrame, layout: Layout, summary: ReadSummary) -> pl.DataFrame:
    """Apply the layout's markers: drop a marked row, and set a marked value to null."""
    value_columns = {measure.column for measure in layout.measures}
    for marker in layout.markers:
        cells = pl.col(str(marker.column)).cast(pl.String).str.strip_chars()
        is_invalid = cells.str.contains(marker.invalid_pattern).fill_null(False)
        if marker.value_column is None:
            summary.count_dropped_cells("rows marked invalid", rows.filter(is_invalid), "time_cell")
            rows = rows.filter(~is_invalid)
        elif marker.value_column in value_columns:
            column = str(marker.value_column)
            marked = rows.filter(is_invalid, ~is_missing(column))
            summary.count_dropped_cells("values marked invalid", marked, column)
            rows = rows.with_columns(pl.when(~is_invalid).then(column).alias(column))
    return rows


def check_repeated_headers(rows: pl.DataFrame, layout: Layout) -> None:
    """Reject a second header among `rows`, which have no time, if its columns differ."""
    time_column = layout.time_columns[0]
    cells = rows.select("file", pl.col(r"^\d+$").cast(pl.String).str.strip_chars(" \ufeff"))
    headers = cells.filter(pl.col(str(time_column)) == layout.header[time_column])
    differences = (
        pl.col(str(each.column)) != layout.header[each.column] for each in layout.measures
    )
    if (different := headers.filter(pl.any_horizontal(differences))).height:
        raise HazecutError(
            f"{different['file'][0]} has a second header with other columns; "
            "save each table as a file of its own"
        )
