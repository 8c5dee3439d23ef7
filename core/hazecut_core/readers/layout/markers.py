"""Find the columns that hold the validity or the unit of other columns' values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hazecut_core.readers.headers import (
    MARKER_PATTERNS,
    ROLE_PATTERNS,
    normalize_key,
    parse_heading,
)
from hazecut_core.readers.layout.measures import (
    Measure,
    Row,
)
from hazecut_core.readers.publishers import Publisher


class ValidityMarker(NamedTuple):
    """A column that marks values as invalid."""

    column: int
    invalid_pattern: str
    value_column: int | None  # None if it applies to the whole row.


def attach_annotations(
    header: Row,
    measures: Sequence[Measure],
    roles: Mapping[str, tuple[int, ...]],
    publisher: Publisher,
) -> tuple[list[Measure], list[ValidityMarker]]:
    """Find the validity and unit columns, of whole rows and of single measures."""
    markers, unit_columns = [], {}
    for column, kind, value_column in _find_annotations(header, measures, roles):
        if kind != "unit":
            patterns = filter(None, (MARKER_PATTERNS[kind][1], publisher.invalid_status))
            markers.append(ValidityMarker(column, f"(?i)^({'|'.join(patterns)})$", value_column))
        # A status such as `V ugm-3` holds the unit, unless a unit column does.
        if kind == "unit" or (kind == "status" and "unit" not in roles):
            unit_columns[value_column] = column
    return [replace(each, unit_column=unit_columns.get(each.column)) for each in measures], markers


def _find_annotations(
    header: Row, measures: Sequence[Measure], roles: Mapping[str, tuple[int, ...]]
) -> Iterator[tuple[int, str, int | None]]:
    """Yield each annotation's column and kind, and its value column or None for the whole row.

    It belongs to the measure that it is named after (`pm25_flag`, `n01_flag`). If its header is
    repeated, or there is one measure, it belongs to the measure on its left.
    """
    kinds = {kind: pattern for kind, (pattern, _) in MARKER_PATTERNS.items()}
    suffix = "|".join(
        f"(?P<{k}>{p})" for k, p in {**kinds, "unit": ROLE_PATTERNS["unit"][0]}.items()
    )
    pattern = re.compile(f"(?P<prefix>.*?)(?:{suffix})")
    by_prefix: dict[str, list[int]] = {}
    for each in measures:
        for prefix in (
            parse_heading(header[each.column]).name_key,
            normalize_key(each.sensor or ""),
        ):
            by_prefix.setdefault(prefix, []).append(each.column)
    value_columns, previous = {each.column for each in measures}, None
    for column, text in enumerate(header):
        match = None if column in value_columns else pattern.fullmatch(normalize_key(text))
        kind = match.lastgroup if match else None
        if column in roles.get("valid", ()) and (not match or match["prefix"]):
            yield column, "valid", None
        elif not (match and kind):
            previous = column if column in value_columns else None
        elif match["prefix"]:
            yield from ((column, kind, each) for each in by_prefix.get(match["prefix"], ()))
        elif header.count(text) > 1 or (kind == "status" and value_columns == {previous}):
            if previous is not None:
                yield column, kind, previous
        elif kind != "unit":
            yield column, kind, None
