"""Compute each event's statistics, weather and ending."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_batch.explanation.conditions import RAIN_FROM, WINDY_FROM
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR

Columns = dict[str, NDArray[Any]]

_CLEARING_HOURS = 6  # The weather of a clearing is taken this long before and after the end.
_WIND_INCREASE = 1.5  # Over the event's mean speed.
_MIN_CLEARING_RAIN = 10 * RAIN_FROM  # In mm, over the whole clearing.
_MIN_ARRIVAL_SHARE = 0.25  # Of the event's highest episode mean: a lesser rise is no arrival.
_MIN_WIND_STEADINESS = 0.4  # The mean vector's length over the mean speed.


def build_event_rows(
    events: Sequence[range], episodes: pl.DataFrame, hours: pl.DataFrame, unhealthy: float
) -> list[dict[str, Any]]:
    """Return the fields of `EVENT_SCHEMA`, except `rank` and `description`, for each of `events`.

    `events` are ranges of rows of `episodes`, which has `start`, `end`, `mean_pm25`, `coarse_dust`
    and the measurements. `hours` has `time`, `mean_pm25` and the weather.
    """
    episode_columns = _to_arrays(episodes.with_columns(pl.col("coarse_dust").cast(pl.Float64)))
    hour_columns = _to_arrays(hours.with_columns(to_epoch_seconds()).drop("local_time"))
    rows = []
    for number, event in enumerate(events, start=1):
        members = _slice_columns(episode_columns, event.start, event.stop)
        start, end = int(members["start"][0]), int(members["end"][-1])
        during = _select_period(hour_columns, start, end)
        mean = during["mean_pm25"]
        peak_time, total = int(during["time"][mean.argmax()]), members["total"].sum()
        speed, direction = _compute_mean_wind(during)
        dust = _compute_known_mean(members["coarse_dust"])
        rows.append(
            {
                "event": number,
                "start": start,
                "end": end,
                "peak_time": peak_time,
                "hours": (end - start) // HOUR,
                "mean_pm25": round(float(mean.mean()), 2),
                "peak_pm25": float(mean.max()),
                "excess": round(float((mean - unhealthy).clip(0).sum()), 1),
                "local_share": round(float(members["local"].sum() / total), 3) if total else None,
                "coarse_dust": None if dust is None else dust > 0,
                "wind_speed": speed,
                "wind_direction": direction,
                "humidity": _compute_known_mean(during["humidity"]),
            }
            | _find_arrival(episode_columns, event, peak_time)
            | _describe_ending(hour_columns, end, speed)
        )
    return rows


def _to_arrays(table: pl.DataFrame) -> Columns:
    return {column.name: column.to_numpy() for column in table if column.dtype.is_numeric()}


def _slice_columns(columns: Columns, first: int, stop: int) -> Columns:
    return {name: values[first:stop] for name, values in columns.items()}


def _select_period(hours: Columns, start: int, end: int) -> Columns:
    return _slice_columns(hours, *hours["time"].searchsorted((start, end)))


def _compute_known_mean(values: NDArray[np.float64]) -> float | None:
    """Return the mean of `values`, or None if more than half of them are NaN."""
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 3) if len(known) * 2 >= max(1, len(values)) else None


def _compute_mean_wind(hours: Columns) -> tuple[float | None, float | None]:
    """Return the mean speed, and the mean direction if the wind was steady."""
    vectors = hours["wind_speed"] * np.exp(1j * np.radians(hours["wind_direction"]))
    vectors = vectors[~np.isnan(vectors)]
    resultant, speed = vectors.sum(), _compute_known_mean(hours["wind_speed"])
    if speed is None or abs(resultant) <= _MIN_WIND_STEADINESS * np.abs(vectors).sum():
        return speed, None
    return speed, float(round(math.degrees(np.angle(resultant))) % 360)


def _find_arrival(episodes: Columns, event: range, peak_time: int) -> dict[str, float | None]:
    """Return the transport of the largest rise that traveled, up to `peak_time`."""
    mean = episodes["mean_pm25"]
    min_rise = _MIN_ARRIVAL_SHARE * mean[event].max()
    rises = {
        index: rise
        for index in event
        if episodes["start"][index] <= peak_time
        and not math.isnan(episodes["from_direction"][index])
        and (rise := mean[index] - mean[index - 1]) >= min_rise
    }
    largest = max(rises, key=rises.__getitem__, default=None)
    return {
        name: None if largest is None else float(episodes[name][largest])
        for name in ("from_direction", "speed_kmh")
    }


def _describe_ending(hours: Columns, end: int, event_speed: float | None) -> dict[str, Any]:
    """Classify the weather around `end`. Without a frame soon after, the ending is unknown."""
    if not len(_select_period(hours, end, end + _CLEARING_HOURS * HOUR)["time"]):
        return {"ending": "unknown"}
    clearing = _select_period(hours, end - _CLEARING_HOURS * HOUR, end + _CLEARING_HOURS * HOUR)
    speed, direction = _compute_mean_wind(clearing)
    rain_rate = _compute_known_mean(clearing["precipitation"])
    rain = None if rain_rate is None else round(float(np.nansum(clearing["precipitation"])), 1)
    is_windy = (
        speed is not None
        and event_speed is not None
        and speed > event_speed
        and speed >= min(WINDY_FROM, max(WINDY_FROM / 2, _WIND_INCREASE * event_speed))
    )
    changes = ["wind"] * is_windy + ["rain"] * ((rain or 0) >= _MIN_CLEARING_RAIN)
    return {
        "ending": "_and_".join(changes) or "cleared",
        "end_wind_speed": speed,
        "end_wind_direction": direction,
        "end_precipitation": rain,
    }
