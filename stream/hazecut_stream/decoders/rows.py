"""What every decoder returns: rows of readings, grouped by the validity of their times."""

from typing import Any

import msgspec

from hazecut_core.model.quantities import QUANTITIES

ENVELOPE_SCHEMA = {"v": int, "spool": str, "seq": int, "untrusted_time": float, "time": float}

# The columns of a `Row`, in order. `time` is Unix seconds.
ROW_SCHEMA = ENVELOPE_SCHEMA | dict.fromkeys(QUANTITIES, float)
Row = tuple[Any, ...]
VERSION, SPOOL, SEQ, _, TIME = range(len(ENVELOPE_SCHEMA))
FIRST_QUANTITY = len(ENVELOPE_SCHEMA)


class DecodedPayload(msgspec.Struct, gc=False):
    """Rare cases are tuples, so that a valid message allocates nothing for them."""

    rows: list[Row] = []
    has_pm25: bool = False
    is_ascending: bool = True  # Whether the times of `rows` strictly increase.
    untimed: tuple[Row, ...] = ()  # `time` is None, or a local time read as if it were UTC.
    ahead: tuple[Row, ...] = ()
    too_old: tuple[Row, ...] = ()
    undated: tuple[Row, ...] = ()  # Spooled with no time, for the `unplaced` table.
    refused: tuple[Row, ...] = ()  # Permanently invalid: the node should not resend them.
    problems: tuple[str, ...] = ()
    is_event: bool = False  # A valid message that is no reading, such as a LoRaWAN join.


def is_spooled(row: Row) -> bool:
    """Return whether `row` has the spool id and sequence number that a confirmation needs."""
    return row[SPOOL] is not None and row[SEQ] is not None


def replace_time(row: Row, time: float) -> Row:
    """Return a copy of `row` with `time`, in Unix seconds."""
    return (*row[:TIME], time, *row[TIME + 1 :])
