"""Validate the readings of any format. An invalid reading or value affects no other."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import astuple

from hazecut_core.model import wire
from hazecut_core.model.quantities import PARTICLE_MASSES, QUANTITIES
from hazecut_core.model.time import DAY
from hazecut_stream.decoders.rows import (
    FIRST_QUANTITY,
    TIME,
    VERSION,
    DecodedPayload,
    Row,
    is_spooled,
)

# Older times come from a clock that was reset to its epoch, or from a GPS week rollover.
MAX_AGE_SECONDS = 15 * 365 * DAY

NO_QUANTITY = "no known quantity"

# Devices report a failed measurement as 9999 or 9999.9, just inside the range of a mass.
_MIN_ERROR_MARKER = 9999.0
_NO_QUANTITIES = (None,) * len(QUANTITIES)

# In the order of `ROW_SCHEMA`. Nodes write that order, which is the fastest to decode.
_FIELD_TYPES: dict[str, Any] = {
    "v": int,
    "spool": Annotated[str, Meta(max_length=64)],
    "seq": Annotated[int, Meta(ge=0, lt=2**32)],
    "untrusted_time": float,
    "time": float | str,
} | {
    name: Annotated[float, Meta(ge=quantity.minimum, le=quantity.maximum)]
    for name, quantity in QUANTITIES.items()
}
# A possible error marker fails to decode as a `Reading`, so one that decodes is valid.
_STRICT_TYPES = _FIELD_TYPES | dict.fromkeys(
    PARTICLE_MASSES, Annotated[float, Meta(ge=0, lt=_MIN_ERROR_MARKER)]
)
# An unknown key may be another spelling of a quantity, or the marker of a device family.
Reading: Any = msgspec.defstruct(
    "Reading",
    [(name, type_ | None, None) for name, type_ in _STRICT_TYPES.items()],
    gc=False,
    forbid_unknown_fields=True,
)


def validate_reading(item: dict[str, Any], problems: list[str]) -> Any:
    """Return `item` as a `Reading` without its invalid values, which `problems` then names."""
    try:
        if "spool" not in item:  # `convert` does not check that text is valid Unicode.
            return msgspec.convert(item, Reading)
    except (ValueError, OverflowError):
        pass
    return _extract_valid_fields(item, problems)


def classify_readings(
    readings: list[Any], now: float, problems: tuple[str, ...] = ()
) -> DecodedPayload:
    """Group `readings`, of type `Reading`, by how their times relate to `now` (Unix seconds)."""
    decoded = DecodedPayload(problems=problems)
    max_time, min_time = now + wire.MAX_AHEAD_SECONDS, now - MAX_AGE_SECONDS
    previous_time = 0.0
    for reading in readings:
        is_local = False
        if type(reading.time) is str:
            reading.time, is_local = parse_time(reading.time)
        row, time = astuple(reading), reading.time
        if reading.pm25 is not None or reading.pm25_cf1 is not None:
            decoded.has_pm25 = True
        if row[VERSION] is not None and row[VERSION] > wire.VERSION and is_spooled(row):
            decoded.problems += ("a newer wire format: upgrade the hub",)
        elif row[FIRST_QUANTITY] is None and row[FIRST_QUANTITY:] == _NO_QUANTITIES:
            decoded.refused += (row,)
            decoded.problems += () if problems else (NO_QUANTITY,)
        elif time is None or is_local:
            _add_untimed_row(decoded, row)
        elif min_time <= time <= max_time and time >= wire.EARLIEST_TIME:
            decoded.rows.append(row)
            if time <= previous_time:
                decoded.is_ascending = False
            previous_time = time
        else:
            _add_mistimed_row(decoded, row, max_time)
    return decoded


def _add_untimed_row(decoded: DecodedPayload, row: Row) -> None:
    if is_spooled(row):
        decoded.undated += (row,)
    else:
        decoded.untimed += (row,)


def _add_mistimed_row(decoded: DecodedPayload, row: Row, max_time: float) -> None:
    if row[TIME] > max_time:
        decoded.ahead += (row,)
    elif row[TIME] >= wire.EARLIEST_TIME:
        decoded.too_old += (row,)
    else:
        decoded.refused += (row,)
        decoded.problems += ("a time that is unreadable or before 2000",)


def parse_time(text: str) -> tuple[float, bool]:
    """Return Unix seconds (0 for invalid `text`), and whether `text` lacks a UTC offset."""
    try:
        parsed = datetime.fromisoformat(text.upper())
    except ValueError:
        return 0.0, False
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp(), parsed.tzinfo is None


def _extract_valid_fields(item: dict[str, Any], problems: list[str]) -> Any:
    fields = {}
    for name, type_ in _FIELD_TYPES.items():
        if item.get(name) is None:
            continue
        with suppress(ValueError, RecursionError):
            # The JSON round trip also rejects text that is not valid Unicode.
            value = msgspec.json.decode(json.dumps(item[name]), type=type_)
            if name in PARTICLE_MASSES and int(value) == _MIN_ERROR_MARKER:
                problems.append(f"{name} is 9999, an error marker")
            else:
                fields[name] = value
            continue
        if name == "time":
            fields[name] = 0.0
        elif name in QUANTITIES:
            problems.append(f"{name} is out of range or not a number")
    return Reading(**fields)
