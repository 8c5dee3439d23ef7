"""Open-Meteo: the modelled weather at the site's center, its history, and its forecast."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any

import polars as pl
from msgspec import Meta, Struct, convert

from hazecut_core.config.feeds import build_sensor_name
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.queries.weather_forecasts import write_weather_forecast
from hazecut_core.storage.tables import READING
from hazecut_stream.sources.feeds.client import FeedError
from hazecut_stream.sources.feeds.task import FeedTask, Series, parse_values

SENSOR = build_sensor_name("open-meteo", "weather")

_QUANTITIES_BY_VARIABLE = {
    "wind_speed_10m": "wind_speed",
    "wind_direction_10m": "wind_direction",
    "boundary_layer_height": "boundary_layer_height",
    "precipitation": "precipitation",
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "surface_pressure": "pressure",
}
_RECENT_DAYS = 7  # The archive's reanalysis is 5 days behind.
_FORECAST_DAYS = 3  # Including today, so at least 48 hours.
_MAX_PERIOD_SECONDS = 365 * DAY
_HISTORY_RETRY_SECONDS = DAY


class _Reply(Struct):
    hourly: dict[str, list[Any] | None]


class _OpenMeteoTask(FeedTask):
    # A year counts as 18 calls, and the limit is 600 a minute.
    SPACING_SECONDS = 2
    API_PATH = "/v1"

    def fetch_series(self, url: str, period: dict[str, Any]) -> Series:
        """Fetch `period`, with each value at the start of the hour that it describes."""
        lat, lon = self.site.centre
        params = period | {
            "latitude": lat,
            "longitude": lon,
            "hourly": ",".join(_QUANTITIES_BY_VARIABLE),
            "wind_speed_unit": "ms",
            "timeformat": "unixtime",
            "apikey": self.read_api_key(),
        }
        hourly = self.client.fetch_json(self.feed, url, _Reply, params).hourly
        try:
            times = convert(hourly.get("time"), list[Annotated[int, Meta(ge=0, lt=2**32)]])
        except ValueError:
            raise FeedError("unexpected reply: `hourly.time` is not Unix seconds") from None
        series: Series = defaultdict(dict)
        for variable, name in _QUANTITIES_BY_VARIABLE.items():
            # The service gives the precipitation of the hour before its time.
            offset = -HOUR if name == "precipitation" else 0
            for time, value in zip(times, hourly.get(variable) or (), strict=False):
                if values := parse_values({name: value}):
                    series[time + offset] |= values
        return series


class WeatherTask(_OpenMeteoTask):
    INTERVAL_SECONDS = HOUR

    def poll_service(self, now: float) -> None:
        period = {"past_days": _RECENT_DAYS, "forecast_days": _FORECAST_DAYS}
        series = self.fetch_series(f"{self.url}/v1/forecast", period)
        if not series:
            raise FeedError("every value in the reply is null")
        fetched_at = self.context.clock()
        if future := [{"time": time, **item} for time, item in series.items() if time > fetched_at]:
            schema = {"time": int} | dict.fromkeys(_QUANTITIES_BY_VARIABLE.values(), float)
            rows = pl.DataFrame(future, schema).sort("time").with_columns(to_datetime())
            write_weather_forecast(self.store, self.site.name, fetched_at, rows)
        # This hour's precipitation is still a forecast; the next poll adds it.
        series.get(truncate_to_hour(fetched_at), {}).pop("precipitation", None)
        location = Location(SENSOR, *self.site.centre, role="weather", name="Open-Meteo")
        self.register_sensors([location], self.read_state(), now)
        self.write_readings({SENSOR: {time: series[time] for time in series if time <= fetched_at}})


class WeatherHistoryTask(_OpenMeteoTask):
    """Fills missing hours from the archive, back to the site's first reading or `history_days`."""

    INTERVAL_SECONDS = HOUR

    @cached_property
    def _retry_times(self) -> dict[int, float]:
        """By the first day that was asked for. The archive itself has had missing days."""
        return {}

    def poll_service(self, now: float) -> None:
        today = int(now // DAY) * DAY
        end = today - _RECENT_DAYS * DAY
        first_time = self.store.get_first_time(READING, self.site.name) or now
        start = today - self.history_days * DAY
        if self.site.retention.raw_days is None:
            start = min(start, int(first_time // DAY) * DAY)
        if now < self._retry_times.get(start, 0) or start >= end:
            return
        stored_hours = set(self.read_times(SENSOR, "temperature", start, end))
        missing_hours = [hour for hour in range(start, end, HOUR) if hour not in stored_hours]
        while missing_hours:
            last = missing_hours[-1]
            first = next(hour for hour in missing_hours if hour > last - _MAX_PERIOD_SECONDS + DAY)
            # The next hour holds the precipitation of `last`.
            period = {"start_date": _format_date(first), "end_date": _format_date(last + HOUR)}
            series = self.fetch_series(f"{self.archive_url}/v1/archive", period)
            self.write_readings(
                {SENSOR: {time: series[time] for time in series if first <= time <= last}}
            )
            missing_hours = [hour for hour in missing_hours if hour < first]
        self._retry_times[start] = now + _HISTORY_RETRY_SECONDS


def _format_date(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()
