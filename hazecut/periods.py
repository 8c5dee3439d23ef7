"""Convert a range of local days, or a month, to Unix time."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from hazecut_core.errors import HazecutError


def parse_period(
    first_day: str | None, last_day: str | None, month: str | None, timezone: str
) -> tuple[float | None, float | None]:
    """Return the start and the exclusive end in Unix seconds, or None for an open bound.

    `first_day`, `last_day` (inclusive) and `month` are ISO 8601 dates in `timezone`.
    """
    if month is not None and (first_day or last_day):
        raise HazecutError("give either --month, or --from and --to")
    if month is not None:
        first = _parse_date("--month", month, "%Y-%m")
        next_month = (first + timedelta(31)).replace(day=1)
        return _get_day_start(first, timezone), _get_day_start(next_month, timezone)
    start = end = None
    if first_day is not None:
        start = _get_day_start(_parse_date("--from", first_day, "%Y-%m-%d"), timezone)
    if last_day is not None:
        end = _get_day_start(_parse_date("--to", last_day, "%Y-%m-%d") + timedelta(1), timezone)
    if start is not None and end is not None and start >= end:
        raise HazecutError(f"--from {first_day} is after --to {last_day}")
    return start, end


def _parse_date(option: str, text: str, date_format: str) -> date:
    try:
        day = datetime.strptime(text.strip(), date_format).date()  # noqa: DTZ007 (a date only)
    except ValueError:
        raise HazecutError(
            f"{option} is {text!r}; write it like {date(2026, 1, 31):{date_format}}"
        ) from None
    if not 1970 <= day.year <= 2200:
        raise HazecutError(f"{option} is {text!r}; the year must be from 1970 to 2200")
    return day


def _get_day_start(day: date, timezone: str) -> float:
    return datetime.combine(day, time(), ZoneInfo(timezone)).timestamp()
