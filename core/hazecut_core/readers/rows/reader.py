"""Convert a block of cells to readings, according to the block's layout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from hazecut_core.readers.headers import INDEX_PATTERN, find_name, normalize_key, strip_channel
from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.layout.measures import VALUE
from hazecut_core.readers.limits import MAX_YEAR, MIN_YEAR
from hazecut_core.readers.numbers import cast_if_plain, detect_decimal_commas, is_missing
from hazecut_core.readers.options import DateOrder, ReadOptions
from hazecut_core.readers.rows.reshaping import get_stacked_columns, join_time_cells, stack_rows
from hazecut_core.readers.rows.validity import (
    check_repeated_headers,
    drop_invalid_values,
    drop_ragged_rows,
)
from hazecut_core.readers.rows.values import read_values
from hazecut_core.readers.sensors.conflicts import check_sensor_column
from hazecut_core.readers.sensors.locations import (
    check_coordinates,
    has_position,
    parse_coordinates,
)
from hazecut_core.readers.sensors.names import normalize_sensors
from hazecut_core.readers.summary import UNREAD_PARAMETERS, ReadSummary
from hazecut_core.readers.timestamps import timezones as zones
from hazecut_core.readers.timestamps.parsing import parse_local_times
from hazecut_core.readers.timestamps.periods import has_hour_24
from hazecut_core.readers.units import parse_unit, select_unit

_TIME_RANGE = datetime(MIN_YEAR, 1, 1, tzinfo=UTC), datetime(MAX_YEAR + 1, 1, 1, tzinfo=UTC)


@dataclass
class Batch:
    """The partial results of one or more blocks."""

    readings: list[pl.DataFrame] = field(default_factory=list)
    positions: list[pl.DataFrame] = field(default_factory=list)
    housings: list[pl.DataFrame] = field(default_factory=list)  # Sensors that share an enclosure.
    spans: list[pl.DataFrame] = field(default_factory=list)  # Of sensors that no column names.
    ambiguous_rows: list[pl.DataFrame] = field(default_factory=list)  # For `read_repeated_hours`.
    has_hour_24: bool = False
    summary: ReadSummary = field(default_factory=ReadSummary)

    def append_metadata(self, other: "Batch") -> None:
        """Add everything but the `readings` and `ambiguous_rows` of `other`."""
        self.positions += other.positions
        self.housings += other.housings
        self.spans += other.spans
        self.has_hour_24 |= other.has_hour_24
        self.summary.merge_summary(other.summary)


@dataclass(frozen=True)
class RowReader:
    """A block also has `file`, and `sensor`, `lat` and `lon` where the file's name gives them."""

    layout: Layout  # With only the measures to read.
    full_layout: Layout
    options: ReadOptions
    separator: str
    get_date_order: Callable[[], DateOrder]
    find_key_columns: Callable[[str], dict[str, bool]]

    @property
    def timezone(self) -> str | None:
        publisher = self.layout.publisher
        if self.layout.is_marked_utc:
            return "UTC"
        requested = None if publisher.fixed_timezone else self.options.timezone
        return requested or publisher.timezone

    def read_block(self, block: pl.DataFrame) -> Batch:
        batch, layout = Batch(), self.layout
        rows = block.rechunk().with_columns(time_cell=join_time_cells(layout))
        rows = drop_ragged_rows(rows, layout, self.separator, batch.summary)
        rows = self._add_clocks(rows, batch.summary)
        batch.has_hour_24 = has_hour_24(rows)
        rows = drop_invalid_values(rows, layout, batch.summary)
        check_sensor_column(rows, self.full_layout, self.options, self.find_key_columns)
        rows = normalize_sensors(stack_rows(rows, layout), layout, batch.summary)
        value_columns = [column.name for column in get_stacked_columns(layout)]
        has_semicolons = self.separator == ";"
        if not (has_semicolons or self.options.decimal == "comma"):
            rows = cast_if_plain(rows, value_columns)
        commas = detect_decimal_commas(rows, value_columns, self.options.decimal, has_semicolons)
        self._append_rows(self._add_times(rows.with_columns(commas=commas), batch), batch)
        return batch

    def read_repeated_hours(self, ambiguous_rows: list[pl.DataFrame]) -> Batch:
        """Read all rows of DST's repeated hour together, since only order distinguishes them."""
        batch, rows = Batch(), pl.concat(ambiguous_rows, how="vertical_relaxed")
        assert self.timezone is not None
        occurrence = zones.resolve_repeated_hour(_get_series_key(rows))
        time = zones.convert_to_utc(self.timezone, occurrence)
        self._append_rows(rows.with_columns(time=time), batch)
        return batch

    def _add_clocks(self, block: pl.DataFrame, summary: ReadSummary) -> pl.DataFrame:
        rows = block.hstack(parse_local_times(block["time_cell"], self.get_date_order))
        if not rows["clock"].has_nulls():
            return rows
        is_empty = (is_missing(str(measure.column)) for measure in self.layout.measures)
        untimed = rows.filter(pl.col("clock").is_null()).filter(~pl.all_horizontal(is_empty))
        check_repeated_headers(untimed, self.layout)
        summary.count_dropped_cells("rows with no time that can be read", untimed, "time_cell")
        return rows.drop_nulls("clock")

    def _add_times(self, rows: pl.DataFrame, batch: Batch) -> pl.DataFrame:
        if not rows["offset"].has_nulls():
            return rows.with_columns(time=zones.subtract_offset())
        if self.timezone is None:
            zones.check_dates_only(rows.filter(pl.col("offset").is_null()), "time_cell")
            batch.summary.add_note("Dates with no time or zone, taken as", "days in UTC")
        elif not self.layout.is_marked_utc:
            batch.summary.add_note("Times with no zone, taken as", self.timezone)
        timezone = self.timezone or "UTC"
        rows = rows.with_columns(time=zones.convert_to_utc(timezone, "null"))
        if not rows["time"].has_nulls():
            return rows
        unresolved = rows.with_columns(descending=zones.is_descending(_get_series_key(rows)))
        unresolved = unresolved.filter(pl.col("time").is_null())
        exists = zones.convert_to_utc(timezone, "earliest").is_not_null()
        batch.ambiguous_rows.append(unresolved.filter(exists))
        reason = f"times that the clocks of {timezone} skip"
        batch.summary.count_dropped_cells(reason, unresolved.filter(~exists), "time_cell")
        return rows.drop_nulls("time")

    def _append_rows(self, rows: pl.DataFrame, batch: Batch) -> None:
        for reason, condition in self._iter_filters(rows):
            if not (is_kept := rows.select(condition).to_series()).all():
                batch.summary.count_dropped_cells(reason, rows.filter(~is_kept), "time_cell")
                rows = rows.filter(is_kept)
        if "lat" in rows:
            batch.positions.append(_extract_positions(rows))
        if "housing" in rows:
            batch.housings.append(rows.select("sensor", pl.col("housing").cast(str)).unique())
        if not self.layout.sensor_columns:
            spans = rows.group_by("sensor", "file").agg(first=pl.min("time"), last=pl.max("time"))
            batch.spans.append(spans)
        keys = [name for name in rows.columns if name == "parameter" or name.startswith("unit")]
        for _, group in rows.group_by(keys, maintain_order=True) if keys else [((), rows)]:
            labels = {key: str(group[key].first() or "").strip() for key in keys}
            if values := self._read_quantities(group, labels, batch.summary):
                readings = group.select("time", "sensor").hstack(values)
                if all(series.has_nulls() for series in values):
                    has_value = pl.exclude("time", "sensor").is_not_null()
                    readings = readings.filter(pl.any_horizontal(has_value))
                batch.readings.append(readings)

    def _iter_filters(self, rows: pl.DataFrame) -> Iterator[tuple[str, pl.Expr]]:
        reason = f"rows dated outside {MIN_YEAR} to {MAX_YEAR}"
        yield reason, pl.col("time").is_between(*_TIME_RANGE, closed="left")
        if "period" in rows and self.options.for_frames:
            is_daily = pl.col("period").str.contains("(?i)day").fill_null(False)
            yield "daily means, which are for `hazecut stations`", ~is_daily

    def _read_quantities(
        self, rows: pl.DataFrame, labels: dict[str, str], summary: ReadSummary
    ) -> list[pl.Series]:
        """`labels` holds the parameter and unit cells, which are the same in all `rows`."""
        by_quantity: dict[str, list[pl.Series]] = {}
        for column in get_stacked_columns(self.layout):
            quantity, unit = column.quantity, ""
            if quantity == VALUE:
                if (match := self._find_quantity(labels["parameter"])) is None:
                    summary.add_note(UNREAD_PARAMETERS, labels["parameter"])
                    continue
                quantity, unit = match
            stated_unit = next(filter(parse_unit, labels.get(column.unit_name, "").split()), "")
            unit = select_unit(stated_unit, labels.get("unit", ""), unit, column.unit)
            values = read_values(
                rows, column.name, quantity, unit, self.layout.publisher, self.options, summary
            )
            by_quantity.setdefault(quantity, []).append(values)
        return [
            each[0] if len(each) == 1 else pl.select(pl.mean_horizontal(each).round(4)).to_series()
            for each in by_quantity.values()
        ]

    def _find_quantity(self, parameter: str) -> tuple[str, str] | None:
        """Return the quantity and unit of a `parameter` cell, if it is one to read."""
        patterns = self.layout.publisher.quantity_patterns
        named = {
            name: (key,)
            for name, text in self.options.columns.items()
            if name in patterns
            and (key := normalize_key(text))
            and not INDEX_PATTERN.search(text)
            and text not in self.layout.header
        }
        match = find_name(parameter, {**patterns, **named})
        requested = self.options.quantities
        return None if match and requested and strip_channel(match[0]) not in requested else match


def _get_series_key(rows: pl.DataFrame) -> list[str]:
    return [column for column in ("file", "sensor", "parameter") if column in rows]


def _extract_positions(rows: pl.DataFrame) -> pl.DataFrame:
    """Return each sensor's positions, with the first time at each on each day."""
    day = pl.col("time").dt.truncate("1d").alias("day")
    positions = rows.group_by("sensor", "lat", "lon", day).agg(pl.min("time"), pl.first("file"))
    positions = parse_coordinates(positions).filter(has_position())
    check_coordinates(positions)
    return positions.select("time", "sensor", "lat", "lon", "file")
