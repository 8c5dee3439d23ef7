"""Read a site's current conditions from the store of a running or stopped hub."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from hazecut_core.analysis.air_quality.averaging import MAX_AVERAGING_HOURS
from hazecut_core.analysis.air_quality.conditions import (
    MAX_CLOCK_SKEW_SECONDS,
    compute_current_conditions,
)
from hazecut_core.analysis.air_quality.flags import (
    FLAG_LIFETIME_SECONDS,
    LastHour,
    index_last_hours,
)
from hazecut_core.analysis.air_quality.records import CurrentConditions
from hazecut_core.analysis.air_quality.samples import WINDOW_SECONDS, SampleBuffer
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR
from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.fits import read_current_fits
from hazecut_core.storage.queries.open_alerts import read_open_alerts
from hazecut_core.storage.tables import NODE_HEALTH, READING, SENSOR_HOUR, TOWN_HOUR

_READING_FIELDS = ("pm25", "pm25_cf1", "humidity")
_MIN_SAMPLES_FOR_INTERVAL = 3
# A reading two intervals old is fresh, and the two gaps before it establish the interval.
_LOOKBACK_SECONDS = 4.5 * MAX_INTERVAL_SECONDS
_MAX_SINGLE_SENSOR_QUERIES = 20
_RELOAD_SECONDS = 60
_RECENT_SECONDS = 75


def read_current_conditions(
    store: Store, site: Site, locations: Sequence[Location], now: float
) -> CurrentConditions:
    """Compute the conditions of the sensors at `locations` at `now` (Unix seconds), once."""
    return CurrentConditionsReader(store, site).read(locations, now)


class CurrentConditionsReader:
    """For polling, from one thread at a time. Each call sees every sensor's newest reading and the
    open alerts. Hourly flags, backfill and deletions are reloaded every `_RELOAD_SECONDS`."""

    def __init__(self, store: Store, site: Site) -> None:
        self._store, self._site = store, site
        self._read_readings = partial(store.read, READING, site.name, fields=_READING_FIELDS)
        self._reload_time = -math.inf
        self._buffer = SampleBuffer(site.analysis)
        self._last_hours: dict[str, LastHour] = {}
        self._intervals: dict[str, float] = {}

    def read(self, locations: Sequence[Location], now: float) -> CurrentConditions:
        if 0 <= now - self._reload_time < _RELOAD_SECONDS:
            self._load_new_readings(locations, now)
        else:
            self._reload_window(locations, now)
        return compute_current_conditions(
            self._site,
            locations,
            self._buffer.samples,
            now,
            last_hours=self._last_hours,
            open_alerts=read_open_alerts(self._store, self._site.name, now),
            intervals=self._intervals,
            hourly_means=self._read_hourly_means(now) if self._site.index else {},
        )

    def _read_hourly_means(self, now: float) -> dict[int, float]:
        start = now - (MAX_AVERAGING_HOURS + 2) * HOUR
        rows = self._store.read(TOWN_HOUR, self._site.name, start, now, fields=("mean_pm25",))
        return dict(rows.select(to_epoch_seconds(), "mean_pm25").iter_rows())

    def _reload_window(self, locations: Sequence[Location], now: float) -> None:
        """Read the window for all sensors, and further back only for slow or silent ones."""
        store, name, window_start = self._store, self._site.name, now - WINDOW_SECONDS
        window = self._read_readings(window_start, now + MAX_CLOCK_SKEW_SECONDS + 1)
        counts = dict(window.drop_nulls("pm25")["node"].value_counts().iter_rows())
        starts = {
            location.sensor: now - _LOOKBACK_SECONDS
            for location in locations
            if counts.get(location.sensor, 0) < _MIN_SAMPLES_FOR_INTERVAL
        }
        rows = pl.concat([*self._read_sensors(starts, window_start), window])
        flags = store.read(
            SENSOR_HOUR, name, now - FLAG_LIFETIME_SECONDS, now, fields=("pm25", "flag")
        )
        health = store.read(NODE_HEALTH, name, now - 2 * HOUR, now + 1, fields=("interval",))
        self._buffer = SampleBuffer(self._site.analysis)
        self._buffer.set_calibration(locations, read_current_fits(store, name, now))
        self._buffer.add_readings(rows)
        self._last_hours = index_last_hours(flags)
        self._intervals = dict(health["node", "interval"].iter_rows())
        self._reload_time = now

    def _load_new_readings(self, locations: Sequence[Location], now: float) -> None:
        """A new reading can be dated long ago, so each sensor is read from its newest sample."""
        recent_start, starts = now - _RECENT_SECONDS, {}
        for location in locations:
            samples = self._buffer.samples.get(location.sensor)
            start = samples[-1].time if samples else now - 2 * MAX_INTERVAL_SECONDS
            if start < recent_start:
                starts[location.sensor] = start
        recent = self._read_readings(recent_start, now + MAX_CLOCK_SKEW_SECONDS + 1)
        self._buffer.add_readings(pl.concat([*self._read_sensors(starts, recent_start), recent]))

    def _read_sensors(self, starts: Mapping[str, float], end: float) -> list[pl.DataFrame]:
        """Read each sensor in `starts` from at least its start time to `end`."""
        if len(starts) > _MAX_SINGLE_SENSOR_QUERIES:
            rows = self._read_readings(min(starts.values()), end)
            return [rows.filter(pl.col("node").is_in(list(starts)))]
        return [
            self._read_readings(start, end, tags={"node": sensor})
            for sensor, start in starts.items()
        ]
