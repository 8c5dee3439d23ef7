"""Reject layouts that would be misread. A suggested option is checked against the rows."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_list
from hazecut_core.readers.containers.sheets import Sheet, Table
from hazecut_core.readers.headers import (
    COUNT_SIZES,
    INDEX_PATTERN,
    QUANTITY_PATTERNS,
    find_name,
    is_particle_mass,
    is_pm25_candidate,
    normalize_key,
    parse_heading,
    strip_channel,
)
from hazecut_core.readers.layout.inference import Layout
from hazecut_core.readers.layout.measures import VALUE, find_sensor_measures, split_series_name
from hazecut_core.readers.publishers import UNKNOWN_PUBLISHER
from hazecut_core.readers.units import parse_unit

_NUMBER = re.compile(r"-?\d[\d.,]*")
# Statistics that are not the mean of the row's own period.
_OTHER_STATISTIC = re.compile(
    r"(8|12|24)h|nowcast|rolling|moving|max|min(imum)?$|std|sd$|forecast|predict"
)
_CATEGORY_HEADER = re.compile(r"(?i)categ|level|class|qual|dir|^wd$|note|comment|pollutant|aqi")
_AQI_FILE_NAME = re.compile(r"(?i)(?<![a-z])[a-z]?aq(h)?i(?![a-z])")


def format_column_option(name: str, header: str) -> str:
    """Return the shell-quoted `--column` option that assigns `header` to `name`."""
    return f"--column {shlex.quote(f'{name}={header}')}"


def check_unambiguous(layout: Layout, file: str) -> None:
    """Reject two columns for one role or quantity, unless a known publisher defines them so."""
    if layout.publisher is not UNKNOWN_PUBLISHER:
        return
    uses: list[tuple[tuple[str, str | None, int], int]]
    uses = [((role, None, 0), each) for role, columns in layout.roles.items() for each in columns]
    uses += [((each.quantity, each.sensor, each.hour), each.column) for each in layout.measures]
    for use, count in Counter(use for use, _ in uses).items():
        if count > 1:
            name, sensor, _ = use
            headers = " and ".join(repr(layout.header[index]) for key, index in uses if key == use)
            advice = "rename or remove one" if sensor else f"choose with --column {name}=HEADER"
            raise HazecutError(f"{file}: {headers} could each be {name}; {advice}")


def check_not_index(layout: Layout, sheet: Sheet) -> None:
    """Reject values that only the file's name describes, if it describes them as an index."""
    if not _AQI_FILE_NAME.search(sheet.stem) or any(map(INDEX_PATTERN.search, layout.header)):
        return
    is_pm25_index = re.search("pm25[a-z]?aqi", normalize_key(sheet.stem))
    unitless = [
        layout.header[each.column]
        for each in layout.measures
        if is_particle_mass(each.quantity) and not each.unit and "unit" not in layout.roles
    ]
    if not layout.measures or any(is_pm25_index or "pm" not in name.lower() for name in unitless):
        raise HazecutError(
            f"{sheet.name} holds an index (AQI) according to its name, and an index is not a "
            "concentration; export the data in µg/m³"
        )


def check_pm25_read(layout: Layout, table: Table, file: str, *, is_empty: bool = False) -> None:
    """Reject a layout that reads no PM2.5 although an unread column resembles it.

    `is_empty` means that the layout's own PM2.5 column has turned out to hold no value.
    """
    quantities = {strip_channel(each.quantity) for each in layout.measures}
    similar = {
        column: name
        for column, name in layout.unread_columns.items()
        if is_pm25_candidate(name)
        and not any(INDEX_PATTERN.search(r[column]) for r in layout.subheaders)
    }
    if not similar or (quantities & {"pm25", "pm25_cf1", VALUE} and not is_empty):
        return
    options = [
        format_column_option("pm25", name)
        for name in _select_numeric(similar, table).values()
        if not _OTHER_STATISTIC.search(normalize_key(name))
        and parse_unit(parse_heading(name).unit) in (None, "ug/m3")
    ]
    if is_empty and not options:
        return
    if len(options) > 1 and not layout.sensor_columns:
        advice = "name each sensor's column like n01_pm25, or choose one with " + options[0]
    elif options:
        advice = f"if it is in µg/m³, give {' or '.join(options[:4])}"
    else:
        advice = "the first rows hold no mean in µg/m³ of each row's own period"
    names = format_list([repr(name) for name in similar.values()])
    raise HazecutError(f"{file}: {names} may be PM2.5 and would not be read; {advice}")


def describe_missing_values(layout: Layout, table: Table, sheet: Sheet) -> str:
    """Return the error message for a table that has times and no recognized value column."""
    header = [name for name in layout.header if name]
    message = f"{sheet.name} has no concentration column among {format_list(header, 8)}"
    numeric = _select_numeric(layout.unread_columns, table)
    candidates = find_sensor_measures(numeric, "pm25")
    if any(map(INDEX_PATTERN.search, numeric.values())):
        message += "; an index is not a concentration"
    if "parameter" in layout.roles:
        return f"{message}; give --column value=HEADER" if numeric else message
    parts = split_series_name(sheet.stem, QUANTITY_PATTERNS)
    match = find_name(parts[1] if parts else sheet.stem, QUANTITY_PATTERNS)
    quantity = match[0] if match and match[0] not in COUNT_SIZES else "pm25"
    if numeric and not candidates:
        return message
    message += f"; give --column {quantity}=HEADER"
    if len(candidates) > 1 and not layout.sensor_columns:
        message += f", or --column '{quantity}=*' if each column is a sensor"
    return message


def check_not_interleaved(layout: Layout, table: Table, file: str) -> None:
    """Reject a table without a sensor column in which an unread name alternates from row to row.

    Several sensors whose times differ would otherwise be read as one.
    """
    if (
        layout.publisher is not UNKNOWN_PUBLISHER
        or layout.sensor_columns
        or layout.measures[0].sensor
    ):
        return
    numeric = _select_numeric(layout.unread_columns, table)
    for column, name in layout.unread_columns.items():
        if column in numeric or _CATEGORY_HEADER.search(name):
            continue
        rows = next(table.read_blocks(sorted({*layout.time_columns, column})), pl.DataFrame())
        if rows.is_empty():
            return
        cells = rows.drop_nulls().sort([*map(str, layout.time_columns)])[str(column)]
        change_count = (cells != cells.shift()).sum()
        if 2 <= cells.n_unique() <= len(cells) / 2 and change_count >= 0.9 * (len(cells) - 1):
            raise HazecutError(
                f"{file}: the column {name!r} alternates between names like {cells[0]!r}; "
                f"if they are sensors, give {format_column_option('sensor', name)}, else remove it"
            )


def find_key_columns(layout: Layout, table: Table) -> dict[str, bool]:
    """Return the headers of unread columns that distinguish rows of one time and sensor.

    Each maps to whether it does so alone, and can therefore replace the sensor column.
    """
    sensor = [*map(str, layout.sensor_columns)]
    key = [*map(str, (*layout.time_columns, *layout.roles.get("parameter", ())))]
    unread = layout.unread_columns
    rows = next(table.read_blocks(sorted({*layout.columns, *unread}))).unique()
    min_count = (rows.n_unique([*key, *sensor]) + rows.height) / 2
    keys = {}
    for column, name in zip(map(str, unread), unread.values(), strict=True):
        is_measurement = rows[column].cast(pl.String).str.contains(r"^-?\d+[.,]\d+$").any()
        if not is_measurement and (count := rows.n_unique([*key, *sensor, column])) > min_count:
            keys[name] = rows.n_unique([*key, column]) == count
    return keys


def _select_numeric(headers: Mapping[int, str], table: Table) -> dict[int, str]:
    return {
        column: name
        for column, name in headers.items()
        if any(_NUMBER.fullmatch(row[column]) for row in table.sample)
    }
