"""The inputs of the forecast, as arrays with one row per hour and NaN for a gap."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.forecast.records import HORIZON_COUNT
from hazecut_core.analysis.weather import HOURLY_WEATHER_QUANTITIES
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR

Floats = NDArray[np.float64]

# A weather forecast stands in for missing newer ones for this long.
MAX_WEATHER_FORECAST_AGE_HOURS = 6


@dataclass(frozen=True)
class History:
    """Row `i` holds what is known at `issue_times[i]`, the end of its hour, in Unix seconds."""

    issue_times: NDArray[np.int64]
    pm25: Floats
    weather: dict[str, Floats]  # By quantity.
    weather_forecast: dict[str, Floats]  # By quantity: hours × horizons. Empty if there is none.


def build_history(
    town: pl.DataFrame,
    weather: pl.DataFrame,
    weather_forecasts: pl.DataFrame | None,
    start: int,
    end: int,
) -> History:
    """Arrange the hours in [`start`, `end`) (Unix seconds).

    `town` has `time` and `mean_pm25`, and `weather` has `time` and any weather quantities.
    `weather_forecasts` has those too, and `issued_at`, the full hour from which a row was known.
    """
    hours = np.arange(start, end, HOUR)
    return History(
        hours + HOUR,
        _pivot_columns(town, ("mean_pm25",), start, len(hours))["mean_pm25"],
        _pivot_columns(weather, HOURLY_WEATHER_QUANTITIES, start, len(hours)),
        {}
        if weather_forecasts is None or weather_forecasts.is_empty()
        else _pivot_weather_forecasts(weather_forecasts, start, len(hours)),
    )


def _compute_hour_indices(rows: pl.DataFrame, column: str, start: int) -> NDArray[np.int64]:
    return rows.select((to_epoch_seconds(column) - start) // HOUR).to_series().to_numpy()


def _pivot_columns(
    rows: pl.DataFrame, names: tuple[str, ...], start: int, hour_count: int
) -> dict[str, Floats]:
    indices = _compute_hour_indices(rows, "time", start)
    is_inside = (indices >= 0) & (indices < hour_count)
    columns = {name: np.full(hour_count, np.nan) for name in names}
    for name in columns.keys() & rows.columns:
        columns[name][indices[is_inside]] = rows[name].to_numpy()[is_inside]
    return columns


def _pivot_weather_forecasts(rows: pl.DataFrame, start: int, hour_count: int) -> dict[str, Floats]:
    first_rows = _compute_hour_indices(rows, "issued_at", start) - 1
    target_rows = _compute_hour_indices(rows, "time", start)
    shape = (hour_count, HORIZON_COUNT)
    columns = {name: np.full(shape, np.nan) for name in HOURLY_WEATHER_QUANTITIES}
    for age in range(MAX_WEATHER_FORECAST_AGE_HOURS, -1, -1):  # Newer values overwrite older ones.
        indices = first_rows + age
        horizons = target_rows - indices - 1
        is_inside = (indices >= 0) & (indices < hour_count)
        is_inside &= (horizons >= 0) & (horizons < HORIZON_COUNT)
        for name in columns.keys() & rows.columns:
            values = rows[name].cast(pl.Float64).to_numpy()
            is_used = is_inside & ~np.isnan(values)
            columns[name][indices[is_used], horizons[is_used]] = values[is_used]
    return columns
