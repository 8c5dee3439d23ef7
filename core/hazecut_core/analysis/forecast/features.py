"""The predictors of the forecast. No row depends on a later row of the history.

Each predictor has a fixed scale that makes it of order 1, and is 0 where its inputs are missing,
so weather may come and go, and nothing is normalized with statistics of the future.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.forecast.history import Floats, History
from hazecut_core.analysis.forecast.records import HORIZON_COUNT
from hazecut_core.analysis.levels import to_log
from hazecut_core.model.time import DAY

CONTEXT_HOURS = 32 * 24  # A row depends on no hour older than this.
HORIZONS = np.arange(1, HORIZON_COUNT + 1)

_MONTH_HOURS = 30 * 24
_MIN_HOURS_IN_LAST_DAY = 12
_MAX_WEATHER_AGE_HOURS = 2  # A feed's latest hour may arrive after the forecast is issued.
_MAX_PREDICTOR = 5.0  # Bounds the effect of a faulty input.
_WEATHER_SCALES = {"temperature": 5.0, "humidity": 25.0, "pressure": 5.0}


@dataclass(frozen=True)
class Features:
    """One row for each hour of the history."""

    level: Floats  # `to_log` of the hour's mean.
    anomaly: Floats  # `level` minus its mean over 30 days.
    error_scale: Floats  # Errors are taken as proportional to this.
    is_after_gap: NDArray[np.bool_]
    shared: Floats  # Hours × predictors.
    by_horizon: Floats  # Horizons × hours × predictors.

    def build_design(self, rows: NDArray[np.intp]) -> Floats:
        """Return the predictors of `rows`: horizons × rows × predictors."""
        shared = np.broadcast_to(
            self.shared[rows], (HORIZON_COUNT, len(rows), self.shared.shape[1])
        )
        return np.concatenate([shared, self.by_horizon[:, rows]], axis=2)


def compute_features(history: History) -> Features:
    """Compute the predictors of every hour of `history`."""
    level = to_log(history.pm25.clip(0))
    daily_mean = _compute_mean(level, 24)
    anomaly = level - _compute_mean(level, _MONTH_HOURS)
    step, cycle = _compute_change(level, 1), level - daily_mean
    amplitude = np.sqrt(_compute_mean(cycle**2, 72).clip(0))
    angle = 2 * np.pi * (history.issue_times % DAY) / DAY
    harmonics = [wave(order * angle) for order in (1, 2, 3, 4) for wave in (np.sin, np.cos)]
    weather_terms, weather_cycle_terms = _build_weather_terms(history.weather, anomaly)
    # The effect of these terms varies with the time of day.
    cycle_terms = [3 * step, _compute_change(level, 3), cycle, 0.7 * anomaly, 2 * amplitude - 0.6]
    cycle_terms += weather_cycle_terms
    shared = [
        np.full(len(level), 2.0),
        *harmonics,
        *cycle_terms,
        *(0.7 * term * harmonic for term in cycle_terms for harmonic in harmonics[:4]),
        *(3 * shift_rows(step, hours) for hours in (1, 2)),
        *(_compute_change(level, hours) for hours in (6, 12)),
        *(daily_mean - _compute_mean(level, hours) for hours in (72, 168)),
        _compute_change(daily_mean, 24),
        *(3 * np.abs(step), np.abs(cycle), 0.3 * anomaly**2, 0.5 * (level - 3.3)),
        *(3 * step.clip(0) * anomaly, 3 * step.clip(None, 0) * anomaly),
        *weather_terms,
    ]
    by_horizon = _build_profile_terms(level, cycle)
    if history.weather_forecast:
        by_horizon += _build_weather_forecast_terms(history.weather_forecast, anomaly)
    volatility = np.nan_to_num(_compute_mean(np.abs(step), 24), nan=0.1)
    return Features(
        level,
        anomaly,
        np.sqrt(volatility + 0.02),
        _compute_sum(np.isfinite(level).astype(np.float64), 24) < _MIN_HOURS_IN_LAST_DAY,
        _stack_terms(shared),
        _stack_terms([term.T for term in by_horizon]),
    )


def shift_rows(values: Floats, hours: int) -> Floats:
    """Return `values` as they were `hours` rows earlier, with NaN before the first."""
    return np.concatenate([np.full(hours, np.nan), values])[: len(values)]


def gather_targets(values: Floats, lag_hours: int = 0) -> Floats:
    """Return, as hours × horizons, `values` at `lag_hours` before each forecast hour."""
    padded = np.concatenate([np.full(lag_hours, np.nan), values, np.full(HORIZON_COUNT, np.nan)])
    return np.lib.stride_tricks.sliding_window_view(padded[1:], HORIZON_COUNT)[: len(values)]


def _stack_terms(terms: list[Floats]) -> Floats:
    stacked = np.stack(terms, axis=-1)
    stacked[np.isnan(stacked)] = 0
    return stacked.clip(-_MAX_PREDICTOR, _MAX_PREDICTOR, out=stacked)


def _compute_change(values: Floats, hours: int) -> Floats:
    return values - shift_rows(values, hours)


def _compute_sum(values: Floats, hours: int) -> Floats:
    totals = np.cumsum(values)
    totals[hours:] -= totals[:-hours].copy()
    return totals


def _divide_by_count(totals: Floats, counts: Floats) -> Floats:
    return totals / np.where(counts > 0, counts, np.nan)


def _compute_mean(values: Floats, hours: int) -> Floats:
    """Return the mean of the last `hours` rows, ignoring NaN."""
    is_known = np.isfinite(values)
    totals = _compute_sum(np.where(is_known, values, 0), hours)
    return _divide_by_count(totals, _compute_sum(is_known.astype(np.float64), hours))


def _compute_same_hour_mean(values: Floats, days: int) -> Floats:
    """Return the mean at the same time of day over the last `days` days, today included."""
    lagged = np.array([shift_rows(values, 24 * day) for day in range(days)])
    return _divide_by_count(np.nansum(lagged, axis=0), np.isfinite(lagged).sum(axis=0))


def _build_profile_terms(level: Floats, cycle: Floats) -> list[Floats]:
    """Return what earlier days imply for each forecast hour, as hours × horizons."""
    profile = _compute_same_hour_mean(cycle, 14)
    return [
        gather_targets(profile, 24) - shift_rows(profile, 24)[:, None],
        gather_targets(profile, 25) - shift_rows(profile, 1)[:, None],
        gather_targets(level, 24) - level[:, None],
        gather_targets(_compute_same_hour_mean(level, 7), 24) - level[:, None],
    ]


def _fill_recent(values: Floats) -> Floats:
    for _ in range(_MAX_WEATHER_AGE_HOURS):
        values = np.where(np.isnan(values), shift_rows(values, 1), values)
    return values


def _transform_dispersion(weather: dict[str, Floats]) -> list[Floats]:
    """Return the scaled wind speed, its east and north parts, precipitation and mixing height."""
    speed, direction = weather["wind_speed"].clip(0), np.radians(weather["wind_direction"])
    return [
        np.log1p(speed) - 1,
        speed * np.sin(direction) / 3,
        speed * np.cos(direction) / 3,
        np.log1p(weather["precipitation"].clip(0)),
        np.log((weather["boundary_layer_height"].clip(0) + 100) / 500) / 2,
    ]


def _build_weather_terms(
    measured: dict[str, Floats], anomaly: Floats
) -> tuple[list[Floats], list[Floats]]:
    """Return the plain terms, and those whose effect varies with the time of day."""
    weather = {name: _fill_recent(values) for name, values in measured.items()}
    terms = [(weather["humidity"] - 60) / 40]
    cycle_terms = [(weather["temperature"] - 12) / 20]
    for name, scale in _WEATHER_SCALES.items():
        values = weather[name] / scale
        monthly_anomaly = 0.5 * (values - _compute_mean(values, _MONTH_HOURS))
        terms += [3 * _compute_change(values, 1), 1.5 * _compute_change(values, 3)]
        terms += [0.7 * _compute_change(values, 24), monthly_anomaly, monthly_anomaly * anomaly]
        cycle_terms.append(values - _compute_mean(values, 24))
    dispersion = _transform_dispersion(weather)
    for values in dispersion:
        terms += [_compute_mean(values, 6), _compute_mean(values, 24), values * anomaly]
    return terms + dispersion[3:], cycle_terms + dispersion[:3]


def _build_weather_forecast_terms(forecast: dict[str, Floats], anomaly: Floats) -> list[Floats]:
    """Return the forecast weather at, and up to, each forecast hour, as hours × horizons."""
    # Changes within one weather forecast cancel its bias against the site's own instruments.
    terms = [
        (forecast[name] - forecast[name][:, :1]) / scale for name, scale in _WEATHER_SCALES.items()
    ]
    for values in _transform_dispersion(forecast):
        path_mean = np.cumsum(values, axis=1) / HORIZONS
        terms += [values, path_mean, path_mean * anomaly[:, None]]
    return terms
