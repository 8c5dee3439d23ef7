"""Upward drift of a sensor's ratio to its neighbors' median. Arrays are hours × sensors.

A drifting sensor is high in every hour, whereas a nearby source comes and goes. So the rise of the
ratio must also exceed the ratio's own standard deviation.
"""

import numpy as np

from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.quality.comparison import SMOKE_LOG_SPREAD, NeighborComparison
from hazecut_core.analysis.quality.rolling import RollingStatistics
from hazecut_core.analysis.state import Floats, Mask

_INITIAL_HOURS = 168  # Their mean is the first long-term ratio.
_RECENT_HOURS, _LONG_TERM_HOURS = 60, 120 * 24  # Time constants.
_MAX_LOG_DEVIATION = 1.5  # An hour further above the neighbors' range is not sampled.

# A small drift is flagged only in hours in which it would distort the map.
_SMALL_LOG_DRIFT, _SMALL_DRIFT_SIGMAS = 0.18, 1.2
_SMALL_DRIFT_MIN_DIFFERENCE_PM25, _SMALL_DRIFT_MIN_LOG_DEVIATION = 8.0, 0.2
_SMALL_DRIFT_MAX_MEDIAN_PM25 = 55.0  # Above this, weak evidence must not discard a high value.
_LARGE_LOG_DRIFT, _LARGE_DRIFT_SIGMAS = 0.45, 1.1


def estimate_drift(
    comparison: NeighborComparison, has_fault: Mask, history: RollingStatistics
) -> Floats:
    """Return the drift as a log ratio in hours that it affects, and 0 in all others.

    Hours with `has_fault`, with smoke or with fewer than two neighbors are not sampled.
    """
    neighbors, deviation = comparison.neighbors, comparison.deviation
    is_comparable = neighbors.count >= 2
    is_sampled = is_comparable & ~has_fault & ~comparison.is_supported
    is_sampled &= np.abs(deviation) < _MAX_LOG_DEVIATION
    is_sampled &= neighbors.high - neighbors.low < SMOKE_LOG_SPREAD
    ratio = np.where(is_sampled, comparison.logs - neighbors.median, 0)
    sample_count = history.count_hours("ratio_samples", is_sampled, np.zeros_like(is_sampled))
    has_baseline = sample_count > _INITIAL_HOURS

    recent_gain = is_sampled / sample_count.clip(1, _RECENT_HOURS)
    long_term_gain = is_sampled / np.where(has_baseline, _LONG_TERM_HOURS, sample_count.clip(1))
    gains = np.stack([recent_gain, recent_gain, long_term_gain], axis=1)
    samples = np.stack([ratio, ratio * ratio, ratio], axis=1)
    means = history.run_recurrence("ratio_means", samples * gains, 1 - gains)[:-1]
    recent, recent_square, long_term = means.swapaxes(0, 1)
    drift = recent - long_term
    sigma = np.sqrt(np.maximum(recent_square - recent * recent, 0))

    is_small = drift > np.maximum(_SMALL_LOG_DRIFT, _SMALL_DRIFT_SIGMAS * sigma)
    is_small &= comparison.difference > _SMALL_DRIFT_MIN_DIFFERENCE_PM25
    is_small &= deviation > _SMALL_DRIFT_MIN_LOG_DEVIATION
    is_small &= neighbors.median < to_log(_SMALL_DRIFT_MAX_MEDIAN_PM25)
    is_large = (drift > np.maximum(_LARGE_LOG_DRIFT, _LARGE_DRIFT_SIGMAS * sigma)) & (deviation > 0)
    return np.where(has_baseline & is_comparable & (is_small | is_large), drift, 0)
