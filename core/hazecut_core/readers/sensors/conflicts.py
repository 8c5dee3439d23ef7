"""Reject input in which several sites or series would be read as one sensor."""

from collections.abc import Callable

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_list
from hazecut_core.readers.headers import ROLE_PATTERNS, find_name, normalize_key
from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.partitions import PartitionedTable
from hazecut_core.readers.publishers import UNKNOWN_PUBLISHER
from hazecut_core.readers.summary import describe_first_cell

MAX_CONFLICT_SHARE = 0.25  # Of a sensor's readings. More means two sensors under one name.

_MAX_POSITION_SPREAD_DEGREES = 0.01


def check_sensor_column(
    rows: pl.DataFrame,
    layout: Layout,
    options: ReadOptions,
    find_key_columns: Callable[[str], dict[str, bool]],
) -> None:
    """Reject rows of several series that would be read as one, and row numbers as sensors."""
    sensor_columns = layout.sensor_columns
    is_defined = layout.publisher is not UNKNOWN_PUBLISHER and not layout.publisher.tag_columns
    if sensor_columns and is_defined:
        return
    headers = [layout.header[column] for column in sensor_columns]
    is_guessed = "sensor" not in options.columns
    may_be_index = is_guessed and [*map(normalize_key, headers)] == ["id"] and rows.height >= 10
    if may_be_index and all(rows[n].is_unique().all() for n in ("clock", str(sensor_columns[0]))):
        raise HazecutError(
            f"{rows['file'][0]}: the column {headers[0]!r} differs in every row, so it names no "
            "sensor; rename it, or give --column sensor=HEADER"
        )
    unread = layout.unread_columns.values()
    has_alternative = is_guessed and any(
        not sensor_columns or find_name(name, {"sensor": ROLE_PATTERNS["sensor"]})
        for name in unread
    )
    has_named_value = any(each.quantity in options.columns for each in layout.measures)
    if not (has_alternative or (unread and (has_named_value or "name" in headers))):
        return
    key_columns = map(str, (*sensor_columns, *layout.roles.get("parameter", ())))
    is_repeat = ~pl.struct("file", "clock", "offset", *key_columns).is_first_distinct()
    max_count = rows.height * MAX_CONFLICT_SHARE
    if rows.select(is_repeat.sum()).item() <= max_count:
        return
    conflicts = rows.unique(maintain_order=True).filter(is_repeat)
    if conflicts.height > max_count and (keys := find_key_columns(conflicts["file"][0])):
        if sufficient := [name for name in keys if keys[name]]:
            advice = f"give --column sensor=HEADER with one of {format_list(sufficient, 8)}"
        else:
            advice = (
                f"they differ in {format_list([*keys])}, so make that part of the sensor's name"
            )
        if has_named_value:
            advice += "; if that column names quantities, give --column parameter=HEADER instead"
        raise HazecutError(
            f"times like {describe_first_cell(conflicts, 'time_cell')} repeat for what seems "
            f"one sensor; {advice}"
        )


def check_single_position(positions: pl.DataFrame) -> None:
    """Reject a name that is at two positions at one time, since it belongs to two sites."""
    axes = pl.col("lat", "lon")
    spread = (axes.max() - axes.min()).over("sensor", "time")
    conflicts = positions.filter(pl.any_horizontal(spread > _MAX_POSITION_SPREAD_DEGREES))
    if conflicts.height:
        raise HazecutError(
            f"sensor {describe_first_cell(conflicts, 'sensor')} has two positions at one time; "
            "give each site its own name"
        )


def check_single_source(readings: PartitionedTable, spans: pl.DataFrame) -> None:
    """Reject files that give one inferred sensor name different values over the same times.

    `spans` has `sensor`, `file`, `first` and `last` for names taken from headers or file names.
    """
    spans = spans.group_by("sensor", "file").agg(pl.min("first"), pl.max("last"))
    is_overlap = pl.col("first") <= pl.col("last").cum_max().shift().over("sensor")
    overlaps = spans.sort("first", "file").filter(is_overlap).unique("sensor")
    if overlaps.is_empty():
        return
    values = pl.exclude("time", "sensor")
    counts = pl.concat(
        rows.join(overlaps, on="sensor", how="semi")
        .group_by("sensor", "time")
        .agg((values.max() > values.min()).fill_null(False))
        .group_by("sensor")
        .agg(pl.len(), conflict_count=pl.any_horizontal(values).sum())
        for rows in readings.iter_partitions()
    )
    shares = counts.group_by("sensor").agg(share=pl.sum("conflict_count") / pl.sum("len"))
    conflicts = overlaps.join(shares.filter(pl.col("share") > MAX_CONFLICT_SHARE), on="sensor")
    if conflicts.height:
        sensor = conflicts["sensor"][0]
        files = sorted(spans.filter(sensor=sensor)["file"])
        raise HazecutError(
            f"{format_list(files, 3)} would be one sensor, {sensor!r}, "
            "but differ at the same times; "
            "give each site its own name, in the file's name or in a column `sensor`"
        )
