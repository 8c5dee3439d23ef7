"""The calibration model: its terms, its ridge regression and its prediction.

√reference is a quadratic in √raw, whose intercept and slope vary with humidity and the time of day.
It has no lagged input, so it applies to a live reading without delay. For any parameters, humidity
and hour, the prediction rises with the raw value, and is linear outside the training range.
"""

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.state import Floats
from hazecut_core.model.time import HOUR

# Columns of a moment matrix: the terms of `build_terms`, then √reference.
CONSTANT, ROOT, SQUARE, GROWTH, ROOT_GROWTH = range(5)
_SINE, _ROOT_SINE, _COSINE, _ROOT_COSINE = range(5, 9)
TERM_COUNT = TARGET = 11

# A model is one coefficient per term, then these. The order is stored.
LOW, HIGH, MEAN_GROWTH, GROWTH_RANGE, VARIANCE, GAIN, SHARE = range(TERM_COUNT, TERM_COUNT + 7)
PARAMETER_COUNT = SHARE + 1

# Upper edges of the histogram of raw values, in µg/m³, about 10% apart.
BIN_EDGES = np.geomspace(3, 10_003, 86) - 3

_KAPPA, _MAX_HUMIDITY = 0.25, 95.0  # Cheap hygrometers saturate above this percentage.
_MIN_TAIL_HOURS = 1.1  # A single hour does not extend the training range.
_MAX_RANGE_RATIO = 5.0  # Of the range's top to the mean: spikes in clean air must not extend it.
_PROPORTIONAL_SHARE = 0.02  # Keeps the slope positive where the quadratic has leveled off.
_LOW_OFFSET_PM25, _HIGH_OFFSET_PM25 = 3.0, 5.0  # Ratios of small values are drawn towards 1.

_ANGLES = np.arange(24) * np.pi / 12
_HARMONICS = np.stack([wave(order * _ANGLES) for order in (1, 2) for wave in (np.sin, np.cos)])


def compute_growth(humidity: Floats) -> Floats:
    """Return the log of the κ-Köhler growth factor at `humidity` (%), or NaN if that is invalid."""
    is_valid = (humidity >= 0) & (humidity <= 100)
    activity = np.where(is_valid, np.minimum(humidity, _MAX_HUMIDITY), np.nan) / 100
    growth: Floats = np.log1p(_KAPPA * activity / (1 - activity))
    return growth


def build_terms(raw: Floats, growth: Floats, reference: Floats) -> Floats:
    """Return sensors × 24 hours × columns of a moment matrix, from arrays of sensors × 24."""
    terms = np.empty((*raw.shape, TERM_COUNT + 1))
    terms[..., CONSTANT], terms[..., ROOT], terms[..., SQUARE] = 1, np.sqrt(raw), raw
    terms[..., GROWTH] = growth
    terms[..., [_SINE, _COSINE, 9, 10]] = _HARMONICS.T
    terms[..., ROOT_GROWTH:9:2] = terms[..., GROWTH:8:2] * terms[..., ROOT, None]
    terms[..., TARGET] = np.sqrt(reference)
    return terms


def fit_models(moments: Floats, histograms: Floats, prior_hours: Floats) -> Floats:
    """Fit one model to each matrix of `moments`, the weighted sums of products of `build_terms`.

    `histograms` counts the raw values by `BIN_EDGES`. Every term beyond a straight line is drawn to
    0 as if by `prior_hours` of data, so that a short collocation gives a simple model.
    """
    hours = moments[:, CONSTANT, CONSTANT, None] + 1e-9
    means = moments[:, CONSTANT] / hours
    deviations = np.sqrt(np.maximum(moments.diagonal(0, 1, 2) / hours - means**2, 1e-6))
    transform = _build_standardization(means[:, ROOT], deviations[:, ROOT], means[:, GROWTH])
    projected = transform @ moments[:, :TARGET]
    system = projected[..., :TARGET] @ transform.swapaxes(1, 2)
    diagonal = np.arange(TERM_COUNT)
    system[:, diagonal, diagonal] += np.where(diagonal > ROOT, prior_hours[:, None], 1e-3)
    weights = transform.swapaxes(1, 2) @ np.linalg.solve(system, projected[..., TARGET:])
    residual = np.concatenate([weights, -np.ones((len(weights), 1, 1))], axis=1)

    models = np.ones((len(moments), PARAMETER_COUNT))
    models[:, :TERM_COUNT] = weights[..., 0]
    cumulative = histograms.cumsum(axis=1)
    low_bins = (cumulative >= _MIN_TAIL_HOURS).argmax(axis=1)
    high_bins = (cumulative > cumulative[:, -1:] - _MIN_TAIL_HOURS).argmax(axis=1)
    models[:, LOW] = BIN_EDGES[np.maximum(np.minimum(low_bins, high_bins) - 1, 0)]
    limit = _MAX_RANGE_RATIO * means[:, SQUARE]
    models[:, HIGH] = np.maximum(np.minimum(BIN_EDGES[high_bins], limit), models[:, LOW])
    models[:, MEAN_GROWTH], models[:, GROWTH_RANGE] = means[:, GROWTH], 2 * deviations[:, GROWTH]
    squares = (residual.swapaxes(1, 2) @ moments @ residual)[:, 0, 0]
    models[:, VARIANCE] = np.maximum(squares, 0) / hours[:, 0]
    mean_reference = moments[:, TARGET, TARGET] / hours[:, 0]
    models[:, GAIN] = (mean_reference + 1) / (means[:, SQUARE] + 1)
    return models


def predict_pm25(models: Floats, raw: Floats, growth: Floats, time: NDArray[np.int64]) -> Floats:
    """Calibrate `raw` (µg/m³) at `time` (Unix seconds). `models` has parameters on its first axis.

    A `growth` of NaN is replaced by its training mean.
    """
    anomaly = np.where(np.isnan(growth), 0, growth - models[MEAN_GROWTH])
    growth = models[MEAN_GROWTH] + anomaly.clip(-models[GROWTH_RANGE], models[GROWTH_RANGE])
    sine, cosine, second_sine, second_cosine = _HARMONICS.take(time // HOUR % 24, axis=1)
    intercept = models[CONSTANT] + models[GROWTH] * growth + models[_SINE] * sine
    intercept += models[_COSINE] * cosine + models[9] * second_sine + models[10] * second_cosine
    slope = models[ROOT] + models[ROOT_GROWTH] * growth + models[_ROOT_SINE] * sine
    slope += models[_ROOT_COSINE] * cosine

    clamped = raw.clip(models[LOW], models[HIGH])
    curvature = np.where(models[SQUARE] == 0, 1e-12, models[SQUARE])
    vertex = slope / (-2 * curvature)
    # Only the rising branch of the parabola is used.
    root = np.sqrt(clamped)
    root = np.where(curvature < 0, np.minimum(root, vertex), np.maximum(root, vertex))
    root = root.clip(np.sqrt(models[LOW]), np.sqrt(models[HIGH]))
    # The mean of a square is the square of the mean plus the variance.
    value = np.maximum(intercept + (slope + curvature * root) * root, 0) ** 2 + models[VARIANCE]
    value += _PROPORTIONAL_SHARE * (models[GAIN] * clamped - value)

    excess = raw - clamped
    value += excess * np.where(
        excess > 0,
        (value + _HIGH_OFFSET_PM25) / (clamped + _HIGH_OFFSET_PM25),
        value / (clamped + _LOW_OFFSET_PM25),
    )
    blended: Floats = np.maximum(raw + models[SHARE] * (value - raw), 0)
    return blended


def _build_standardization(mean: Floats, deviation: Floats, mean_growth: Floats) -> Floats:
    """Return the matrices that map terms to those of a standardized √raw and a centered growth."""
    scale, shift = 1 / deviation, -mean / deviation
    transform = np.tile(np.eye(TERM_COUNT), (len(mean), 1, 1))
    for term in (CONSTANT, GROWTH, _SINE, _COSINE):  # Each is followed by its product with √raw.
        transform[:, term + 1, term], transform[:, term + 1, term + 1] = shift, scale
    transform[:, SQUARE, :GROWTH] = np.stack([shift**2, 2 * shift * scale, scale**2], axis=1)
    transform[:, GROWTH : ROOT_GROWTH + 1] -= mean_growth[:, None, None] * transform[:, :SQUARE]
    return transform
