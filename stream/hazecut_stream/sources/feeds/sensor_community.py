"""Sensor.Community: the last five minutes of the site's outdoor sensors, and its daily archive."""

import csv
import io
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta, Struct

from hazecut_core.config.feeds import build_sensor_name
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.tables import READING
from hazecut_stream.sources.feeds.client import FeedError
from hazecut_stream.sources.feeds.task import (
    FeedTask,
    Series,
    Values,
    convert_records,
    parse_values,
)

_QUANTITIES_BY_KEY = {
    "P0": "pm1",
    "P1": "pm10",
    "P2": "pm25",
    "humidity": "humidity",
    "temperature": "temperature",
    "pressure": "pressure",
}
_SCALES = {"pressure": 0.01}  # From Pa.
_PARTICLE_COUNTER = "ppd42ns"  # Its P2 is a count, not a mass.
_MAX_JOIN_SECONDS = 300
_MIN_GAP_SECONDS = 15 * 60
_MAX_ARCHIVE_DELAY_DAYS = 3


class _Position(Struct):
    id: int
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    indoor: bool | None = None


class _SensorType(Struct):
    name: str


class _Sensor(Struct):
    id: int
    sensor_type: _SensorType

    @property
    def archive_name(self) -> str:
        return f"{self.sensor_type.name.lower()}_sensor_{self.id}"


class _Record(Struct):
    timestamp: datetime
    location: _Position
    sensor: _Sensor
    sensordatavalues: list[dict[str, Any]]


class LiveTask(FeedTask):
    INTERVAL_SECONDS = 120  # The service holds 5 minutes, so one failed poll loses nothing.
    SPACING_SECONDS = 1
    API_PATH = "/airrohr"

    def poll_service(self, now: float) -> None:
        particles: defaultdict[str, Series] = defaultdict(dict)
        weather: defaultdict[int, Series] = defaultdict(dict)  # By location id.
        particle_records: dict[str, _Record] = {}
        humidity_sensors: dict[int, list[str]] = {}
        for record in self._fetch_records():
            time = _to_seconds(record.timestamp)
            values = _parse_row(
                {str(item.get("value_type")): item.get("value") for item in record.sensordatavalues}
            )
            name = build_sensor_name(self.feed.kind, record.sensor.id)
            if name in self.feed.exclude:
                continue
            if "pm25" in values:
                particles[name][time], particle_records[name] = values, record
            elif "humidity" in values:
                weather[record.location.id][time] = values
                humidity_sensors[record.location.id] = [record.sensor.archive_name]

        state, locations = self.read_state(), []
        if not particles and not state.positions:
            raise FeedError("it has no outdoor PM2.5 sensor in the area; check centre and size_km")
        for name, record in particle_records.items():
            position = record.location
            locations.append(Location(name, position.latitude, position.longitude))
            _join_weather(particles[name], weather[position.id])
            humidity_names = humidity_sensors.get(position.id, [])
            state.archive_names[name] = [record.sensor.archive_name, *humidity_names]
        try:
            self.register_sensors(locations, state, now)
        finally:  # These readings expire, so an invalid sensors file must not lose them.
            self.write_readings(particles)

    def _fetch_records(self) -> list[_Record]:
        """Fetch the circle through the corners of the site's square, oldest record first."""
        lat, lon = self.site.centre
        radius_km = math.ceil(self.site.size_km / math.sqrt(2) * 10) / 10
        url = f"{self.url}/airrohr/v1/filter/area={lat},{lon},{radius_km}"
        records = [
            record
            for record in convert_records(self.client.fetch_json(self.feed, url, list), _Record)
            if not record.location.indoor
            and record.sensor.sensor_type.name.lower() != _PARTICLE_COUNTER
        ]
        return sorted(records, key=lambda record: _to_seconds(record.timestamp))


class ArchiveTask(FeedTask):
    """Fills the gaps in which no sensor of the feed has a reading, once their UTC day is over."""

    INTERVAL_SECONDS = 3 * HOUR
    SPACING_SECONDS = 0.25
    API_PATH = "/airrohr"

    @cached_property
    def _completed_days(self) -> set[int]:
        return set()

    def poll_service(self, now: float) -> None:
        names = self.read_state().archive_names
        names = {
            sensor: value for sensor, value in names.items() if sensor not in self.feed.exclude
        }
        today = int(now // DAY) * DAY
        start = today - self.history_days * DAY
        first_times = [
            self.store.get_first_time(READING, self.site.name, tags={"node": sensor})
            for sensor in names
        ]
        first_time = int(min(filter(None, first_times), default=now))
        for day in range(today - DAY, max(start, first_time // DAY * DAY) - 1, -DAY):
            if day in self._completed_days:
                continue
            gaps = self._find_gaps(list(names), max(day, first_time), day + DAY)
            is_published = not gaps or self._fill_gaps(names, day, gaps)
            if is_published or today - day > _MAX_ARCHIVE_DELAY_DAYS * DAY:
                self._completed_days.add(day)

    def _find_gaps(self, sensors: list[str], start: int, end: int) -> list[tuple[int, int]]:
        rows = self.store.read(READING, self.site.name, start, end, fields=["pm25"])
        times = rows.filter(rows["node"].is_in(sensors))["time"].dt.epoch("s").unique().sort()
        pairs = pairwise([start - 1, *times, end])
        return [(before, after) for before, after in pairs if after - before > _MIN_GAP_SECONDS]

    def _fill_gaps(
        self, names: dict[str, list[str]], day: int, gaps: Sequence[tuple[int, int]]
    ) -> bool:
        """Return whether the archive has any file for `day`."""
        series_by_sensor, is_published = {}, False
        for sensor, (particle_name, *humidity_names) in names.items():
            series = self._fetch_day(particle_name, day)
            is_published |= bool(series)
            series_by_sensor[sensor] = missing = {
                time: values
                for time, values in series.items()
                if any(before < time < after for before, after in gaps)
            }
            for humidity_name in humidity_names if missing else ():
                _join_weather(missing, self._fetch_day(humidity_name, day))
        # One write: after a partial one, the gap would no longer be found.
        self.write_readings(series_by_sensor)
        return is_published

    def _fetch_day(self, archive_name: str, day: int) -> Series:
        date = datetime.fromtimestamp(day, UTC).date()
        url = f"{self.archive_url}/{date}/{date}_{quote(archive_name, safe='')}.csv"
        try:
            text = self.client.fetch_content(self.feed, url).decode(errors="replace")
        except FeedError as error:
            if error.status == 404:
                return {}
            raise
        rows, series = csv.DictReader(io.StringIO(text), delimiter=";"), {}
        if "timestamp" not in (rows.fieldnames or ()):
            raise FeedError("an archive file is not CSV with a timestamp column")
        for row in rows:
            with suppress(TypeError, ValueError):
                series[_to_seconds(datetime.fromisoformat(row["timestamp"]))] = _parse_row(row)
        return series


def _parse_row(row: dict[str, Any]) -> Values:
    return parse_values({name: row.get(key) for key, name in _QUANTITIES_BY_KEY.items()}, _SCALES)


def _join_weather(particles: Series, weather: Series) -> None:
    """Add to each of `particles` the nearest of `weather`, which is a separate sensor's."""
    weather_times = sorted(weather)
    for time, values in particles.items() if weather else ():
        index = bisect(weather_times, time)
        candidates = weather_times[max(index - 1, 0) : index + 1]
        distance, nearest_time = min((abs(other - time), other) for other in candidates)
        if distance <= _MAX_JOIN_SECONDS:
            values.update(weather[nearest_time] | values)


def _to_seconds(time: datetime) -> int:
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
