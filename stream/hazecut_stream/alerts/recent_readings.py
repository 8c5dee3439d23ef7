"""A site's recent readings, and the current conditions that follow from them."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from statistics import median
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.air_quality.conditions import compute_current_conditions
from hazecut_core.analysis.air_quality.flags import LastHour, get_fault_flag, index_last_hours
from hazecut_core.analysis.air_quality.records import CurrentConditions, SensorConditions
from hazecut_core.analysis.air_quality.samples import Sample, SampleBuffer
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.quality.flags import FAULT_LABELS
from hazecut_core.config.settings import Site
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.selection import SensorSelection

_RETAINED_HOUR_COUNT = 6
_HISTORY_SECONDS = 3 * HOUR  # Of raw readings, for the direction of arrival.
_MAX_HISTORY_BATCHES = 16


@dataclass
class _SharedState:
    """What all views of a site's readings have in common. None marks a value not yet computed."""

    buffer: SampleBuffer
    locations: Sequence[Location] = ()
    fits: Sequence[Fit] = ()
    history: list[pl.DataFrame] = field(default_factory=list)
    closed_hours: deque[pl.DataFrame] = field(
        default_factory=lambda: deque(maxlen=_RETAINED_HOUR_COUNT)
    )
    last_hours: dict[str, LastHour] | None = None
    last_values: dict[str, float] | None = None
    conditions: CurrentConditions | None = None


class RecentReadings:
    """In memory only. The conditions are computed on demand, as most batches need none."""

    def __init__(self, site: Site) -> None:
        self._site, self._unhealthy = site, site.alerts.unhealthy
        self._shared = _SharedState(SampleBuffer(site.analysis))
        self._selection: SensorSelection | None = None

    def create_view(self, site: Site, selection: SensorSelection | None) -> Self:
        """Return a view of the same readings for the threshold of `site`, and for `selection`."""
        view = copy(self)
        view._unhealthy, view._selection = site.alerts.unhealthy, selection
        return view

    @property
    def locations(self) -> Sequence[Location]:
        return self._shared.locations

    @property
    def samples(self) -> dict[str, list[Sample]]:
        """Each sensor's corrected readings, oldest first."""
        return self._shared.buffer.samples

    def set_locations(self, locations: Sequence[Location]) -> None:
        self._shared.locations, self._shared.conditions = locations, None

    def set_fits(self, fits: Sequence[Fit]) -> None:
        self._shared.fits = fits

    def add_readings(self, rows: pl.DataFrame, now: int) -> None:
        shared = self._shared
        shared.buffer.set_calibration(shared.locations, shared.fits)
        shared.buffer.add_readings(rows)
        shared.conditions = None
        shared.history.append(rows)
        if len(shared.history) > _MAX_HISTORY_BATCHES:
            self._compact_history(now)

    def add_closed_hour(self, sensor_hours: pl.DataFrame) -> None:
        shared = self._shared
        shared.closed_hours.append(sensor_hours)
        shared.last_hours = shared.last_values = shared.conditions = None

    def discard_future(self, max_time: int) -> None:
        self._shared.conditions = None
        for sensor, samples in list(self.samples.items()):
            samples[:] = [sample for sample in samples if sample.time <= max_time]
            if not samples:
                del self.samples[sensor]

    def is_followed(self, sensor: str) -> bool:
        return self._selection is None or sensor in self._selection.sensors

    def get_credible_sensors(self, now: int) -> dict[str, SensorConditions]:
        """Return the current conditions of the fresh sensors that show no evidence of a fault."""
        sensors = self._get_conditions(now).sensors if self.samples else ()
        return {sensor.sensor: sensor for sensor in sensors if not sensor.is_faulty}

    def get_level_sensors(self, now: int) -> list[SensorConditions]:
        """Return the sensors from which this view's level is computed."""
        sensors = self.get_credible_sensors(now)
        if self._selection is None:
            return [sensor for sensor in sensors.values() if sensor.flag is None]
        flags = {name: sensor.flag for name, sensor in sensors.items()}
        return [sensors[name] for name in self._selection.select_level_sensors(flags)]

    def compute_level(self, now: int) -> float:
        """Return the current level of the site or the selection; 0 without a fresh reading."""
        if self._selection is None:
            return self._get_conditions(now).level_pm25 or 0.0
        return max((sensor.pm25 for sensor in self.get_level_sensors(now)), default=0.0)

    def has_known_fault(self, sensor: str) -> bool:
        """The part of the current conditions' checks that needs no other sensor."""
        last_hour = self._get_last_hours().get(sensor)
        return get_fault_flag(self.samples[sensor][-1], last_hour) is not None

    def has_unhealthy_sensor(self, now: int) -> bool:
        threshold = self._unhealthy
        if not any(samples[-1].pm25 >= threshold for samples in self.samples.values()):
            return False
        sensors = self.get_credible_sensors(now).values()
        return any(each.pm25 >= threshold and self.is_followed(each.sensor) for each in sensors)

    def get_last_hour_value(self, sensor: str) -> float | None:
        """Return the sensor's corrected mean in the last closed hour."""
        shared = self._shared
        if shared.last_values is None:
            hours = shared.closed_hours
            shared.last_values = dict(hours[-1]["sensor", "value"].iter_rows()) if hours else {}
        value = shared.last_values.get(sensor)
        return value if value is not None and value >= 0 else None  # NaN fails the comparison.

    def get_history(self, now: int) -> pl.DataFrame:
        """Return `time`, `sensor` and raw `pm25` of the last hours, without faulty sensors: the
        readings if they reach back an hour, or else the closed hours. Rows are in any order."""
        self._compact_history(now)
        history, closed_hours = self._shared.history, self._shared.closed_hours
        has_readings = bool(history) and not history[0].is_empty()
        if closed_hours and not (
            has_readings and _get_milliseconds(history[0]).min() // 1000 <= now - HOUR
        ):
            tables = [_select_history(table, "sensor") for table in closed_hours]
        elif has_readings:
            tables = [_select_history(history[0], "node")]
        else:
            return pl.DataFrame()
        faulty = [
            name for name, hour in self._get_last_hours().items() if hour.flag in FAULT_LABELS
        ]
        rows = pl.concat(tables, how="vertical_relaxed").drop_nulls()
        if faulty:
            rows = rows.filter(~pl.col("sensor").is_in(faulty))
        # This delays a boundary. Repeats are rare, and detecting is far cheaper than removing them.
        keys = rows.get_column("sensor").hash().to_numpy().view(np.int64) ^ _get_milliseconds(rows)
        keys.sort()
        has_repeats = (keys[1:] == keys[:-1]).any()
        return rows.unique(["time", "sensor"], keep="last") if has_repeats else rows

    def get_uncalibrated_humidity(self, sensors: Sequence[str] | None, now: int) -> float | None:
        """Return the median own or site humidity (%) of the uncalibrated ones of `sensors`, from
        their readings. If `sensors` is None, it is that of the last closed hour's sensors."""
        buffer = self._shared.buffer
        if sensors is None and self._shared.closed_hours:
            rows = self._shared.closed_hours[-1].to_dicts()
            measured = [row["humidity"] for row in rows if row.get("humidity") is not None]
            site_humidity = median(measured) if measured else buffer.get_site_humidity(now)
            values = [
                row.get("humidity") or site_humidity
                for row in rows
                if not row.get("calibration") and self.is_followed(row["sensor"])
            ]
        else:
            values = [
                buffer.get_humidity(sensor, now) or buffer.get_site_humidity(now)
                for sensor in sensors or ()
                if sensor in self.samples and not self.samples[sensor][-1].is_calibrated
            ]
        known = [value for value in values if value is not None]
        return median(known) if known else None

    def _compact_history(self, now: int) -> None:
        if history := self._shared.history:
            rows = pl.concat(history, how="diagonal_relaxed")["time", "node", "pm25"].rechunk()
            seconds = _get_milliseconds(rows) // 1000
            is_recent = (seconds >= now - _HISTORY_SECONDS) & (seconds <= now + 60)
            history[:] = [rows if is_recent.all() else rows.filter(is_recent)]

    def _get_conditions(self, now: int) -> CurrentConditions:
        shared = self._shared
        if shared.conditions is None or shared.conditions.time != now:
            shared.conditions = compute_current_conditions(
                self._site, self.locations, self.samples, now, last_hours=self._get_last_hours()
            )
        return shared.conditions

    def _get_last_hours(self) -> dict[str, LastHour]:
        shared = self._shared
        if shared.last_hours is None:
            shared.last_hours = {}
            for sensor_hours in shared.closed_hours:
                shared.last_hours |= index_last_hours(sensor_hours)
        return shared.last_hours


def _get_milliseconds(rows: pl.DataFrame) -> NDArray[np.int64]:
    return rows.get_column("time").to_numpy().view(np.int64)


def _select_history(rows: pl.DataFrame, sensor_column: str) -> pl.DataFrame:
    """Series operations: on small tables they cost a tenth of a query."""
    sensors = rows.get_column(sensor_column).cast(pl.String).alias("sensor")
    return pl.DataFrame([rows.get_column("time"), sensors, rows.get_column("pm25")])
