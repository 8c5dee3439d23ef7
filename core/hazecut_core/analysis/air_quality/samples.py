"""Each sensor's recent readings, corrected, and how long the newest one stays fresh."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from statistics import median
from typing import NamedTuple

import polars as pl

from hazecut_core.analysis.calibration.calibrator import Calibrator
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR
from hazecut_core.model.wire import MAX_INTERVAL_SECONDS

WINDOW_SECONDS = 30 * 60
MIN_SAMPLE_COUNT = 6  # Kept even if older than the window, to estimate a long interval.
MIN_FRESH_SECONDS = 15 * 60
_MAX_UNREPEATED_INTERVAL_SECONDS = 1.1 * MAX_INTERVAL_SECONDS
_DEFAULT_INTERVAL_SECONDS = 60
_SITE_HUMIDITY_SECONDS = 3 * HOUR  # A weather station may report hourly, and late.

get_sample_time = itemgetter(0)


class Sample(NamedTuple):
    time: int
    pm25: float  # NaN if the reading lacks an input of its correction.
    raw_pm25: float
    comparable_pm25: float  # Before any automatic fit, for comparison with neighbors.
    is_calibrated: bool


class SampleBuffer:
    """`samples` maps each sensor to its recent samples, oldest first."""

    def __init__(self, settings: AnalysisSettings) -> None:
        self.samples: dict[str, list[Sample]] = {}
        self._settings = settings
        self._last_humidity: dict[str, tuple[int, float]] = {}
        self._locations: Sequence[Location] = ()
        self._fits: Sequence[Fit] = ()
        self._calibrator = Calibrator(settings, ())
        self._weather_stations: set[str] = set()
        self._site_humidity: tuple[float, float | None] = -math.inf, None  # With its minute.

    def set_calibration(self, locations: Sequence[Location], fits: Sequence[Fit]) -> None:
        """Set the roles and fits for later readings. Repeating the same objects costs nothing."""
        if locations is not self._locations or fits is not self._fits:
            self._locations, self._fits = locations, fits
            self._calibrator = Calibrator(self._settings, locations, fits)
            self._weather_stations = {p.sensor for p in locations if p.role == "weather"}

    def get_humidity(self, sensor: str, time: float) -> float | None:
        """Humidity may arrive in readings of its own, so the last value applies for an hour."""
        last_time, humidity = self._last_humidity.get(sensor, (-math.inf, None))
        return humidity if abs(time - last_time) <= HOUR else None

    def get_site_humidity(self, time: float) -> float | None:
        """Return the median humidity of the site's nodes. It is cached for the minute of `time`."""
        if self._site_humidity[0] != time // 60 or self._site_humidity[1] is None:
            values = [
                humidity
                for last_time, humidity in self._last_humidity.values()
                if abs(time - last_time) <= _SITE_HUMIDITY_SECONDS
            ]
            self._site_humidity = time // 60, median(values) if values else None
        return self._site_humidity[1]

    def add_readings(self, rows: pl.DataFrame) -> None:
        """Add rows of the `reading` table. A repeated node and time replaces the earlier sample."""
        if rows.is_empty():
            return
        times = (rows.get_column("time").to_numpy().view("int64") // 1000).tolist()
        sensors, raw_values = rows.get_column("node").to_list(), _get_values(rows, "pm25")
        humidities = self._fill_humidity(times, sensors, _get_values(rows, "humidity"))
        calibrated = self._calibrate_rows(rows, times, sensors, raw_values, humidities)
        for time, sensor, raw_value, value, comparable, kind in zip(
            times, sensors, raw_values, *calibrated, strict=True
        ):
            if raw_value is None or sensor in self._weather_stations:
                continue
            samples = self.samples.setdefault(sensor, [])
            sample = Sample(time, value, raw_value, comparable, kind != 0)
            if not samples or time > samples[-1].time:
                samples.append(sample)
            else:
                index = bisect_left(samples, time, key=get_sample_time)
                samples[index : index + (samples[index].time == time)] = [sample]
        for sensor, time in dict(zip(sensors, times, strict=True)).items():
            _evict_old_samples(self.samples.get(sensor, []), time)

    def _calibrate_rows(
        self,
        rows: pl.DataFrame,
        times: list[int],
        sensors: list[str],
        raw_values: list[float | None],
        humidities: list[float | None],
    ) -> tuple[list[float], list[float], list[int]]:
        """Return the `value`, `comparable` and `kind` of `Calibrated`."""
        if self._calibrator.is_identity:
            values = [value or 0.0 for value in raw_values]
            return values, values, [0] * len(values)
        columns = {
            "sensor": sensors,
            "pm25": raw_values,
            "pm25_cf1": _get_values(rows, "pm25_cf1"),
            "humidity": humidities,
        }
        schema = dict.fromkeys(columns, float) | {"sensor": str}
        table = pl.DataFrame(columns, schema).with_columns(rows.get_column("time"))
        result = self._calibrator.apply(table, self.get_site_humidity(max(times)))
        return result.value.tolist(), result.comparable.tolist(), result.kind.tolist()

    def _fill_humidity(
        self, times: list[int], sensors: list[str], humidities: list[float | None]
    ) -> list[float | None]:
        if not self._last_humidity and not any(humidities):
            return humidities
        filled = []
        for time, sensor, humidity in zip(times, sensors, humidities, strict=True):
            if humidity is not None:
                self._last_humidity[sensor] = time, humidity
            filled.append(self.get_humidity(sensor, time) if humidity is None else humidity)
        return filled


def estimate_interval(samples: Sequence[Sample], stated_interval: float | None = None) -> float:
    """Estimate the seconds between readings as the lower median of the last gaps, so that one
    outage is not mistaken for the interval. `stated_interval` applies until there are two gaps."""
    times = [sample.time for sample in samples[-MIN_SAMPLE_COUNT:]]
    gaps = sorted([later - earlier for earlier, later in pairwise(times)])
    if len(gaps) >= 2:
        return min(gaps[(len(gaps) - 1) // 2], MAX_INTERVAL_SECONDS)
    if stated_interval:
        return min(stated_interval, MAX_INTERVAL_SECONDS)
    if gaps and gaps[0] <= _MAX_UNREPEATED_INTERVAL_SECONDS:
        return gaps[0]
    return _DEFAULT_INTERVAL_SECONDS


def is_fresh(age_seconds: float, interval: float) -> bool:
    return age_seconds <= max(MIN_FRESH_SECONDS, 2 * interval)


def _get_values(rows: pl.DataFrame, column: str) -> list[float | None]:
    return rows.get_column(column).to_list() if column in rows.columns else [None] * len(rows)


def _evict_old_samples(samples: list[Sample], last_added_time: int) -> None:
    """Age is measured from `last_added_time` and not from the newest sample, or samples from a
    clock that once ran ahead would evict every later arrival."""
    expired_count = bisect_left(samples, last_added_time - WINDOW_SECONDS, key=get_sample_time)
    if expired_count:
        past_count = bisect_right(samples, last_added_time, key=get_sample_time)
        del samples[: max(0, min(expired_count, past_count - MIN_SAMPLE_COUNT))]
