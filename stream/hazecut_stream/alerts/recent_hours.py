"""Summaries of a site's last 24 hours of frames, and the phrases that describe them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.air_quality.level import compute_level
from hazecut_core.analysis.episodes.matching import match_live_episode
from hazecut_core.analysis.quality.flags import VALID_LABELS, Flag
from hazecut_core.analysis.records import Frames
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    Text,
    _,
)
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.results import EpisodeType
from hazecut_core.model.time import DAY, HOUR
from hazecut_stream.alerts.formatting import (
    format_region,
    format_time,
    sort_by_distance,
)

Coordinates = tuple[float, float]

# A reading that lacks an input of its correction is no evidence of a fault.
_CREDIBLE_LABELS = VALID_LABELS | {Flag.CANNOT_CORRECT.label}


class SensorHour(NamedTuple):
    sensor: str
    pm25: float  # Corrected.
    flag: str

    @property
    def is_credible(self) -> bool:
        """True if the sensor is in the area and shows no evidence of a fault."""
        return self.flag in _CREDIBLE_LABELS


class HourSummary(msgspec.Struct, frozen=True, array_like=True):
    """Stored as an array: append new fields, with defaults."""

    time: int
    mean: float
    level: float  # The value that thresholds apply to: the mean, or a higher supported cell.
    coordinates: Coordinates | None  # Of that cell.
    unhealthy_fraction: float  # Of the cells.
    max_sensor_pm25: float = 0.0  # Of the credible sensors, whether or not the frame uses them.

    @property
    def hotspot(self) -> Coordinates | None:
        """None in uniform air, where noise decides which cell is the highest."""
        return self.coordinates if self.level > 1.1 * self.mean else None


def is_current(hour_start: int, now: int) -> bool:
    """True from an hour's end until 30 minutes after the end of the next."""
    return HOUR <= now - hour_start < 2.5 * HOUR


def get_row_times(rows: pl.DataFrame) -> NDArray[np.int64]:
    """Return `time` in Unix seconds. On a few rows, this is faster than a Polars expression."""
    milliseconds: NDArray[np.int64] = rows.get_column("time").to_numpy().view("int64")
    return milliseconds // 1000


def group_sensor_hours(sensor_hours: pl.DataFrame) -> dict[int, list[SensorHour]]:
    """Group rows that are ordered by time by their hour."""
    if sensor_hours.is_empty():
        return {}
    columns = (sensor_hours.get_column(name).to_list() for name in ("sensor", "value", "flag"))
    rows = map(SensorHour._make, zip(*columns, strict=True))
    times = get_row_times(sensor_hours).tolist()
    return {time: [next(rows) for _ in group] for time, group in groupby(times)}


class RecentHours:
    """`summaries` is part of the saved state. The processor resupplies the maps at a start."""

    IS_SELECTION = False

    def __init__(self, site: Site, summaries: dict[int, HourSummary]) -> None:
        self._site = site
        self._summaries = summaries
        self._lats, self._lons = site.area.lat.tolist(), site.area.lon.tolist()
        self._maps: dict[int, tuple[NDArray[np.float32], NDArray[np.uint8]]] = {}
        self.whole_extent = _("across the area")
        self.locations: Sequence[Location] = ()
        self.types: Sequence[EpisodeType] = ()

    def add_frames(self, frames: Frames, sensor_hours: Mapping[int, Sequence[SensorHour]]) -> None:
        """A revised hour replaces the earlier version."""
        if not len(frames.time):
            return
        oldest_time = max([int(frames.time[-1]), *self._summaries]) - DAY
        for index in range(int(frames.time.searchsorted(oldest_time)), len(frames.time)):
            time = int(frames.time[index])
            self._maps[time] = frames.pm25[index].copy(), frames.support[index].copy()
            self._summaries[time] = self._summarize_hour(time, sensor_hours.get(time, ()))
        self._remove_hours(lambda time: time < oldest_time)

    def discard_future(self, now: int) -> None:
        self._remove_hours(lambda time: time + HOUR > now)

    def get_current(self, now: int) -> HourSummary | None:
        """Return the newest hour that has ended, if `is_current` holds for it."""
        newest_time = max((time for time in self._summaries if time + HOUR <= now), default=0)
        return self._summaries.get(newest_time) if is_current(newest_time, now) else None

    def get_summary(self, time: int) -> HourSummary | None:
        return self._summaries.get(time)

    def get_range(self, start: float, end: float) -> list[HourSummary]:
        return [self._summaries[time] for time in sorted(self._summaries) if start <= time < end]

    def find_streak(
        self, last: HourSummary, predicate: Callable[[HourSummary], bool]
    ) -> list[HourSummary]:
        """Return the consecutive hours up to `last` that satisfy `predicate`. A gap ends it."""
        streak: list[HourSummary] = []
        while (hour := self._summaries.get(last.time - len(streak) * HOUR)) and predicate(hour):
            streak.append(hour)
        return streak[::-1]

    def get_cell_value(self, hour: HourSummary, coordinates: Coordinates) -> float | None:
        """Return None if no sensor supports the cell, whose value is then an extrapolation."""
        if hour.time not in self._maps:
            return None
        pm25, support = self._maps[hour.time]
        lat, lon = coordinates
        cell = _find_nearest_index(self._lats, lat), _find_nearest_index(self._lons, lon)
        return float(pm25[cell]) if support[cell] else None

    def describe_extent(self, hour: HourSummary) -> Text:
        if hour.unhealthy_fraction >= 0.8 or hour.coordinates is None:
            return self.whole_extent
        if hour.unhealthy_fraction >= 0.5 or hour.mean >= self._site.alerts.unhealthy:
            return _("in much of the area")
        return format_region(self._site.area, *hour.coordinates)

    def describe_level(self, hour: HourSummary) -> Text:
        """For example, "52 µg/m³ in the north, near school"."""
        area, hotspot = self._site.area, hour.hotspot
        extent = format_region(area, *hotspot) if hotspot else self.whole_extent
        text = _("{pm25:.0f} µg/m³ {extent}", pm25=hour.level, extent=extent)
        if hotspot is None:
            return text
        sensors = [
            p for p in locate_sensors(self.locations, hour.time).values() if p.role != "weather"
        ]
        for nearest in sort_by_distance(area, sensors, *hotspot)[:1]:
            return _("{level}, near {name}", level=text, name=nearest.name or nearest.sensor)
        return text

    def format_period(self, hour: HourSummary) -> str:
        return f"{format_time(self._site, hour.time)}–{format_time(self._site, hour.time + HOUR)}"

    def describe_hour(self, hour: HourSummary) -> Text:
        level = self.describe_level(hour)
        return _(
            "The area averaged {mean:.0f} µg/m³ in the hour {period}{highest}.",
            mean=hour.mean,
            period=self.format_period(hour),
            highest=_("; the highest was {level}", level=level) if hour.hotspot else "",
        )

    def describe_current(self, now: int) -> Text:
        hour = self.get_current(now)
        return self.describe_hour(hour) if hour else _("There is no data on the air right now.")

    def describe_episode_type(self, start: int) -> tuple[list[str], dict[str, Any]]:
        """Return a line and a fact on the type of the hours from `start`, if there are types."""
        maps = [pm25 for time, (pm25, _) in sorted(self._maps.items()) if time >= start]
        match = match_live_episode(self.types, maps)
        if match is None:
            return [], {}
        if match.is_unusual:
            line = _("This episode is unusual: it is like none of the known types.")
        else:
            line = _(
                "This episode is like type {number}: {name}.",
                number=match.nearest.number,
                name=match.name,
            )
        return [line], {"type": match.name}

    def _remove_hours(self, predicate: Callable[[int], bool]) -> None:
        for time in list(filter(predicate, self._summaries)):
            del self._summaries[time]
            self._maps.pop(time, None)

    def _summarize_hour(self, time: int, sensors: Sequence[SensorHour]) -> HourSummary:
        pm25, support = self._maps[time]
        settings = self._site.alerts
        mean, level, cell = compute_level(pm25, support, settings.cell_sensors)
        coordinates = cell and (round(self._lats[cell[0]], 5), round(self._lons[cell[1]], 5))
        fraction = np.count_nonzero(pm25 >= settings.unhealthy) / pm25.size
        max_pm25 = max([pm25 for _, pm25, flag in sensors if flag in _CREDIBLE_LABELS], default=0)
        return HourSummary(time, mean, level, coordinates, float(fraction), round(max_pm25, 2))


def _find_nearest_index(centers: list[float], value: float) -> int:
    return int(np.abs(np.subtract(centers, value)).argmin())
