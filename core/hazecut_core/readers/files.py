"""Read files, directories or an in-memory table into one table of readings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_count, format_list
from hazecut_core.model.locations import Location
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.model.time import format_iso
from hazecut_core.readers.containers.formats import open_sheets
from hazecut_core.readers.containers.sheets import Sheet, wrap_frame
from hazecut_core.readers.containers.sources import find_sources
from hazecut_core.readers.headers import is_pm25_candidate
from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.layout.validation import check_pm25_read, format_column_option
from hazecut_core.readers.limits import MAX_READINGS, MAX_SENSORS
from hazecut_core.readers.merging.channels import merge_channels, pivot_channel_sensors
from hazecut_core.readers.merging.duplicates import merge_duplicates
from hazecut_core.readers.merging.sensors import find_name_variants, join_weather_sensors
from hazecut_core.readers.options import ReadOptions, StampConvention
from hazecut_core.readers.partitions import KEY_COLUMNS, PartitionedTable, SpillFile
from hazecut_core.readers.rows.batches import SheetTable, group_by_layout, read_batches
from hazecut_core.readers.rows.reader import Batch
from hazecut_core.readers.sensors.conflicts import check_single_position, check_single_source
from hazecut_core.readers.sensors.locations import join_coordinates, track_positions
from hazecut_core.readers.sensors.names import list_sensors, rename_sensors
from hazecut_core.readers.summary import UNREAD_PARAMETERS, ReadSummary
from hazecut_core.readers.timestamps.periods import shift_to_start

_Series = defaultdict[tuple[str, ...], PartitionedTable]  # A table for each set of columns.

_STAMP_NOTES = {
    "start": "Stamps taken as the start of their period",
    "end": "Stamps taken as the end of their period, and moved to its start unless irregular",
}


@dataclass(frozen=True)
class Readings:
    """`rows` has `time`, `sensor` (categorical) and the quantities that have any value.

    It is unordered, is never empty, and has one row for each sensor and time.
    """

    rows: PartitionedTable
    sensors: list[str]
    locations: list[Location]
    timezone: str  # Of local days: the option, else the publisher's, else UTC.
    summary: ReadSummary

    @property
    def table(self) -> pl.DataFrame:
        """All of `rows`, in memory."""
        return self.rows.collect_rows()

    def replace_table(self, table: pl.DataFrame, locations: list[Location]) -> "Readings":
        return replace(self, rows=self.rows.build_table([table]), locations=locations)

    def build_sorted_table(self) -> pl.DataFrame:
        """Return `table` sorted by time and sensor, with `lat` and `lon` where any are known."""
        table = self.table.sort("time", "sensor").with_columns(pl.col("sensor").cast(pl.String))
        return join_coordinates(table, self.locations)

    def format_report(self) -> list[str]:
        """Return lines that state what was read, what was assumed, and what was dropped."""
        spans = [*map(get_time_span, self.rows.iter_partitions(["time"]))]
        first, last = format_iso(spans[0][0]), format_iso(spans[-1][1])
        files = (
            f"{format_count(count, 'file')} ({name})"
            for name, count in self.summary.file_counts.items()
        )
        has_stamp_note = self.summary.notes.keys() & _STAMP_NOTES.values()
        return [
            f"Read {format_count(len(self.rows), 'reading')} "
            f"of {', '.join(self.rows.columns[2:])} "
            f"by {format_count(len(self.sensors), 'sensor')}, {first} to {last}, "
            f"from {', '.join(files)}",
            *self.summary.format_lines(),
            *([] if has_stamp_note else [f"{_STAMP_NOTES['start']}: the default of --stamps"]),
        ]


def get_time_span(table: pl.DataFrame) -> tuple[int, int]:
    """Return the minimum and maximum `time` of `table`, in Unix seconds."""
    bounds = table.select(first=pl.min("time"), last=pl.max("time"))
    return bounds.select(pl.all().dt.epoch("s")).row(0)


def read_files(paths: Iterable[Path], options: ReadOptions) -> Readings:
    """Read the files and directories in `paths`."""
    paths = list(paths)
    sources = find_sources(paths)
    sheets = (sheet for source in sources for sheet in open_sheets(source, options.encoding))
    return _read_sheets(sheets, options, format_list([str(path) for path in paths], 3))


def read_table(table: pl.DataFrame, options: ReadOptions) -> Readings:
    """Read the in-memory `table`, with the same rules as a file."""
    return _read_sheets([wrap_frame(table, "the table")], options, "the table")


def _read_sheets(sheets: Iterable[Sheet], options: ReadOptions, name: str) -> Readings:
    total = Batch()
    summary = total.summary
    groups = group_by_layout(sheets, options, summary)
    table, channel_sensors = _read_groups(groups, options, name, total)
    if len(table):
        table = _combine_readings(table, total, channel_sensors)
    if not len(table):
        requested = f" of {', '.join(options.quantities)}" if options.quantities else ""
        causes = summary.format_lines() if summary.dropped or not groups else []
        causes = causes or ["no rows follow the header" if groups else "there is no table"]
        raise HazecutError(f"no readings{requested} in {name}: {'; '.join(causes)}")
    partitions = table.iter_partitions(["sensor"])
    sensors = sorted({sensor for rows in partitions for sensor in list_sensors(rows)})
    if len(sensors) > MAX_SENSORS:
        raise HazecutError(
            f"{name}: {len(sensors):,} sensors, and the limit is {MAX_SENSORS:,}; "
            "if another column names them, give --column sensor=HEADER"
        )
    canonical = find_name_variants(table, sensors, summary)
    if canonical:
        table = table.map_partitions(lambda rows: rename_sensors(rows, canonical))
    table = merge_duplicates(table, summary)
    sensors = [sensor for sensor in sensors if sensor not in canonical]
    locations = []
    if total.positions:
        renames = canonical | {sensor: sensor[:-2] for sensor in channel_sensors}
        positions = rename_sensors(pl.concat(total.positions), renames)
        check_single_position(positions)
        locations = track_positions(positions.drop("file"))
    timezones = {layout.publisher.timezone or "UTC" for layout, _ in groups}
    timezone = options.timezone or (timezones.pop() if len(timezones) == 1 else "UTC")
    return Readings(table, sensors, locations, timezone, summary)


def _read_groups(
    groups: Sequence[tuple[Layout, list[SheetTable]]], options: ReadOptions, name: str, total: Batch
) -> tuple[PartitionedTable, set[str]]:
    """Return the readings, and the sensors that are channels. All else is added to `total`."""
    spill_file = SpillFile(options.spill_directory) if options.spill_directory else None
    create_table = partial(PartitionedTable, spill_file)
    table, row_count = create_table(), 0
    end_stamped = {days: (Batch(), _Series(create_table)) for days in (False, True)}
    channel_sensors: set[str] = set()
    for layout, members in groups:
        group, series = Batch(), _Series(create_table)
        for batch in read_batches(layout, members, options):
            group.append_metadata(batch)
            for rows in batch.readings:
                series[tuple(rows.columns)].append_rows(rows)
                row_count += rows.height
            if row_count > MAX_READINGS:
                raise HazecutError(f"{name}: over {MAX_READINGS:,} readings, which is the limit")
        _check_pm25_present(layout, members, group, series)
        if (suffix := layout.publisher.channel_suffix) and not layout.sensor_columns:
            names = (sensor for spans in group.spans for sensor in spans["sensor"])
            channel_sensors.update(sensor for sensor in names if re.search(suffix, sensor))
        if _choose_stamps(layout, group, options) == "end":
            # A national network names a daily mean by its date, even where it names hours by ends.
            shift_days = bool(options.stamps) or not layout.publisher.timezone
            end_group, end_series = end_stamped[shift_days]
            end_group.append_metadata(group)
            for columns, part in series.items():
                end_series[columns].append_table(part)
        else:
            total.append_metadata(group)
            for part in series.values():
                table.append_table(part)
    for shift_days, (group, series) in end_stamped.items():
        parts, group.positions = shift_to_start(
            [*series.values()], group.positions, shift_days=shift_days
        )
        total.append_metadata(group)
        for part in parts:
            table.append_table(part)
    return table, channel_sensors


def _combine_readings(
    table: PartitionedTable, total: Batch, channel_sensors: set[str]
) -> PartitionedTable:
    if total.spans:
        check_single_source(table, pl.concat(total.spans))
    table = merge_channels(pivot_channel_sensors(table, channel_sensors), total.summary)
    table.select_columns([*KEY_COLUMNS, *(name for name in QUANTITIES if table.value_counts[name])])
    if total.housings:
        table = join_weather_sensors(table, pl.concat(total.housings), total.summary)
    return table


def _choose_stamps(layout: Layout, group: Batch, options: ReadOptions) -> StampConvention:
    """Return the convention of the option, else of the publisher, else the one the file shows."""
    candidates: list[tuple[StampConvention | None, str]] = [
        (options.stamps, "--stamps"),
        (layout.publisher.stamps, layout.publisher.name),
        ("end" if layout.states_hour_ending else None, "as the header states"),
        ("end" if group.has_hour_24 else None, "times include 24:00"),
    ]
    for convention, source in candidates:
        if convention:
            group.summary.add_note(_STAMP_NOTES[convention], source)
            return convention
    return "start"


def _check_pm25_present(
    layout: Layout, members: Sequence[SheetTable], group: Batch, series: _Series
) -> None:
    """Reject a `group` without a PM2.5 value if an unread column or parameter resembles PM2.5."""
    counts = (item for table in series.values() for item in table.value_counts.items())
    if any(name.startswith("pm25") and count for name, count in counts):
        return
    sheet, table = members[0]
    if not group.summary.dropped:
        check_pm25_read(layout, table, sheet.name, is_empty=True)
    for parameter in filter(is_pm25_candidate, group.summary.notes.get(UNREAD_PARAMETERS, ())):
        raise HazecutError(
            f"{sheet.name}: the parameter {parameter!r} may be PM2.5 and would not be read; if it "
            f"is each period's mean in µg/m³, give {format_column_option('pm25', parameter)}"
        )
