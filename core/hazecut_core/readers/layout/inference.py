"""Derive from a table's header which columns hold its times, sensors and values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from hazecut_core.readers.containers.sheets import Table
from hazecut_core.readers.headers import (
    COUNT_SIZES,
    INDEX_PATTERN,
    Heading,
    NamePatterns,
    is_particle_mass,
    match_columns,
    normalize_key,
    parse_heading,
    strip_channel,
)
from hazecut_core.readers.layout.content import ColumnContent, classify_columns
from hazecut_core.readers.layout.markers import ValidityMarker, attach_annotations
from hazecut_core.readers.layout.measures import (
    VALUE,
    Measure,
    Row,
    apply_preamble,
    find_hour_measures,
    find_prefixed_measures,
    find_sensor_measures,
    find_subheader_measures,
    has_repeated_quantity,
)
from hazecut_core.readers.publishers import (
    NANOSECOND_TIMES,
    UNKNOWN_PUBLISHER,
    Publisher,
    find_publisher,
)
from hazecut_core.readers.units import get_conversion, parse_unit, select_unit

ALL_OTHER_COLUMNS = "*"

_TIME_ROLES = ("time", "date", "year", "month", "day", "hour", "minute")
_WEATHER = ("humidity", "temperature")
_HOUR_ENDING = re.compile(r"(?i)(hour|period)[ _-]?ending|end of (the |each )?(hour|period)")
_END_HEADER = re.compile(r"^(end|stop|to(date|time))|(end|ending|dateto)(utc|gmt|local)?$")

Roles = dict[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Layout:
    """The role of each column of a table. Columns are identified by index."""

    header: Row
    publisher: Publisher
    roles: Mapping[str, tuple[int, ...]]
    measures: tuple[Measure, ...]
    markers: tuple[ValidityMarker, ...]
    subheaders: tuple[Row, ...]
    states_hour_ending: bool

    @property
    def has_time(self) -> bool:
        return bool({"time", "date", "day"} & self.roles.keys())

    @property
    def sensor_columns(self) -> tuple[int, ...]:
        return _get_sensor_columns(self.roles)

    @property
    def time_columns(self) -> list[int]:
        return [column for role in _TIME_ROLES for column in self.roles.get(role, ())]

    @property
    def is_marked_utc(self) -> bool:
        keys = (normalize_key(self.header[column]) for column in self.time_columns)
        return any(re.fullmatch(r"(utc|gmt)\D*|.*(utc|gmt)", key) for key in keys)

    @property
    def min_field_count(self) -> int:
        optional = re.compile(f"(?i)|notes?|comments?|remarks?|{self.publisher.optional_column}")
        return max(n for n, name in enumerate(self.header, 1) if not optional.fullmatch(name))

    @property
    def columns(self) -> list[int]:
        columns = {column for columns in self.roles.values() for column in columns}
        columns |= {each.column for each in self.measures} | {each.column for each in self.markers}
        columns |= {each.unit_column for each in self.measures if each.unit_column is not None}
        return sorted(columns)

    @property
    def unread_columns(self) -> dict[int, str]:
        used = set(self.columns)
        is_stacked = self.subheaders and any(each.sensor for each in self.measures)
        labels = self.subheaders[0] if is_stacked else self.header
        names = enumerate(label or name for label, name in zip(labels, self.header, strict=True))
        return {column: name for column, name in names if name and column not in used}


def infer_layout(table: Table, named_columns: Mapping[str, str]) -> Layout:
    """Return the layout of `table`, cached so that equal structures share one object.

    `named_columns` maps a role or quantity to the header given with `--column`.
    """
    return _build_layout(
        table.header, table.preamble, classify_columns(table), tuple(named_columns.items())
    )


@lru_cache(maxsize=256)
def _build_layout(
    header: Row,
    preamble: tuple[Row, ...],
    content: ColumnContent,
    named_columns: tuple[tuple[str, str], ...],
) -> Layout:
    unassigned = {column: parse_heading(text) for column, text in enumerate(header) if text}
    notes = [cell for row in preamble for cell in row if cell]
    keys = [key for each in unassigned.values() for key in (each.key, each.name_key)]
    cells = [*map(str.lower, header), *keys, *map(normalize_key, notes)]
    publisher = find_publisher([*cells, *([NANOSECOND_TIMES] if content.has_nanoseconds else [])])
    patterns = publisher.quantity_patterns
    wide_quantity = next((name for name, text in named_columns if text == ALL_OTHER_COLUMNS), None)
    named = {
        name: match
        for name, text in named_columns
        if not (name == "sensor" and "series" in publisher.roles)
        and (match := _pop_named(unassigned, header, text))
    }
    known = {**publisher.role_patterns, **({} if wide_quantity else patterns)}
    assigned = named | _pop_known(unassigned, {n: known[n] for n in known if n not in named})
    roles = _drop_redundant_roles({n: tuple(assigned[n]) for n in assigned if n not in patterns})
    measures = [
        Measure(column, name, unit)
        for name in patterns
        for column, unit in assigned.get(name, {}).items()
    ]

    # A column of quantity names makes the table long, whatever `--column` calls its values.
    is_value_named = len(measures) == 1 and measures[0].quantity in named
    if is_value_named and not re.search(r"(?i)pm|\d", header[measures[0].column]):
        if _assign_parameter(roles, content, named):
            roles[VALUE], measures = (measures[0].column,), []
    elif not measures:
        _assign_parameter(roles, content, named)
    is_long = bool({"parameter", "series"} & roles.keys())
    if is_long:
        units = assigned.get(VALUE, {})
        measures += [Measure(each, VALUE, units.get(each, "")) for each in roles.get(VALUE, ())]
    in_roles = {column for columns in roles.values() for column in columns}
    others = {column: header[column] for column in unassigned if column not in in_roles}
    if publisher.tag_columns and not _get_sensor_columns(roles):
        roles |= _find_tag_columns(others, content)
    has_sensor = bool(_get_sensor_columns(roles))

    if not measures:
        measures = _find_wide_measures(header, content, roles, others, patterns, wide_quantity)
    if (
        not has_sensor
        and publisher is UNKNOWN_PUBLISHER
        and not any(each.sensor for each in measures)
    ):
        measures = _resolve_wide_header(measures, header, others, patterns)
    if not has_sensor and preamble and not any(each.sensor for each in measures):
        is_trusted = publisher is not UNKNOWN_PUBLISHER or has_repeated_quantity(measures)
        measures = apply_preamble(measures, preamble, trust_unlabelled=is_trusted)

    measures = _apply_units(measures, content.subheaders)
    measures, markers = attach_annotations(header, measures, roles, publisher)
    quantities = {each.quantity for each in measures}
    unused = {VALUE, "valid", "ignored", *(() if VALUE in quantities else ("parameter", "series"))}
    if len(quantities) > 1 or any(each.unit_column is not None for each in measures):
        unused.add("unit")
    time_headers = [header[column] for role in _TIME_ROLES for column in roles.get(role, ())]
    return Layout(
        header,
        publisher,
        {role: columns for role, columns in roles.items() if role not in unused},
        tuple(measures),
        tuple(markers),
        content.subheaders,
        any(map(_HOUR_ENDING.search, notes))
        or any(_END_HEADER.search(normalize_key(name)) for name in time_headers)
        or any(each.hour == 24 for each in measures),
    )


def _get_sensor_columns(roles: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    return roles.get("series") or roles.get("sensor", ())


def _pop_named(unassigned: dict[int, Heading], header: Row, text: str) -> dict[int, str]:
    """Remove the column with the header `text` from `unassigned`; return it with its unit."""
    key = normalize_key(text)
    exact = [column for column in unassigned if header[column] == text]
    for column in exact or [column for column in unassigned if key == unassigned[column].key != ""]:
        unit = unassigned.pop(column).unit
        if INDEX_PATTERN.search(header[column]):
            return {column: "index"}
        return {column: unit if parse_unit(unit) else ""}
    return {}


def _pop_known(unassigned: dict[int, Heading], known: NamePatterns) -> dict[str, dict[int, str]]:
    """As `_pop_named`, for the columns of each role or quantity in `known`."""
    assigned: dict[str, dict[int, str]] = {}
    for name, patterns in known.items():
        for column, unit in match_columns(unassigned, patterns).items():
            assigned.setdefault(name, {})[column] = unit
            del unassigned[column]
    return assigned


def _drop_redundant_roles(roles: Roles) -> Roles:
    if "day" in roles and not {"year", "month", "date", "time"} & roles.keys():
        roles["date"] = roles.pop("day")
    redundant = set() if {"lat", "lon"} <= roles.keys() else {"lat", "lon"}
    if "date" in roles or not {"year", "month", "day"} <= roles.keys():
        redundant |= {"year", "month", "day"}
    if "time" in roles:
        redundant |= {"hour", "minute"}
    return {role: columns for role, columns in roles.items() if role not in redundant}


def _assign_parameter(roles: Roles, content: ColumnContent, named: Mapping[str, object]) -> bool:
    """Assign the column whose cells name quantities to its role. Return whether there is one."""
    declared = {*roles.get("parameter", ()), *roles.get("series", ())}
    detected = {*content.parameter_columns, *content.series_columns}
    if declared & detected or "parameter" in named or "series" in roles:
        return True
    sensor_columns = roles.get("sensor", ())
    series = [column for column in content.series_columns if sensor_columns in ((), (column,))]
    for role, columns in (("parameter", content.parameter_columns), ("series", series)):
        if columns:
            for other in ("parameter", "sensor" if columns[0] in sensor_columns else ""):
                roles.pop(other, None)
            roles[role] = (columns[0],)
            return True
    return False


def _resolve_wide_header(
    measures: list[Measure], header: Row, others: Mapping[int, str], patterns: NamePatterns
) -> list[Measure]:
    """Choose between the recognized `measures` and headers that include sensor names."""
    channels = {
        each.column: header[each.column]
        for each in measures
        if each.quantity != strip_channel(each.quantity)
    }
    unpaired = [each for each in measures if each.column not in channels]
    if any(each.quantity not in (*_WEATHER, *COUNT_SIZES) for each in unpaired):
        return measures
    prefixed = find_prefixed_measures(others, patterns)
    if channels and not any(is_particle_mass(each.quantity) for each in prefixed):
        return measures
    if channels:  # Beside pm25_c, the columns pm25_a and pm25_b are sensors too.
        prefixed = find_prefixed_measures({**channels, **others}, patterns)
    # Sensors called n1 or n10 must not be read as particle counts.
    shared = [each for each in unpaired if each.quantity in _WEATHER or not others]
    if any(each.sensor for each in prefixed):
        return prefixed
    return [*shared, *prefixed]


def _find_tag_columns(others: Mapping[int, str], content: ColumnContent) -> Roles:
    """Use the text columns as the sensor's name; the measurement's name only if it is alone."""
    texts = [column for column in others if column in content.text_columns]
    tags = [column for column in texts if others[column] not in ("name", "_measurement")]
    tags = [column for column in tags if others[column] == "tags"] or tags
    return {"sensor": tuple(tags or texts)} if texts else {}


def _find_wide_measures(
    header: Row,
    content: ColumnContent,
    roles: Roles,
    others: Mapping[int, str],
    patterns: NamePatterns,
    wide_quantity: str | None,
) -> list[Measure]:
    """Find measures whose quantity is in a subheader, a parameter column or `wide_quantity`."""
    in_roles = {column for columns in roles.values() for column in columns}
    for subheader in content.subheaders[:1]:
        stacked = find_subheader_measures(header, subheader, patterns)
        if measures := [each for each in stacked if each.column not in in_roles]:
            return measures
    if "parameter" not in roles:
        return find_sensor_measures(others, wide_quantity) if wide_quantity else []
    hourly = find_hour_measures(others)
    numeric = {column: others[column] for column in others if column not in content.text_columns}
    if "sensor" in roles or len(hourly) >= len(numeric) / 2:
        return hourly
    return find_sensor_measures(numeric, VALUE)


def _apply_units(measures: list[Measure], subheaders: Sequence[Row]) -> list[Measure]:
    """Take missing units from a row of units, and drop measures that cannot be converted."""
    for row in subheaders:
        if any(parse_unit(row[each.column]) for each in measures):
            measures = [
                replace(each, unit=select_unit(each.unit, row[each.column])) for each in measures
            ]
    return [
        each
        for each in measures
        if each.quantity == VALUE or get_conversion(each.quantity, each.unit)
    ]
