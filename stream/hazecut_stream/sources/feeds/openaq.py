"""OpenAQ v3: the hourly PM2.5 of the reference monitors near the site."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta, Struct

from hazecut_core.config.feeds import FEED_SERVICES, Attribution, build_sensor_name, is_http_url
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, format_iso, truncate_to_hour
from hazecut_core.storage.tables import READING
from hazecut_stream.sources.feeds.client import FeedError
from hazecut_stream.sources.feeds.task import FeedTask, Series, convert_records, parse_values

_PM25_PARAMETER = 2
_PAGE_SIZE = 1000
_MAX_PAGES = 20  # A year has 9 pages of hours.
_MAX_RADIUS_METERS = 25_000
_MAX_MONITORS = 10
_MAX_IDLE_SECONDS = 7 * DAY
_OVERLAP_SECONDS = 2 * DAY  # Hours can arrive out of order.
_MAX_PERIOD_SECONDS = 365 * DAY
_MIN_ERROR_MARKER = 9999


class _Instant(Struct):
    utc: Annotated[datetime, Meta(tz=True)]


class _Parameter(Struct):
    id: int


class _Sensor(Struct):
    id: int
    parameter: _Parameter


class _Coordinates(Struct):
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]


class _Credit(Struct):
    name: str | None = None
    url: str | None = None


class _License(Struct):
    name: str
    attribution: _Credit | None = None


class _Monitor(Struct, rename="camel"):
    sensors: list[_Sensor]
    coordinates: _Coordinates
    name: str | None = None
    is_monitor: bool = True
    is_mobile: bool = False
    provider: _Credit | None = None
    licenses: list[_License] | None = None
    datetime_last: _Instant | None = None


class _Period(Struct, rename="camel"):
    datetime_from: _Instant


class _FlagInfo(Struct, rename="camel"):
    has_flags: bool | None = None


class _Hour(Struct, rename="camel"):
    period: _Period
    value: Any = None
    flag_info: _FlagInfo | None = None


class _Page(Struct):
    results: list[Any]


class MonitorTask(FeedTask):
    INTERVAL_SECONDS = HOUR / 2
    SPACING_SECONDS = 1.9  # The limits are 60 requests a minute and 2,000 an hour.
    API_PATH = "/v3"

    @cached_property
    def _backfilled_sensors(self) -> set[str]:
        return set()

    def poll_service(self, now: float) -> None:
        state, sensors = self.read_state(), {}
        for monitor in self._fetch_monitors(now):
            position, label = monitor.coordinates, _clean_text(monitor.name)
            for sensor in monitor.sensors:
                name = build_sensor_name(self.feed.kind, sensor.id)
                if sensor.parameter.id == _PM25_PARAMETER and name not in self.feed.exclude:
                    sensors[sensor.id] = Location(
                        name, position.latitude, position.longitude, role="reference", name=label
                    )
            credits = [*state.attributions, *_list_credits(monitor)]
            state.attributions = list(dict.fromkeys(credits))
        if not sensors:
            raise FeedError("it has no active PM2.5 reference monitor near the site")
        errors = []
        for sensor_id, location in sensors.items():
            try:
                # A station also lists its retired sensors, which must stay off the map.
                if series := self._fetch_missing_hours(sensor_id, location.sensor, now):
                    self.register_sensors([location], state, now)
                    self.write_readings({location.sensor: series})
                self._backfilled_sensors.add(location.sensor)
            except FeedError as error:
                if error.retry_after:
                    raise
                errors.append(error)  # One sensor's error must not block the others.
        if errors:
            raise errors[0]

    def _fetch_monitors(self, now: float) -> list[_Monitor]:
        """Fetch the nearest active monitors that the analysis counts as belonging to the site."""
        area = self.site.area
        radius_meters = math.ceil((area.size_km + 5) * math.sqrt(2) * 1000)
        params = {
            "coordinates": "{:.4f},{:.4f}".format(*area.centre),
            "radius": min(radius_meters, _MAX_RADIUS_METERS),
            "parameters_id": _PM25_PARAMETER,
            "monitor": "true",
        }
        ranked = []
        for monitor in convert_records(list(self._fetch_pages("locations", params)), _Monitor):
            position, last = monitor.coordinates, monitor.datetime_last
            offsets_km = area.compute_offsets_km([position.latitude], [position.longitude])
            is_active = last is not None and now - last.utc.timestamp() < _MAX_IDLE_SECONDS
            is_reference = monitor.is_monitor and not monitor.is_mobile
            if is_active and is_reference and not area.find_outside(offsets_km)[0]:
                ranked.append((math.hypot(*offsets_km[0]), monitor))
        ranked.sort(key=lambda item: item[0])
        return [monitor for _, monitor in ranked[:_MAX_MONITORS]]

    def _fetch_missing_hours(self, sensor_id: int, name: str, now: float) -> Series:
        """Fetch from before the last stored hour; in the first poll, all of `history_days`."""
        end = truncate_to_hour(now)
        last_time = self.store.get_last_time(READING, self.site.name, tags={"node": name})
        start = int(min(last_time or end, end)) - _OVERLAP_SECONDS
        if name not in self._backfilled_sensors:
            history_start = end - self.history_days * DAY
            first_time = self.store.get_first_time(READING, self.site.name, tags={"node": name})
            if first_time is None:
                start = min(history_start, end - 3 * HOUR)
            elif first_time > history_start + DAY:
                start = min(start, history_start)
        series = {}
        for period_start in range(start, end, _MAX_PERIOD_SECONDS):
            params = {
                "datetime_from": format_iso(period_start),
                "datetime_to": format_iso(min(period_start + _MAX_PERIOD_SECONDS, end)),
            }
            items = list(self._fetch_pages(f"sensors/{sensor_id}/hours", params))
            for hour in convert_records(items, _Hour):
                values = parse_values({"pm25": hour.value})
                is_flagged = hour.flag_info is not None and hour.flag_info.has_flags
                if values and values["pm25"] < _MIN_ERROR_MARKER and not is_flagged:
                    series[int(hour.period.datetime_from.utc.timestamp())] = values
        return series

    def _fetch_pages(self, path: str, params: dict[str, Any]) -> Iterator[Any]:
        """Yield results until a page is short, since `meta.found` is unreliable."""
        api_key = self.read_api_key()
        if not api_key and self.url == FEED_SERVICES[self.feed.kind].url:
            raise FeedError("it needs your key from explore.openaq.org: set the feed's api_key")
        url, headers = f"{self.url}/v3/{path}", {"X-API-Key": api_key} if api_key else {}
        for page in range(1, _MAX_PAGES + 1):
            page_params = params | {"limit": _PAGE_SIZE, "page": page}
            results = self.client.fetch_json(self.feed, url, _Page, page_params, headers).results
            yield from results
            if len(results) < _PAGE_SIZE:
                return
        raise FeedError(f"a reply has over {_MAX_PAGES} pages")


def _list_credits(monitor: _Monitor) -> Iterator[Attribution]:
    provider = monitor.provider or _Credit()
    for terms in monitor.licenses or [_License("licence not stated")]:
        credit = terms.attribution or provider
        if name := _clean_text(credit.name or provider.name):
            url = credit.url if credit.url and is_http_url(credit.url) else ""
            yield Attribution(f"{name} ({_clean_text(terms.name)})", url)


def _clean_text(text: str | None) -> str:
    """Make `text` one printable line that a spreadsheet does not read as a formula."""
    words = "".join(char if char.isprintable() else " " for char in (text or "")[:100]).split()
    return " ".join(words).lstrip("=+-@' ")
