"""Parse value columns whose header or preamble also names a sensor or an hour."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

from hazecut_core.readers.headers import (
    COUNT_SIZES,
    INDEX_PATTERN,
    QUANTITY_PATTERNS,
    NamePatterns,
    find_name,
    is_particle_mass,
    normalize_key,
    strip_channel,
)
from hazecut_core.readers.units import parse_unit

VALUE = "value"  # The quantity of a column whose rows name theirs in a parameter column.

Row = tuple[str, ...]

_HOUR_HEADER = re.compile(r"(?:monitorvalue|h|hour)?(\d\d?)(?:00)?")
# Words that describe a measurement. A text that has only these is not a sensor's name.
_DESCRIPTION = re.compile(
    r"(flag|status|valid|qc|units?|min(imum)?|max(imum)?|std|dev|sd|count|avg|average|mean|median"
    r"|total|sum|raw|corr(ected)?|cal(ibrated)?|adj(usted)?|comp(ensated)?|modell?ed|measured"
    r"|predicted|forecast|hourly|daily|rolling|nowcast|\d+(h|hr|hour|min|minute)s?|particulate"
    r"|matter|mass|conc(entration)?|value|reading|level|standard|env|atm|cf1|alt|(non)?volatile"
    r"|dew|point|(in|ex)ternal|ambient|[uμ]gm3)*"
)
_OTHER_QUANTITY = re.compile(
    r"(?i)(?<![a-z])(press(ure)?|co2|t?voc|wind|dew ?point|rain(fall)?|battery|rssi|voltage)"
    r"(?![a-z])"
)
_PREAMBLE_LABELS = {
    "sensor": "(site|station)(name|id|code)?",
    "lat": "lat(itude)?",
    "lon": "lon(g|gitude)?",
}


@dataclass(frozen=True)
class Measure:
    """A column of values."""

    column: int
    quantity: str
    unit: str = ""
    sensor: str | None = None
    hour: int = 0
    position: tuple[str, str] | None = None  # Latitude and longitude, as written.
    unit_column: int | None = None


def is_sensor_name(text: str) -> bool:
    """Return whether `text` is neither an index nor only a description of a measurement."""
    return not (_DESCRIPTION.fullmatch(normalize_key(text)) or INDEX_PATTERN.search(text))


def split_series_name(text: str, patterns: NamePatterns) -> tuple[str, str] | None:
    """Split `text` into a sensor's name and the adjoining text that names a quantity."""
    splits = [(text[: gap.start()], text[gap.end() :]) for gap in re.finditer(r"[\s_:./-]+", text)]
    for sensor, parameter in (*splits, *(pair[::-1] for pair in reversed(splits))):
        match = is_sensor_name(sensor) and find_name(parameter, patterns)
        # In pm25_n10 the sensor is n10.
        if match and not (match[0] in COUNT_SIZES and find_name(sensor, patterns)):
            return sensor.strip("()[]"), parameter
    return None


def find_prefixed_measures(headers: Mapping[int, str], patterns: NamePatterns) -> list[Measure]:
    """Parse headers such as `n01_pm25`.

    A single word after the quantity (`PM2.5 optical`) names no sensor. Nor do the names of a
    device's parts, which share no quantity (`sds_pm25,dht_humidity`).
    """
    find_quantity = cache(partial(find_name, name_patterns=patterns))
    measures = [
        Measure(column, *quantity, sensor=parts[0])
        for column, text in headers.items()
        if (parts := split_series_name(text, patterns)) and (quantity := find_quantity(parts[1]))
    ]
    names = {each.sensor or "" for each in measures}
    if len(names) == 1:
        [name] = names
        is_descriptive = name.isalpha() and not headers[measures[0].column].startswith(name)
    else:
        particle_names = {each.sensor for each in measures if is_particle_mass(each.quantity)}
        is_numbered = len({re.sub(r"\d", "", name) for name in names}) == 1
        is_descriptive = len(particle_names) == 1 and not is_numbered
    if is_descriptive and not has_repeated_quantity(measures):
        return [replace(each, sensor=None) for each in measures]
    return measures


def has_repeated_quantity(measures: Sequence[Measure]) -> bool:
    return len({each.quantity for each in measures}) < len(measures)


def find_sensor_measures(headers: Mapping[int, str], quantity: str) -> list[Measure]:
    """Read each column as one sensor's `quantity`, unless its header names something else."""

    def is_sensor_column(text: str) -> bool:
        parts = split_series_name(text, QUANTITY_PATTERNS)
        match = find_name(parts[1] if parts else text, QUANTITY_PATTERNS)
        # Sensors may be called n1 or n10, like particle counts.
        is_other = match and strip_channel(match[0]) not in (quantity, *COUNT_SIZES)
        return is_sensor_name(text) and not is_other and not _OTHER_QUANTITY.search(text)

    return [
        Measure(column, quantity, sensor=text)
        for column, text in headers.items()
        if is_sensor_column(text)
    ]


def find_hour_measures(headers: Mapping[int, str]) -> list[Measure]:
    """Parse one column for each hour of the day."""
    return [
        Measure(column, VALUE, hour=int(match[1]))
        for column, text in headers.items()
        if (match := _HOUR_HEADER.fullmatch(normalize_key(text))) and int(match[1]) <= 24
    ]


def find_subheader_measures(
    header: Row, subheader: Row, patterns: NamePatterns
) -> Iterator[Measure]:
    """Parse quantities in `subheader`, each under its sensor's name or to the right of it."""
    sensor = ""
    for column, text in enumerate(subheader):
        sensor = header[column] or sensor
        if match := find_name(text, patterns):
            yield Measure(column, *match, sensor=sensor)


def apply_preamble(
    measures: Sequence[Measure], preamble: Sequence[Row], *, trust_unlabelled: bool
) -> list[Measure]:
    """Give `measures` the sensors and positions stated in the rows above the header.

    A row is labelled by one cell, as in `Site Name,,Elm,,Oak`. Names in an unlabelled row
    may be headings of column groups, so they count only with `trust_unlabelled`.
    """
    value_columns = {each.column for each in measures}
    cells_by_role: dict[str, dict[int, str]] = {}
    for row in preamble:
        cells = {column: text for column, text in enumerate(row) if text}
        for (column, text), (role, label) in product(cells.items(), _PREAMBLE_LABELS.items()):
            if len(cells) > 1 and re.fullmatch(label, normalize_key(text)):
                cells_by_role[role] = {other: cells[other] for other in cells if other != column}
                break
        else:
            has_names = cells.keys() <= value_columns and not any(map(parse_unit, cells.values()))
            is_title = len(cells) == 1 or "sensor" not in cells_by_role
            if trust_unlabelled and cells and has_names and is_title:
                cells_by_role["sensor"] = cells

    def get_cell(role: str, column: int) -> str | None:
        """Return the nearest cell at or left of `column`, else the first."""
        cells = cells_by_role.get(role, {})
        preceding = [text for other, text in cells.items() if other <= column]
        return preceding[-1] if preceding else next(iter(cells.values()), None)

    located = []
    for each in measures:
        sensor, lat, lon = (get_cell(role, each.column) for role in _PREAMBLE_LABELS)
        located.append(replace(each, sensor=sensor, position=(lat, lon) if lat and lon else None))
    return located
