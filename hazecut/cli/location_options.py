"""The options `--lat`, `--lon` and `--since`, which give a node's location."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from hazecut_core.errors import HazecutError

if TYPE_CHECKING:
    from hazecut_core.model.locations import Location

LAT_OPTION = typer.Option("--lat", metavar="DEG", help="Latitude, north positive.")
LON_OPTION = typer.Option("--lon", metavar="DEG", help="Longitude, east positive.")
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Start of this position, in the site's time zone."),
]


def parse_location(
    name: str, lat: float | None, lon: float | None, since: str | None, timezone: str
) -> "Location":
    """Return the location of node `name` at `lat` and `lon` (degrees).

    `since` is an ISO 8601 time, read in `timezone` unless it has an offset.
    """
    from hazecut_core.model.locations import Location

    if lat is None or lon is None or not (abs(lat) <= 90 and abs(lon) <= 180):
        values = ", ".join("none" if value is None else f"{value}" for value in (lat, lon))
        raise HazecutError(
            f"a position needs --lat, from -90 to 90, and --lon, from -180 to 180; got {values}"
        )
    if lat == lon == 0:
        raise HazecutError("--lat 0 --lon 0 is invalid: a GPS receiver without a fix reports it")
    return Location(name, lat, lon, _parse_since(since, timezone) if since else None)


def _parse_since(text: str, timezone: str) -> int:
    from hazecut_core.model.wire import EARLIEST_TIME

    try:
        time = datetime.fromisoformat(text.strip())
        since = int(time.replace(tzinfo=time.tzinfo or ZoneInfo(timezone)).timestamp())
    except ValueError:
        since = 0
    if since < EARLIEST_TIME:
        raise HazecutError(f"--since is {text!r}; write it like 2026-01-31 or 2026-01-31T14:00")
    return since
