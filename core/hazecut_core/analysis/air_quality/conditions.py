"""Compute current conditions from recent readings. The page, API, CLI and alerts call this.

Each fresh sensor contributes its newest reading. Those that pass the checks are gridded as an hour
is, so the mean and the level mean the same here as in a frame.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

import numpy as np

from hazecut_core.analysis.air_quality.aqi import compute_current_aqi
from hazecut_core.analysis.air_quality.categories import get_category
from hazecut_core.analysis.air_quality.flags import (
    LastHour,
    find_unsupported,
    get_fault_flag,
    get_sample_before_jump,
)
from hazecut_core.analysis.air_quality.headline import select_headline
from hazecut_core.analysis.air_quality.layout import (
    SensorLayout,
    get_layout_builder,
)
from hazecut_core.analysis.air_quality.level import MapLevel, compute_level
from hazecut_core.analysis.air_quality.records import (
    LOCAL_FLAG,
    UNCONFIRMED_FLAG,
    CurrentConditions,
    OpenAlert,
    SensorConditions,
)
from hazecut_core.analysis.air_quality.samples import (
    Sample,
    estimate_interval,
    get_sample_time,
    is_fresh,
)
from hazecut_core.analysis.air_quality.trend import compute_trend, get_baseline
from hazecut_core.analysis.quality.comparison import compare_with_neighbors
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.state import Floats
from hazecut_core.model.locations import Area, Location, locate_sensors

MAX_CLOCK_SKEW_SECONDS = 300  # A reading dated further ahead of `now` is not about now.


class AlertThresholds(Protocol):
    @property
    def unhealthy(self) -> float: ...
    @property
    def cell_sensors(self) -> int: ...


class SiteSettings(Protocol):
    """The part of the settings' `Site` that is used here. The settings import the analysis."""

    @property
    def name(self) -> str: ...
    @property
    def area(self) -> Area: ...
    @property
    def analysis(self) -> AnalysisSettings: ...
    @property
    def alerts(self) -> AlertThresholds: ...
    @property
    def index(self) -> str | None: ...


class _FreshSensor(NamedTuple):
    location: Location
    samples: Sequence[Sample]
    interval: float


def compute_current_conditions(
    site: SiteSettings,
    locations: Sequence[Location],
    samples: Mapping[str, Sequence[Sample]],
    now: float,
    *,
    last_hours: Mapping[str, LastHour] = MappingProxyType({}),
    open_alerts: Sequence[OpenAlert] = (),
    intervals: Mapping[str, float] = MappingProxyType({}),
    hourly_means: Mapping[int, float] = MappingProxyType({}),
) -> CurrentConditions:
    """`samples` comes from a `SampleBuffer` and `last_hours` from `index_last_hours`. `intervals`
    holds the seconds between readings that sensors have stated, if any have. `hourly_means` holds
    the means of the last day's frames by their start, for the official index."""
    fresh = list(_select_fresh_sensors(locations, samples, intervals, now))
    mean = level = level_location = trend = None
    sensors: tuple[SensorConditions, ...] = ()
    if fresh:
        area = site.area
        build_layout = get_layout_builder(site.name, area, site.analysis.gridding)
        layout = build_layout(tuple(sensor.location for sensor in fresh))
        flags, values = _check_sensors(fresh, layout, last_hours, site.analysis.checks)
        sensors = tuple(map(_describe_sensor, fresh, flags))
        if not np.isnan(values).all():
            map_level = _compute_map_level(layout, values, site.alerts.cell_sensors)
            mean, level = round(map_level.mean, 1), round(map_level.level, 1)
            if cell := map_level.cell:
                level_location = (
                    round(float(area.lat[cell[0]]), 5),
                    round(float(area.lon[cell[1]]), 5),
                )
            trend = compute_trend(
                (get_baseline(sensor.samples, sensor.interval), value)
                for sensor, value in zip(fresh, values.tolist(), strict=True)
                if not math.isnan(value)
            )
    category = get_category(level, site.alerts.unhealthy)
    if category == "low" and any(alert.kind == "unhealthy" for alert in open_alerts):
        category = "raised"
    aqi = None
    if site.index:
        aqi = compute_current_aqi({} if level is None else hourly_means, site.index, now)
    return CurrentConditions(
        site=site.name,
        time=int(now),
        mean_pm25=mean,
        max_pm25=max((sensor.pm25 for sensor in sensors if not sensor.is_faulty), default=None),
        level_pm25=level,
        level_location=level_location,
        category=category,
        trend=trend,
        calibrated=_is_calibrated(sensors),
        alerts=tuple(open_alerts),
        sensors=sensors,
        headline=select_headline(category, level, aqi),
        aqi=aqi,
    )


def _select_fresh_sensors(
    locations: Sequence[Location],
    samples: Mapping[str, Sequence[Sample]],
    intervals: Mapping[str, float],
    now: float,
) -> Iterator[_FreshSensor]:
    max_time = now + MAX_CLOCK_SKEW_SECONDS
    for name, location in sorted(locate_sensors(locations, now).items()):
        history = () if location.role == "weather" else samples.get(name, ())
        if history and history[-1].time > max_time:
            history = history[: bisect_right(history, max_time, key=get_sample_time)]
        if history:
            interval = estimate_interval(history, intervals.get(name))
            if is_fresh(now - history[-1].time, interval):
                yield _FreshSensor(location, history, interval)


def _check_sensors(
    fresh: Sequence[_FreshSensor],
    layout: SensorLayout,
    last_hours: Mapping[str, LastHour],
    checks_enabled: bool,
) -> tuple[list[str | None], Floats]:
    """Return each sensor's flag, and the value that it contributes to the map or else NaN."""
    flags = [
        Flag.OUTSIDE_AREA.label
        if is_outside
        else get_fault_flag(sensor.samples[-1], last_hours.get(sensor.location.sensor))
        for sensor, is_outside in zip(fresh, layout.is_outside.tolist(), strict=True)
    ]
    values = np.array(
        [np.nan if flag else s.samples[-1].pm25 for s, flag in zip(fresh, flags, strict=True)]
    )
    if not checks_enabled or np.isnan(values).all():
        return flags, values
    # A reference is neither checked nor used as a neighbor, and the others are compared before
    # their fits, so that a calibrated sensor is not flagged for differing from raw neighbors.
    inside = layout.inside_indices
    comparable = np.array(
        [
            np.nan if flag or s.location.role == "reference" else s.samples[-1].comparable_pm25
            for s, flag in zip(fresh, flags, strict=True)
        ]
    )
    for inside_index, neighbor_count in find_unsupported(layout.neighbors, comparable[inside]):
        index = inside[inside_index]
        if (before := get_sample_before_jump(fresh[index].samples, neighbor_count)) is not None:
            flags[index], values[index] = UNCONFIRMED_FLAG, before.pm25
            comparable[index] = before.comparable_pm25
    is_local = compare_with_neighbors(comparable[np.newaxis, inside], layout.neighbors).is_local[0]
    if (is_fitted := is_local & (values != comparable)[inside]).any():  # A fit may explain it.
        fitted = compare_with_neighbors(values[np.newaxis, inside], layout.neighbors)
        is_local &= ~is_fitted | fitted.is_local[0]
    for index in inside[is_local].tolist():
        flags[index], values[index] = flags[index] or LOCAL_FLAG, np.nan
    return flags, values


def _compute_map_level(layout: SensorLayout, values: Floats, cell_sensors: int) -> MapLevel:
    row = values[np.newaxis, layout.inside_indices]
    pm25, support = (
        layout.grid.compute_maps(row, np.ones(row.shape)),
        layout.grid.compute_support(~np.isnan(row)),
    )
    return compute_level(pm25[0], support[0], cell_sensors)


def _describe_sensor(sensor: _FreshSensor, flag: str | None) -> SensorConditions:
    location, (time, pm25, raw_pm25, _, is_calibrated) = sensor.location, sensor.samples[-1]
    value = round(raw_pm25 if math.isnan(pm25) else pm25, 1)
    return SensorConditions(
        location.sensor,
        location.lat,
        location.lon,
        time,
        value,
        flag,
        sensor.interval,
        round(raw_pm25, 1),
        calibrated=is_calibrated,
        name=location.name,
        role=location.role,
    )


def _is_calibrated(sensors: Sequence[SensorConditions]) -> bool:
    """Whether every sensor that counts is calibrated, or is a reference."""
    return {sensor.calibrated for sensor in sensors if not sensor.is_faulty} == {True}
