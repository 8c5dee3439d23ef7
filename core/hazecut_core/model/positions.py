"""Round the sensor positions that a hub publishes, since nodes stand at homes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from hazecut_core.model.locations import Location

DEFAULT_POSITION_DECIMALS = 3  # 0.001° of latitude is 111 m.


def round_position(
    lat: float, lon: float, decimals: int = DEFAULT_POSITION_DECIMALS
) -> tuple[float, float]:
    """Round `lat` and `lon` (degrees) to `decimals`, the site's `position_decimals`."""
    return round(lat, decimals), round(lon, decimals)


def round_locations(
    locations: Iterable[Location], decimals: int = DEFAULT_POSITION_DECIMALS
) -> list[Location]:
    """Copy `locations` with their positions rounded by `round_position`."""
    rounded = []
    for location in locations:
        lat, lon = round_position(location.lat, location.lon, decimals)
        rounded.append(replace(location, lat=lat, lon=lon))
    return rounded


def round_rows(
    rows: Iterable[dict[str, Any]], decimals: int = DEFAULT_POSITION_DECIMALS
) -> list[dict[str, Any]]:
    """Copy `rows` with their `lat` and `lon`, where known, rounded by `round_position`."""
    rounded = []
    for row in rows:
        lat, lon = row["lat"], row["lon"]
        if lat is not None and lon is not None:
            lat, lon = round_position(lat, lon, decimals)
        rounded.append(row | {"lat": lat, "lon": lon})
    return rounded
