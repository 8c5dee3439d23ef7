"""Format times, regions and lists for the text of messages."""

import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    Text,
    _,
    join_texts,
)
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.regions import describe_region

_MAX_LIST_LENGTH = 10


def to_local_time(site: Site, time: float) -> datetime:
    return datetime.fromtimestamp(time, ZoneInfo(site.timezone))


def format_time(site: Site, time: float) -> str:
    """Format Unix `time` as the site's HH:MM, plus the zone if a DST change makes it ambiguous."""
    local_time = to_local_time(site, time)
    is_ambiguous = local_time.replace(fold=0).utcoffset() != local_time.replace(fold=1).utcoffset()
    return f"{local_time:%H:%M %Z}" if is_ambiguous else f"{local_time:%H:%M}"


def format_day_and_time(site: Site, time: float) -> Text:
    date = to_local_time(site, time)
    return _("{time} on {date:%a} {date.day} {date:%b}", time=format_time(site, time), date=date)


def format_region(area: Area, lat: float, lon: float) -> Text:
    """Return the region of `area` at `lat`, `lon` as a phrase, such as "in the north"."""
    phrase = f"in the {describe_region(area, lat, lon)}"  # The catalogs list each whole phrase.
    return _(phrase)


def format_sensor_name(locations: Sequence[Location], sensor: str) -> str:
    """Return the `name` that the sensors file gives to `sensor`, or else `sensor`."""
    return next((p.name for p in locations if p.sensor == sensor and p.name), sensor)


def format_sensor_names(locations: Sequence[Location], sensors: Sequence[str]) -> Text:
    names = {location.sensor: location.name for location in locations}
    return join_texts(_(", "), truncate_list([names.get(each) or each for each in sensors]))


def sort_by_distance(
    area: Area, locations: Sequence[Location], lat: float, lon: float
) -> list[Location]:
    offsets = area.compute_offsets_km(
        [location.lat for location in locations], [location.lon for location in locations]
    )
    distances: NDArray[np.float64] = np.hypot(*(offsets - area.compute_offsets_km(lat, lon)).T)
    return [locations[index] for index in distances.argsort(kind="stable")]


def is_plain_name(name: str) -> bool:
    """True if `name` is safe in a title, which some services do not escape."""
    return re.fullmatch(r"[\w .-]+", name) is not None


def truncate_list(items: Sequence[str]) -> list[str]:
    """Keep the first 10 `items` and count the rest, to stay within chat services' size limits."""
    omitted_count = len(items) - _MAX_LIST_LENGTH
    return (
        [*items[:_MAX_LIST_LENGTH], _("and {count} more", count=omitted_count)]
        if omitted_count > 0
        else list(items)
    )


def format_nodes_headline(names: list[str], state: Text) -> Text:
    if len(names) > 1:
        return _("{count} nodes are {state}", count=len(names), state=state)
    name = names[0] if is_plain_name(names[0]) else _("a node")
    return _("{name} is {state}", name=name, state=state)
