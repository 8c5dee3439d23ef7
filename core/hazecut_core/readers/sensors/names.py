"""Normalize and rename sensor names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.layout.measures import split_series_name
from hazecut_core.readers.summary import ReadSummary, describe_first_cell
from hazecut_core.spreadsheet import unescape_formula

_PADDING = re.compile(r"^[\s\x00-\x1f]+|[\s\x00-\x1f]+$")


def clean_sensor_names(cells: Iterable[str]) -> dict[str, str]:
    """Map each cell to its name, without padding, escaping or a spreadsheet's `.0`."""
    names = {
        cell: unicodedata.normalize("NFC", unescape_formula(_PADDING.sub("", cell)))
        for cell in cells
    }
    if all(re.fullmatch(r"\d+\.0", name) for name in names.values()):
        return {cell: name.removesuffix(".0") for cell, name in names.items()}
    return names


def check_decoded(rows: pl.DataFrame, names: Iterable[str]) -> None:
    """Raise if one of `names`, the sensors of `rows`, has an undecodable byte."""
    if garbled := [name for name in names if "\N{REPLACEMENT CHARACTER}" in name]:
        example = describe_first_cell(rows.filter(sensor=garbled[0]), "sensor")
        raise HazecutError(f"the name {example} is in another encoding; give --encoding")


def normalize_sensors(rows: pl.DataFrame, layout: Layout, summary: ReadSummary) -> pl.DataFrame:
    """Make `sensor` categorical, drop rows without one, and split off a series' `parameter`."""
    rows = rows.with_columns(rows["sensor"].cast(pl.Categorical))
    names = clean_sensor_names(rows["sensor"].unique().drop_nulls())
    check_decoded(rows, names)
    if affix := layout.publisher.sensor_affix:
        names = {cell: re.sub(affix, "", name) for cell, name in names.items()}
    if "series" in layout.roles:
        patterns = layout.publisher.quantity_patterns
        parts = {cell: split_series_name(n, patterns) or (n, n) for cell, n in names.items()}
        names = {cell: sensor for cell, (sensor, _) in parts.items()}
        parameters = {cell: parameter for cell, (_, parameter) in parts.items()}
        rows = rows.with_columns(parameter=pl.col("sensor").cast(str).replace(parameters))
    rows = rename_sensors(rows, {cell: name or None for cell, name in names.items()})
    if not rows["sensor"].has_nulls():
        return rows
    unnamed = rows.filter(pl.col("sensor").is_null())
    summary.count_dropped_cells("rows that name no sensor", unnamed, "time_cell")
    return rows.drop_nulls("sensor")


def rename_sensors(rows: pl.DataFrame, names: Mapping[str, str | None]) -> pl.DataFrame:
    """Replace the `sensor` values of `rows` according to `names`."""
    if changes := {old: new for old, new in names.items() if old != new}:
        return rows.with_columns(pl.col("sensor").cast(str).replace(changes).cast(pl.Categorical))
    return rows


def list_sensors(readings: pl.DataFrame) -> list[str]:
    """Return the distinct sensor names of `readings`, sorted."""
    names = readings.lazy().select(pl.col("sensor").unique()).collect(engine="streaming")
    return sorted(names["sensor"])
