"""Reshape a long or wide table to one row for each sensor and time."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.layout.measures import Measure

_ROW_ROLES = ("lat", "lon", "parameter", "unit", "period", "housing")

Slot = tuple[str | None, int]  # The sensor and the hour that a header gives.


class StackedColumn(NamedTuple):
    """A value column of the reshaped table. `ordinal` numbers the columns of one quantity."""

    quantity: str
    unit: str
    ordinal: int

    @property
    def name(self) -> str:
        return f"{self.quantity} {self.unit} {self.ordinal}"

    @property
    def unit_name(self) -> str:
        return f"unit of {self.name}"


@lru_cache(maxsize=256)
def get_stacked_columns(layout: Layout) -> dict[StackedColumn, dict[Slot, Measure]]:
    columns: dict[StackedColumn, dict[Slot, Measure]] = {}
    counts: Counter[tuple[str, Slot]] = Counter()
    for measure in layout.measures:
        slot = measure.sensor, measure.hour
        column = StackedColumn(measure.quantity, measure.unit, counts[measure.quantity, slot])
        counts[measure.quantity, slot] += 1
        columns.setdefault(column, {})[slot] = measure
    return columns


def stack_rows(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Return `file`, `time_cell`, `clock`, `offset`, `sensor`, other roles and stacked columns."""
    roles = {role: str(layout.roles[role][0]) for role in _ROW_ROLES if role in layout.roles}
    if layout.sensor_columns:
        parts = [pl.col(str(column)).cast(pl.String) for column in layout.sensor_columns]
        name = parts[0] if len(parts) == 1 else pl.concat_str(parts, separator="-")
        rows = rows.with_columns(sensor=name)
    shared = rows.select(pl.col("^(file|time_cell|clock|offset|sensor|lat|lon)$"))
    shared = shared.with_columns(rows[column].alias(role) for role, column in roles.items())
    if "attributes" in layout.roles and "unit" not in roles:
        attributes = rows[str(layout.roles["attributes"][0])].cast(pl.String)
        shared = shared.with_columns(unit=attributes.str.json_path_match("$.unit_of_measurement"))
    columns = get_stacked_columns(layout)
    slots = sorted({slot for measures in columns.values() for slot in measures}, key=str)
    if slots != [(None, 0)]:
        index = pl.int_range(len(slots) * rows.height, eager=True)
        slot_index, shared = index // max(rows.height, 1), shared[index % max(rows.height, 1)]
        sensors, hours = zip(*slots, strict=True)
        if any(hours):
            offset = pl.duration(hours=pl.lit(pl.Series(hours)[slot_index]))
            shared = shared.with_columns(pl.col("clock") + offset)
        if sensors[0] is not None:
            names = pl.Series(sensors, dtype=pl.Categorical)
            shared = shared.with_columns(sensor=names[slot_index])
    if any(measure.position for measure in layout.measures):
        positions = {(each.sensor, each.hour): each.position for each in layout.measures}
        for axis, role in enumerate(("lat", "lon")):
            cells = pl.Series(role, [(positions[slot] or (None, None))[axis] for slot in slots])
            shared = shared.with_columns(
                cells[pl.int_range(shared.height, eager=True) // max(rows.height, 1)]
            )
    for column, by_slot in columns.items():
        measures = [by_slot.get(slot) for slot in slots]
        values = _concat_columns(rows, [each.column if each else None for each in measures])
        shared = shared.hstack([values.alias(column.name)])
        unit_columns = [each.unit_column if each else None for each in measures]
        if any(each is not None for each in unit_columns):
            shared = shared.hstack([_concat_columns(rows, unit_columns).alias(column.unit_name)])
    return shared


def join_time_cells(layout: Layout) -> pl.Expr:
    """Return each row's time as one cell, where the table spreads it over several."""
    if len(layout.time_columns) == 1:
        return pl.col(str(layout.time_columns[0]))
    text = {
        role: pl.col(str(columns[0])).cast(pl.String).str.strip_chars()
        for role, columns in layout.roles.items()
    }
    padded = {role: cell.str.replace(r"\.0$", "").str.zfill(2) for role, cell in text.items()}
    if "date" in text:
        date = text["date"].str.replace(r"[ T]0?0:00(:00[.0]*)?$", "")
        date = date.str.replace(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", "$1-$2-$3")
    else:
        date = pl.concat_str(padded["year"], padded["month"], padded["day"], separator="-")
    if "time" in text:
        # A workbook stores a time of day as a time on its day zero.
        time = text["time"].str.replace(r"^1899-12-3\d ", "").str.replace(r"^1900-01-01 00:", "24:")
        is_time_of_day = time.str.contains(r"^\d\d?(:|[.h]\d\d$|$)|^[0-2]\d[0-5]\d$")
        time = time.str.replace(r"^(\d\d)(\d\d)$", "$1:$2").str.replace(r"^24$", "24:00")
        return pl.when(is_time_of_day).then(date + " " + time).otherwise(text["time"])
    if "hour" not in text:
        return date
    hour = padded["hour"].str.replace(r"^(\d\d?)$", "$1:00")
    time = padded["hour"] + ":" + padded["minute"] if "minute" in text else hour
    return pl.when(date.str.contains(":")).then(date).otherwise(date + " " + time)


def _concat_columns(rows: pl.DataFrame, columns: list[int | None]) -> pl.Series:
    """Concatenate the `columns` of `rows`, with nulls for None."""
    if len(columns) == 1:
        return rows[str(columns[0])]
    nulls = pl.Series(dtype=pl.String).extend_constant(None, rows.height)
    cells = [nulls if column is None else rows[str(column)] for column in columns]
    if len({series.dtype for series in cells}) > 1:
        cells = [series.cast(pl.String) for series in cells]
    return pl.concat(cells, rechunk=True)
