"""The `stuck` check: a run of one raw value that is too improbable. Arrays are hours × sensors."""

import numpy as np

from hazecut_core.analysis.quality.comparison import SMOKE_LOG_SPREAD, NeighborComparison
from hazecut_core.analysis.quality.neighbors import NeighborIndex
from hazecut_core.analysis.quality.rolling import RollingStatistics
from hazecut_core.analysis.state import Floats, Mask

# In µg/m³.
DETECTION_LIMIT_PM25 = 3.0  # Up to here, working sensors repeat a value for hours.
_MIN_SATURATION_PM25 = 500.0  # The lowest upper limit among common sensors.

# Evidence is a negative log probability.
_EVIDENCE_THRESHOLD = float(np.log(1000))
_MAX_EVIDENCE_AT_LIMIT = _EVIDENCE_THRESHOLD / 23.5  # Per hour, so that a day is needed.
_EVIDENCE_PER_LOG_CHANGE, _MAX_LOG_CHANGE = 8.0, 0.4  # Of the neighbors' median.
_MAX_NEAR_SPACING_KM = 5.0  # The change of more distant neighbors counts in inverse proportion.
_UNREFERENCED_WEIGHT = 0.25
# With no changing neighbor, a sensor is checked only if its repeat rate is below these.
_MAX_INTEGER_REPEAT_RATE, _MAX_DECIMAL_REPEAT_RATE = 0.1, 0.4


def find_stuck(
    raw: Floats,
    comparison: NeighborComparison,
    is_far_below: Mask,
    index: NeighborIndex,
    history: RollingStatistics,
) -> Mask:
    """Weigh each repeat of `raw` by the sensor's repeat rate and by the neighbors' change.

    A value at the detection limit counts only where `is_far_below` the neighbors.
    """
    neighbors = comparison.neighbors
    is_repeat: Mask = raw == history.get_previous("raw", raw)
    is_decimal = raw != np.rint(raw)
    repeat_rate = _compute_repeat_rate(np.where(np.isnan(raw), np.nan, is_repeat), history)
    repeat_count = index.count_neighbors(is_repeat)
    repeat_share = repeat_count / np.maximum(neighbors.count, 1)
    has_reference = (neighbors.count > 0) & (repeat_share < 0.5)

    probability = np.maximum(np.maximum(repeat_rate, repeat_share * has_reference), 0.01)
    # Frequent repeats come in runs, so each is less evidence than its probability suggests.
    evidence = -np.log(probability) * (1 - probability) ** 2
    change = np.abs(neighbors.median - history.get_previous("median", neighbors.median))
    resolution = np.exp(-neighbors.median)
    proximity = _MAX_NEAR_SPACING_KM / np.maximum(index.spacing_km, _MAX_NEAR_SPACING_KM)
    expected_change = np.fmax(np.minimum(change, _MAX_LOG_CHANGE) - resolution, 0) * proximity
    evidence += _EVIDENCE_PER_LOG_CHANGE * expected_change

    # Constant air can hold a whole site at integers, but not at decimals.
    decimal_count = index.count_neighbors(is_repeat & is_decimal)
    has_decimals = is_decimal | (decimal_count > 0) & (2 * decimal_count >= repeat_count)
    max_integer_rate = (neighbors.count == 0) * _MAX_INTEGER_REPEAT_RATE
    rarely_repeats = repeat_rate < np.where(
        has_decimals, _MAX_DECIMAL_REPEAT_RATE, max_integer_rate
    )
    evidence *= np.where(has_reference, 1, rarely_repeats * _UNREFERENCED_WEIGHT)

    at_lower_limit = (raw <= DETECTION_LIMIT_PM25) & ~is_far_below
    at_upper_limit = (raw >= _MIN_SATURATION_PM25) & ~is_decimal
    max_evidence = np.where(at_lower_limit | at_upper_limit, _MAX_EVIDENCE_AT_LIMIT, np.inf)
    is_clean = at_lower_limit & (~is_decimal | (raw < 1))
    in_shared_smoke = (comparison.shared_rise > SMOKE_LOG_SPREAD) & (repeat_count >= 2)
    is_saturated = ~has_decimals & (in_shared_smoke | comparison.is_supported & (repeat_count > 0))
    evidence = np.minimum(evidence, max_evidence) * (is_repeat & ~is_clean & ~is_saturated)
    total = history.accumulate_sum("stuck_evidence", evidence, decay=is_repeat | np.isnan(raw))
    return is_repeat & (total > _EVIDENCE_THRESHOLD)


def _compute_repeat_rate(repeats: Floats, history: RollingStatistics) -> Floats:
    """How often a new value is repeated. Further repeats are excluded: a stuck sensor would
    otherwise raise its own rate."""
    is_further_repeat = repeats * history.get_previous("repeat", repeats) > 0
    first_repeats = np.where(is_further_repeat, np.nan, repeats)
    return history.compute_mean("repeat_rate", first_repeats, 0.99, prior=0.5, prior_hours=2)
