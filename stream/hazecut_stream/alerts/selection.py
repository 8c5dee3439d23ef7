"""The sensors that a recipient selects by `sensors` or `near`, and their hourly summaries."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from hazecut_core.analysis.air_quality.records import LOCAL_FLAG
from hazecut_core.analysis.quality.flags import VALID_LABELS
from hazecut_core.analysis.records import Frames
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.i18n import Text, _
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.time import DAY
from hazecut_stream.alerts.formatting import format_sensor_name, sort_by_distance
from hazecut_stream.alerts.recent_hours import Coordinates, HourSummary, RecentHours, SensorHour


class SensorSelection:
    """`sensors` maps the sensors that the recipient follows in this site to their locations."""

    def __init__(self, site: Site, recipient: Recipient) -> None:
        self.sensors: dict[str, Location] = {}
        self._area, self._recipient = site.area, recipient
        self._locations: Sequence[Location] = ()
        self._minute = 0

    @property
    def is_in_other_site(self) -> bool:
        return bool(self._locations) and not self.sensors

    def update_sensors(self, locations: Sequence[Location], now: int) -> None:
        """Sensors move, so the selection is repeated once a minute and on new `locations`."""
        if locations is not self._locations or now // 60 != self._minute:
            self._locations, self._minute = locations, now // 60
            current = [p for p in locate_sensors(locations, now).values() if p.role != "weather"]
            self.sensors = {location.sensor: location for location in self._select(current)}

    def select_level_sensors(self, flags: Mapping[str, str | None]) -> list[str]:
        """Of the credible sensors in `flags`, return those whose highest value is the level.

        Within a radius, a sensor flagged `local` counts only if there is no other.
        """
        names = [name for name in flags if name in self.sensors]
        if self._recipient.sensors:
            return names
        return [name for name in names if flags[name] != LOCAL_FLAG] or names

    def _select(self, locations: list[Location]) -> list[Location]:
        recipient, area = self._recipient, self._area
        if recipient.near is None or not locations:
            names = set(recipient.sensors or ())
            return [p for p in locations if p.sensor in names or p.name in names]
        center = area.compute_offsets_km(*recipient.near)
        offsets = area.compute_offsets_km([p.lat for p in locations], [p.lon for p in locations])
        is_within = np.hypot(*(offsets - center).T) <= (recipient.radius_km or 0)
        if not is_within.any() and np.abs(center).max() <= area.size_km / 2:
            return sort_by_distance(area, locations, *recipient.near)[:1]
        return [locations[index] for index in np.flatnonzero(is_within)]


class SelectionHours(RecentHours):
    """Summaries from a selection's sensor-hours. An hour in which none is credible is a gap."""

    IS_SELECTION = True

    def __init__(
        self, site: Site, summaries: dict[int, HourSummary], selection: SensorSelection
    ) -> None:
        super().__init__(site, summaries)
        self.whole_extent = _("at your place")
        self._selection = selection
        self._values: dict[int, dict[Coordinates, float]] = {}  # Of the hours last added.

    def add_frames(self, frames: Frames, sensor_hours: Mapping[int, Sequence[SensorHour]]) -> None:
        oldest_time = max([*sensor_hours, *self._summaries], default=0) - DAY
        self._values = {}
        for time, rows in sensor_hours.items():
            if time >= oldest_time:
                self._add_hour(time, rows)
        self._remove_hours(lambda time: time < oldest_time)

    def get_cell_value(self, hour: HourSummary, coordinates: Coordinates) -> float | None:
        return self._values.get(hour.time, {}).get(coordinates)

    def describe_extent(self, hour: HourSummary) -> Text:
        return self.whole_extent

    def describe_level(self, hour: HourSummary) -> Text:
        locations = list(locate_sensors(self.locations, hour.time).values())
        followed = [
            location for location in locations if location.sensor in self._selection.sensors
        ]
        if not followed or hour.coordinates is None:
            return _("{pm25:.0f} µg/m³ {extent}", pm25=hour.level, extent=self.whole_extent)
        nearest = sort_by_distance(self._site.area, followed, *hour.coordinates)[0]
        name = format_sensor_name(self.locations, nearest.sensor)
        return _("{pm25:.0f} µg/m³ at {name}", pm25=hour.level, name=name)

    def describe_hour(self, hour: HourSummary) -> Text:
        return _(
            "Your place averaged {mean:.0f} µg/m³ in the hour {period}; the highest was {level}.",
            mean=hour.mean,
            period=self.format_period(hour),
            level=self.describe_level(hour),
        )

    def describe_episode_type(self, start: int) -> tuple[list[str], dict[str, Any]]:
        return [], {}

    def _add_hour(self, time: int, rows: Sequence[SensorHour]) -> None:
        sensors = self._selection.sensors
        valid = {
            row.sensor: row for row in rows if row.sensor in sensors and row.flag in VALID_LABELS
        }
        if not valid:
            self._summaries.pop(time, None)
            return
        names = self._selection.select_level_sensors(
            {name: row.flag for name, row in valid.items()}
        )
        values = {name: round(valid[name].pm25, 2) for name in names}
        coordinates = {name: (float(sensors[name].lat), float(sensors[name].lon)) for name in valid}
        self._values[time] = {coordinates[name]: row.pm25 for name, row in valid.items()}
        highest = max(values, key=values.__getitem__)
        self._summaries[time] = HourSummary(
            time,
            round(fmean(values.values()), 2),
            values[highest],
            coordinates[highest],
            fmean(value >= self._site.alerts.unhealthy for value in values.values()),
            round(max(row.pm25 for row in valid.values()), 2),
        )


def describe_selection_problem(
    recipient: Recipient, sites: Sequence[tuple[Site, Sequence[Location]]], now: int
) -> str:
    """Describe the part of a selection that no sensor of `sites` covers; "" if none."""
    if not recipient.has_selection:
        return ""
    names: set[str] = set()
    for site, locations in sites:
        if recipient.matches_site(site.name):
            selection = SensorSelection(site, recipient)
            selection.update_sensors(locations, now)
            names.update(
                selection.sensors, (location.name for location in selection.sensors.values())
            )
    if unknown := [name for name in recipient.sensors or () if name not in names]:
        return f"recipient {recipient.name!r} follows {unknown[0]!r}, which is in no sensors file"
    if not names:
        return (
            f"recipient {recipient.name!r} has no sensor within radius_km = {recipient.radius_km} "
            f"of near = {list(recipient.near or ())}, which is [latitude, longitude]"
        )
    return ""
