"""Time units and formats. Time is Unix seconds in code; an hour is identified by its start."""

from collections.abc import Callable
from datetime import UTC, datetime
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from hazecut_core.errors import HazecutError

HOUR = 3600
DAY = 24 * HOUR

Clock = Callable[[], float]


def truncate_to_hour(time: float) -> int:
    """Return the start of the UTC hour that contains `time`, both in Unix seconds."""
    return int(time // HOUR) * HOUR


def format_iso(time: float) -> str:
    """Format `time` (Unix seconds) as ISO 8601 in UTC, to the second."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def check_timezone(name: str) -> None:
    """Raise `HazecutError`, with the closest match, unless `name` is an IANA time zone."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
        matches = get_close_matches(name.lower(), zones, 1, 0.5)
        hint = f"did you mean {zones[matches[0]]}?" if matches else "write it like Asia/Taipei"
        raise HazecutError(f"{name!r} is not a time zone; {hint}") from None
