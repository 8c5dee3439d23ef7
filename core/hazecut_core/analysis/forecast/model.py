"""The forecast model, and its walk-forward training.

A model is built at each UTC midnight from the hours before it, and issues that day's forecasts.
Its intervals, probabilities and fallback come from the errors of earlier models on hours that they
had not seen. So no forecast depends on an hour after its issue time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.forecast.features import (
    HORIZONS,
    Features,
    compute_features,
    gather_targets,
)
from hazecut_core.analysis.forecast.history import Floats, History
from hazecut_core.analysis.forecast.records import HORIZON_COUNT
from hazecut_core.analysis.forecast.regression import RidgeRegression
from hazecut_core.analysis.levels import to_concentration, to_log
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, HOUR

Rows = NDArray[np.intp]

_MIN_HISTORY_HOURS = 7 * 24
_RECENT_HOURS = 30 * 24  # The window of errors for the intervals and the fallback.
_MIN_ERROR_COUNT = 48
_REFIT_DAYS = 3  # Once there are `_RECENT_HOURS` of history; daily until then.
_MAX_LOG_CHANGE = 2.5
# Larger log errors are down-weighted, so the fit tends to the median, which minimizes MAE.
_HUBER_THRESHOLDS = 0.07 * np.sqrt(HORIZONS)
_PERCENTILES = np.arange(1, 100) / 100
_INTERVAL_INDICES = [9, 89]  # The 10th and 90th percentiles.
# The scaled log errors that are assumed until a site has `_MIN_ERROR_COUNT` of its own.
_PRIOR_ERRORS = np.outer(0.45 * HORIZONS**0.45, [NormalDist().inv_cdf(p) for p in _PERCENTILES])


@dataclass(frozen=True)
class Model:
    """Each array has one row per horizon. Errors are percentiles of log error over its scale."""

    coefficients: Floats
    model_errors: Floats
    persistence_errors: Floats
    beats_persistence: NDArray[np.bool_]
    history_hours: int

    def predict_changes(self, features: Features, rows: Rows) -> Floats:
        """Return the change of the log level after each of `rows`, as rows × horizons."""
        # Weather forecast terms come last, and only the history or the model may have them.
        shared_count = features.shared.shape[1]
        count = min(self.coefficients.shape[1] - shared_count, features.by_horizon.shape[2])
        shared, by_horizon = np.split(self.coefficients, [shared_count], axis=1)
        changes: Floats = np.einsum("rp,hp->rh", features.shared[rows], shared) + np.einsum(
            "hrp,hp->rh", features.by_horizon[:, rows, :count], by_horizon[:, :count]
        )
        return changes.clip(-_MAX_LOG_CHANGE, _MAX_LOG_CHANGE)


def train_model(history: History) -> Model:
    """Return the model for the UTC day of the last issue time of `history`."""
    for model, _ in _iter_daily_models(history, compute_features(history)):  # noqa: B007
        pass
    return model


def issue_forecast(model: Model, history: History, unhealthy: float) -> pl.DataFrame:
    """Forecast from the last hour of `history`, which needs only the last `CONTEXT_HOURS`.

    The result has the columns of `replay_forecasts`, and no rows if that hour is a gap.
    """
    rows = np.flatnonzero(np.isfinite(history.pm25[-1:])) + len(history.pm25) - 1
    return _build_table(history, [_predict_rows(model, compute_features(history), rows, unhealthy)])


def replay_forecasts(history: History, unhealthy: float) -> pl.DataFrame:
    """Return the forecast that each hour of `history` would have issued. A gap issues none.

    `p_unhealthy` is the probability of `unhealthy` µg/m³ or more. `persistence` and `yesterday` are
    the baselines, and `observed` is null where the hour has no mean.
    """
    features = compute_features(history)
    days = _iter_daily_models(history, features)
    return _build_table(
        history, [_predict_rows(model, features, rows, unhealthy) for model, rows in days]
    )


def _iter_daily_models(history: History, features: Features) -> Iterator[tuple[Model, Rows]]:
    """Yield each day's model and rows with data. The last day is yielded even without any."""
    days = history.issue_times // DAY
    has_data = np.isfinite(features.level)
    usable_rows = np.flatnonzero(has_data & ~features.is_after_gap)
    changes = gather_targets(features.level) - features.level[:, None]
    predicted = np.zeros(changes.shape)
    predictor_count = features.shared.shape[1] + features.by_horizon.shape[2]
    regression = RidgeRegression(predictor_count)
    coefficients = np.zeros((HORIZON_COUNT, predictor_count))
    fitted_until, fitted_period = 0, -1
    for day in np.union1d(days[has_data], days[-1:]):
        first, end = map(int, np.searchsorted(days, [day, day + 1]))
        past_rows = usable_rows[: np.searchsorted(usable_rows, first)]
        if len(past_rows) < _RECENT_HOURS or day // _REFIT_DAYS != fitted_period:
            rows = past_rows[past_rows >= fitted_until - HORIZON_COUNT]
            target_rows = rows[:, None] + HORIZONS
            is_new = (target_rows >= fitted_until) & (target_rows < first)
            targets = np.where(is_new, changes[rows], np.nan)
            weights = _compute_weights(targets - predicted[rows], features.anomaly[rows])
            regression.add_samples(features.build_design(rows), np.nan_to_num(targets).T, weights.T)
            coefficients = regression.solve_coefficients()
            fitted_until, fitted_period = first, day // _REFIT_DAYS
        rows = past_rows[-_RECENT_HOURS:]
        known = np.where(rows[:, None] + HORIZONS < first, changes[rows], np.nan)
        scale, level = features.error_scale[rows, None], features.level[rows, None]
        observed = np.exp(level + known)
        model_error = np.nansum(np.abs(observed - np.exp(level + predicted[rows])), axis=0)
        model = Model(
            coefficients,
            _compute_percentiles((known - predicted[rows]) / scale),
            _compute_percentiles(known / scale),
            model_error < np.nansum(np.abs(observed - np.exp(level)), axis=0),
            int(has_data[:first].sum()),
        )
        rows = first + np.flatnonzero(has_data[first:end])
        predicted[rows] = model.predict_changes(features, rows)
        yield model, rows


def _compute_weights(errors: Floats, anomaly: Floats) -> Floats:
    """Return Huber weights, 0 for NaN. High hours weigh more: their log errors cost more µg/m³."""
    huber_weights = _HUBER_THRESHOLDS / np.maximum(np.abs(errors), _HUBER_THRESHOLDS)
    weights: Floats = np.nan_to_num(huber_weights * np.exp(0.5 * anomaly[:, None]))
    return weights


def _compute_percentiles(errors: Floats) -> Floats:
    """Return horizons × `_PERCENTILES` of `errors`, which is rows × horizons, ignoring NaN."""
    if len(errors) < _MIN_ERROR_COUNT:
        return _PRIOR_ERRORS
    counts = np.isfinite(errors).sum(axis=0)[:, None]
    ranks = (counts * _PERCENTILES).astype(np.intp)
    percentiles = np.take_along_axis(np.sort(errors.T, axis=1), ranks, axis=1)
    return np.where(counts >= _MIN_ERROR_COUNT, percentiles, _PRIOR_ERRORS)


def _predict_rows(
    model: Model, features: Features, rows: Rows, unhealthy: float
) -> dict[str, NDArray[Any]]:
    """Return `rows`, their flags, and their forecasts as rows × horizons."""
    is_short = np.full(len(rows), model.history_hours < _MIN_HISTORY_HOURS)
    is_after_gap = features.is_after_gap[rows]
    uses_model = model.beats_persistence & ~(is_short | is_after_gap)[:, None]
    center = features.level[rows, None] + uses_model * model.predict_changes(features, rows)
    errors = np.where(uses_model[:, :, None], model.model_errors, model.persistence_errors)
    outcomes = center[:, :, None] + errors * features.error_scale[rows, None, None]
    lower, upper = np.moveaxis(outcomes[:, :, _INTERVAL_INDICES], 2, 0)
    unhealthy_count = (outcomes >= to_log(unhealthy)).sum(axis=2)
    return {
        "rows": rows,
        "is_short": is_short,
        "is_after_gap": is_after_gap,
        "uses_model": uses_model,
        "pm25": center,
        "lower": np.minimum(lower, center),
        "upper": np.maximum(upper, center),
        "p_unhealthy": (unhealthy_count + 0.5) / (len(_PERCENTILES) + 1),
    }


def _build_table(history: History, parts: list[dict[str, NDArray[Any]]]) -> pl.DataFrame:
    arrays = {name: np.concatenate([part[name] for part in parts]).ravel() for name in parts[0]}
    rows = arrays["rows"]
    issued_at, horizons = (
        history.issue_times[rows].repeat(HORIZON_COUNT),
        np.tile(HORIZONS, len(rows)),
    )
    columns = {
        "issued_at": issued_at,
        "time": issued_at + (horizons - 1) * HOUR,
        "horizon_hours": horizons,
        **{
            name: to_concentration(arrays[name]).clip(0).round(2)
            for name in ("pm25", "lower", "upper")
        },
        "p_unhealthy": arrays["p_unhealthy"],
        "persistence": history.pm25[rows].repeat(HORIZON_COUNT),
        "yesterday": gather_targets(history.pm25, 24)[rows].ravel(),
        "observed": gather_targets(history.pm25)[rows].ravel(),
    }
    is_short, is_after_gap = (
        pl.Series(arrays[name].repeat(HORIZON_COUNT)) for name in ("is_short", "is_after_gap")
    )
    return pl.DataFrame(columns, nan_to_null=True).with_columns(
        to_datetime("issued_at"),
        to_datetime(),
        method=pl.when(pl.Series(arrays["uses_model"]))
        .then(pl.lit("model"))
        .otherwise(pl.lit("persistence")),
        status=pl.when(is_short)
        .then(pl.lit("short_history"))
        .when(is_after_gap)
        .then(pl.lit("after_gap"))
        .otherwise(pl.lit("ok")),
    )
