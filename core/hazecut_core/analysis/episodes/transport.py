"""Estimate the direction and speed at which a change crossed the network.

A sensor's arrival time is the area under its normalized change, which resolves delays shorter
than the reading interval. A plane fitted to those times gives the velocity. Wind is no input.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.levels import to_log
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.explanation import Transport
from hazecut_core.model.locations import Area, Location, locate_sensors
from hazecut_core.model.time import HOUR

Floats = NDArray[np.float64]

WINDOW_SECONDS = 6 * HOUR  # Readings are used this long before and after a boundary.

_MIN_SENSORS = 5
_MIN_STEP_SECONDS = 10
_MAX_GAP_INTERVALS = 2.5  # One missing reading is interpolated.
_MAX_GAP_SECONDS = 900  # So is any gap up to this length.
_MIN_CHANGE = math.log(1.4)  # Of the network's mean; half of it for a sensor.
_MAX_OFFSET_HOURS = 2  # From the boundary to the middle of its change.
_MAX_CHANGE_HOURS = 6  # From 10% to 90% of the change in the network's mean.
_MIN_R_SQUARED = 0.6
_MAX_P_VALUE = 0.02
_MIN_SIGNAL_TO_DRIFT = 2.0
_MIN_ASPECT_RATIO = 0.1  # Sensors along a line cannot resolve a direction.
_OUTLIER_DEVIATIONS = 5  # In median absolute residuals.
_MAX_SPEED_KMH = 120  # No air mass is faster, so such a change is simultaneous.


@dataclass(frozen=True)
class _Transition:
    """Row ranges of a window: the steady part before a change, the change, and the part after."""

    before: slice
    during: slice
    after: slice


class TransportEstimator:
    """Holds `readings` (`time`, `sensor`, `pm25`) of the sensors at `locations`, sorted by time."""

    def __init__(self, readings: pl.DataFrame, locations: Sequence[Location]) -> None:
        names = sorted({location.sensor for location in locations})
        sensor_index = pl.col("sensor").cast(pl.String).cast(pl.Enum(names), strict=False)
        rows = readings.select(to_epoch_seconds(), sensor_index.to_physical(), "pm25").drop_nulls()
        rows = rows if rows["time"].is_sorted() else rows.sort("time")
        self._time, self._sensors, self._values = (column.to_numpy() for column in rows)
        self._names, self._locations = names, locations
        self._move_times = np.unique([location.since or 0 for location in locations])
        self._offsets: dict[int, Floats] = {}

    def estimate_boundary(self, boundary_time: int, is_rise: bool) -> Transport | None:
        """Estimate the rise or fall at `boundary_time` (Unix seconds), if it traveled."""
        start, end = boundary_time - WINDOW_SECONDS, boundary_time + WINDOW_SECONDS
        return self.estimate_window(start, end, is_rise, boundary_time)

    def estimate_window(
        self, start: int, end: int, is_rise: bool, boundary_time: int | None = None
    ) -> Transport | None:
        """Estimate the largest rise or fall in [`start`, `end`), in Unix seconds.

        With `boundary_time`, the change must be the one at that time.
        """
        resampled = self._resample_window(start, end)
        if resampled is None:
            return None
        time, values, sensors = resampled
        anchor = None if boundary_time is None else (time - boundary_time) / HOUR
        transition = _find_transition(values.mean(axis=1), is_rise, anchor)
        if transition is None:
            return None
        offsets = self._get_offsets(boundary_time or end)[sensors]
        return _fit_front(values, offsets, transition, is_rise, (time[1] - time[0]) / HOUR)

    def _get_offsets(self, time: int) -> Floats:
        """Return km east and north for each sensor at `time`, NaN without a location."""
        key = int(self._move_times.searchsorted(time, "right"))
        if key not in self._offsets:
            located = locate_sensors(self._locations, time)
            lat, lon = np.array(
                [
                    (located[name].lat, located[name].lon) if name in located else (np.nan, np.nan)
                    for name in self._names
                ]
            ).T
            origin = Area((self._locations[0].lat, self._locations[0].lon), 1.0)
            self._offsets[key] = origin.compute_offsets_km(lat, lon)
        return self._offsets[key]

    def _resample_window(
        self, start: int, end: int
    ) -> tuple[NDArray[np.int64], Floats, NDArray[np.intp]] | None:
        """Return regular times, values as times × sensors, and those sensors' indices."""
        rows = slice(*self._time.searchsorted((start, end)))
        order = self._sensors[rows].argsort(kind="stable")
        time, sensors = self._time[rows][order], self._sensors[rows][order].astype(np.intp)
        is_same_sensor = sensors[1:] == sensors[:-1]
        intervals = time[1:] - time[:-1]
        if is_same_sensor.sum() < 2 * _MIN_SENSORS:
            return None
        firsts = np.flatnonzero(np.append(True, ~is_same_sensor))
        lasts = np.append(firsts[1:], len(time)) - 1
        step = max(_MIN_STEP_SECONDS, int(_get_median(intervals[is_same_sensor])))
        first_time, last_time = int(_get_median(time[firsts])), int(_get_median(time[lasts]))
        max_gap = max(_MAX_GAP_INTERVALS * step, _MAX_GAP_SECONDS)
        longest_gaps = np.maximum.reduceat(np.append(intervals * is_same_sensor, 0), firsts)
        edge_gaps = np.maximum(time[firsts] - first_time, last_time - time[lasts]) + step
        complete = sensors[firsts[np.maximum(longest_gaps, edge_gaps) <= max_gap]]
        grid = np.arange(first_time, last_time + 1, step)
        if len(complete) < _MIN_SENSORS or len(grid) < 3:
            return None
        # One interpolation serves all sensors: each occupies its own range of the time axis.
        stride = 1e6 * (end - start)
        queries = complete[:, None] * stride + (grid - start)
        values = np.interp(queries, sensors * stride + (time - start), self._values[rows][order])
        return grid, values.T.clip(0), complete


def estimate_recent_transport(
    readings: pl.DataFrame, locations: Sequence[Location], *, is_rise: bool = True
) -> Transport | None:
    """Estimate the largest rise, or fall, in a few hours of `readings` (`time`, `sensor`, `pm25`).

    Return None if it did not travel, or has not yet passed enough of the sensors at `locations`.
    """
    if readings.is_empty() or not locations:
        return None
    end = readings.select(to_epoch_seconds().max()).item() + 1
    estimator = TransportEstimator(readings, locations)
    return estimator.estimate_window(end - 2 * WINDOW_SECONDS, end, is_rise)


def _get_median(values: NDArray[np.int64] | Floats) -> float:
    """Return the upper median. `np.median` costs ten times as much on a short array."""
    return float(np.sort(values)[len(values) // 2])


def _find_transition(mean: Floats, is_rise: bool, anchor: Floats | None) -> _Transition | None:
    """Locate the change in the network's `mean`. `anchor` is each row's hours from the boundary."""
    curve = mean if is_rise else -mean
    if anchor is None:
        high = int((curve - np.minimum.accumulate(curve)).argmax())
        low = int(curve[: high + 1].argmin())
    else:
        split = int(anchor.searchsorted(0).clip(1, len(curve) - 1))
        low = int(curve[: split + 1].argmin())
        high = split + int(curve[split:].argmax())
    if abs(to_log(mean[high]) - to_log(mean[low])) < _MIN_CHANGE:
        return None
    progress = (curve[low : high + 1] - curve[low]) / (curve[high] - curve[low])
    last = low + int((progress >= 0.9).argmax())
    first = low + int(np.flatnonzero(progress[: last - low] <= 0.1)[-1])
    # A change without a steady part on each side is a trend, not a front.
    middle = low + int((progress >= 0.5).argmax())
    if anchor is not None and (
        abs(anchor[middle]) > _MAX_OFFSET_HOURS or anchor[last] - anchor[first] > _MAX_CHANGE_HOURS
    ):
        return None
    # The first and last sensors change outside the mean's 10% to 90% range.
    margin = (last - first + 2) // 4
    steady_count = max(2, (last - first) // 2)
    first, last = max(0, first - margin), min(len(curve) - 1, last + margin)
    return _Transition(
        slice(max(0, first + 1 - steady_count), first + 1),
        slice(first, last + 1),
        slice(last, last + steady_count),
    )


def _fit_front(
    values: Floats, offsets: Floats, transition: _Transition, is_rise: bool, step_hours: float
) -> Transport | None:
    """Fit a plane to the arrival times in `values` (times × sensors) at `offsets` in km."""
    before, after = values[transition.before].mean(axis=0), values[transition.after].mean(axis=0)
    change = (to_log(after) - to_log(before)) * (1 if is_rise else -1)
    is_used = (change >= _MIN_CHANGE / 2) & ~np.isnan(offsets[:, 0])
    if is_used.sum() < _MIN_SENSORS:
        return None
    progress = (values[:, is_used] - before[is_used]) / (after - before)[is_used]
    arrival = -progress[transition.during].clip(0, 1).sum(axis=0) * step_hours
    offsets = offsets[is_used]
    if (plane := _fit_plane(offsets, arrival)) is None:
        return None
    is_inlier = np.abs(plane.residuals) <= _OUTLIER_DEVIATIONS * _get_median(
        np.abs(plane.residuals)
    )
    # Trimming a small sample would manufacture a good fit.
    if 2 * _MIN_SENSORS <= is_inlier.sum() < len(arrival):
        arrival, progress = arrival[is_inlier], progress[:, is_inlier]
        if (plane := _fit_plane(offsets[is_inlier], arrival)) is None:
            return None
    slowness = math.hypot(*plane.gradient)  # Hours per km.
    if slowness < 1 / _MAX_SPEED_KMH:
        return None
    unexplained = float(plane.residuals @ plane.residuals) / (len(arrival) * arrival.var())
    p_value = unexplained ** ((len(arrival) - 3) / 2)  # The F-test of a fit with two slopes.
    if unexplained > 1 - _MIN_R_SQUARED or p_value > _MAX_P_VALUE:
        return None
    # A spatial pattern that drifts also tilts the plane, but does so outside the change too.
    tilt = progress @ (plane.gradient / slowness @ plane.solver)
    drift = math.hypot(
        *(_compute_drift(tilt[rows]) for rows in (transition.before, transition.after))
    )
    duration = (transition.during.stop - transition.during.start - 1) * step_hours
    if slowness < _MIN_SIGNAL_TO_DRIFT * drift * duration:
        return None
    east, north = plane.gradient
    direction = round(math.degrees(math.atan2(-east, -north))) % 360
    return Transport(float(direction), round(1 / slowness, 1))


def _compute_drift(tilt: Floats) -> float:
    """Return one steady part's share of the RMS of `tilt`. Means of halves cancel white noise."""
    half = len(tilt) // 2
    return float(tilt[-half:].mean() - tilt[:half].mean()) / math.sqrt(8) if half else 0.0


@dataclass(frozen=True)
class _Plane:
    gradient: Floats  # East and north.
    residuals: Floats
    solver: Floats  # Maps one value per sensor to its least-squares gradient.


def _fit_plane(offsets: Floats, values: Floats) -> _Plane | None:
    """Fit `values` at `offsets` by least squares; None if the offsets are nearly collinear."""
    centered = offsets - offsets.mean(axis=0)
    (east, cross), (_, north) = (centered.T @ centered).tolist()
    determinant = east * north - cross**2
    if determinant <= (_MIN_ASPECT_RATIO * (east + north)) ** 2:
        return None
    solver = np.array([[north, -cross], [-cross, east]]) / determinant @ centered.T
    gradient = solver @ values
    return _Plane(gradient, values - values.mean() - centered @ gradient, solver)
