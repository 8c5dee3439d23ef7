"""The flags of each sensor-hour, from earlier hours and neighbors. Arrays are hours × sensors.

A high value is a fault only on evidence of one; otherwise it is used, or flagged `local`.
No check reads the flags of earlier hours, so each is a few operations on whole arrays.
"""

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.aggregation import SPIKE_RATIO
from hazecut_core.analysis.calibration.records import CalibrationKind
from hazecut_core.analysis.levels import to_concentration, to_log
from hazecut_core.analysis.quality.calibrated import clear_explained_flags, find_stuck_references
from hazecut_core.analysis.quality.comparison import (
    ELEVATED_LOG_RATIO,
    MIN_DIFFERENCE_PM25,
    OUTLIER_LOG_RATIO,
    SMOKE_LOG_SPREAD,
    NeighborComparison,
    compare_with_neighbors,
    find_supported,
)
from hazecut_core.analysis.quality.drift import estimate_drift
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.quality.neighbors import NeighborIndex, NeighborStatistics
from hazecut_core.analysis.quality.rolling import RollingStatistics
from hazecut_core.analysis.quality.stuck import DETECTION_LIMIT_PM25, find_stuck
from hazecut_core.analysis.state import Floats, Indices, Mask, StateArrays

MAX_LOCAL_HOURS = 24

# In µg/m³.
MAX_VALID_PM25 = 9999.0  # From here on a value is an error code: 9999, 65535.
_MIN_DETECTABLE_PM25 = 6.0  # No working sensor reads 0 in such air.
_MIN_UNCONFIRMED_RISE_PM25 = 200.0

# A low outlier's log ratio. It grows with distance: clean air may end between two sensors.
_DIP_LOG_RATIO, _DIP_LOG_RATIO_PER_KM, _DENSE_SPACING_KM = 1.1, 0.5, 2.0
_MAX_DIP_HOURS, _MAX_LOW_HOURS = 3, 72

_FRONT_LAG_HOURS = 3
_MIN_READING_SHARE = 0.33
_MIN_ZERO_READINGS = 6
_OUTLIER_SIGMAS, _ELEVATED_SIGMAS = 6, 1.5
_MIN_VARIANCE, _MAX_SCATTER = 0.0005, 8.0


class QualityChecks:
    _index: NeighborIndex

    def __init__(self, state: StateArrays) -> None:
        self._history = RollingStatistics(state)

    def set_sensors(self, offsets_km: Floats, previous_columns: Indices) -> None:
        """`previous_columns` has each sensor's former column, or -1 for a new sensor."""
        self._index = NeighborIndex(offsets_km)
        self._history.remap_sensors(previous_columns)

    def compute_flags(
        self, raw: Floats, value: Floats, count: Floats
    ) -> tuple[NDArray[np.uint8], Floats]:
        """Return each sensor-hour's flag, and its scatter: its variance over the median sensor's.

        `raw` and `value` are PM2.5 before and after correction; `count` is the number of readings.
        """
        is_out_of_range = raw >= MAX_VALID_PM25
        comparison = compare_with_neighbors(np.where(is_out_of_range, np.nan, value), self._index)
        variance = self._compute_variance(comparison)
        sigma = np.sqrt(variance)
        is_significant = np.abs(comparison.deviation) > _OUTLIER_SIGMAS * sigma
        is_outlier = comparison.is_outlier & is_significant
        excess_km = np.maximum(self._index.spacing_km - _DENSE_SPACING_KM, 0)
        is_far_below = -comparison.deviation > _DIP_LOG_RATIO + _DIP_LOG_RATIO_PER_KM * excess_km

        is_zero = self._find_zeros(raw, count, comparison.neighbors)
        is_stuck = find_stuck(raw, comparison, is_far_below, self._index, self._history)
        is_local, disagrees_high = self._classify_high(
            comparison, is_outlier, sigma, has_fault=is_out_of_range | is_zero | is_stuck
        )
        is_dip, disagrees_low = self._classify_low(comparison, is_outlier & is_far_below)
        masks = {
            Flag.TOO_FEW_READINGS: self._find_too_few_readings(count),
            Flag.OUT_OF_RANGE: is_out_of_range,
            Flag.ZERO: is_zero,
            Flag.STUCK: is_stuck,
            Flag.DISAGREES: disagrees_high | disagrees_low,
            Flag.DIP: is_dip,
            Flag.LOCAL: is_local | self._find_unconfirmed_rises(comparison, value, count),
        }
        flags = np.zeros(value.shape, np.uint8)
        for flag, mask in reversed(masks.items()):
            flags[mask] = flag.value
        median_variance = np.sort(variance)[:, variance.shape[1] // 2, None]
        return flags, np.minimum(variance / median_variance, _MAX_SCATTER)

    def compute_calibrated_flags(
        self,
        raw: Floats,
        value: Floats,
        count: Floats,
        comparable: Floats,
        kind: Floats,
        paired: Floats,
    ) -> tuple[NDArray[np.uint8], Floats]:
        """Like `compute_flags` at a site with a reference, which is compared with no sensor.

        `comparable` and `kind` are those of `Calibrated`; `paired` is the collocated reference.
        """
        is_reference = kind == CalibrationKind.REFERENCE
        flags, scatter = self.compute_flags(
            *(np.where(is_reference, np.nan, each) for each in (raw, comparable, count))
        )
        flags[is_reference], scatter[is_reference] = Flag.NONE, 0
        is_stuck = find_stuck_references(np.where(is_reference, raw, np.nan), self._history)
        flags[is_stuck] = Flag.STUCK
        flags[is_reference & (raw >= MAX_VALID_PM25)] = Flag.OUT_OF_RANGE
        clear_explained_flags(flags, value, kind, paired, self._index)
        return flags, scatter

    def _compute_variance(self, comparison: NeighborComparison) -> Floats:
        """The recent mean square of `deviation`. Outliers are excluded: a faulty sensor would
        otherwise widen its own tolerance."""
        is_sampled = (np.abs(comparison.deviation) < OUTLIER_LOG_RATIO) & ~comparison.near_plume
        squares = np.where(is_sampled, comparison.deviation**2, np.nan)
        return self._history.compute_mean("variance", squares, 0.98, 0.002, 4) + _MIN_VARIANCE

    def _find_too_few_readings(self, count: Floats) -> Mask:
        """Compare `count` with its recent mean, which follows a new interval within hours."""
        logs = np.log(count)
        mean = self._history.compute_mean("log_count", logs, 0.7)
        too_few: Mask = logs < mean + np.log(_MIN_READING_SHARE)
        return too_few

    def _find_zeros(self, raw: Floats, count: Floats, neighbors: NeighborStatistics) -> Mask:
        """Find zeros that the neighbors contradict or, with no neighbor, those of a sensor that
        has never read more. The flag holds until the sensor reads above 0."""
        is_zero: Mask = raw == 0
        is_positive = raw > 0
        positive_hours = self._history.count_hours("positive", is_positive, np.zeros_like(is_zero))
        is_implausible = np.where(
            neighbors.count > 0,
            (neighbors.median > to_log(_MIN_DETECTABLE_PM25))
            & (neighbors.low > to_log(DETECTION_LIMIT_PM25)),
            (positive_hours == 0) & (count >= _MIN_ZERO_READINGS),
        )
        hours = self._history.count_hours("zero", is_zero & is_implausible, reset=is_positive)
        return is_zero & (hours > 0)

    def _classify_high(
        self, comparison: NeighborComparison, is_outlier: Mask, sigma: Floats, has_fault: Mask
    ) -> tuple[Mask, Mask]:
        """Return the masks of `local` and of `disagrees` for values above the neighbors."""
        history, deviation = self._history, comparison.deviation
        drift = estimate_drift(comparison, has_fault, history)
        # A value far above what the drift accounts for is smoke at a drifting sensor.
        is_drift = (drift > 0) & (deviation - drift < OUTLIER_LOG_RATIO)
        is_high = is_outlier & (deviation > 0) | comparison.is_extreme
        is_high &= ~self._find_late_front(comparison)
        # The run of a sensor that is always a little high ends at its baseline deviation.
        threshold = (_ELEVATED_SIGMAS * sigma).clip(ELEVATED_LOG_RATIO, OUTLIER_LOG_RATIO)
        is_elevated = deviation > threshold

        # One supported hour may be a neighbor's bad reading, so a run ends only at the second.
        was_supported = history.shift_values("supported", comparison.is_supported) > 0
        is_confirmed = comparison.is_supported & was_supported & ~is_drift
        ends_run = (deviation <= threshold) | is_confirmed
        in_run = (history.count_hours("high", is_high, ends_run) > 0) & is_elevated
        is_expired = history.count_hours("run", in_run, ends_run) > MAX_LOCAL_HOURS
        # Smog can mask a faulty sensor's excess for some hours, so the fault decays gradually.
        decay = np.where(is_confirmed, 0, np.where(ends_run, 0.7, 0.95))
        is_persistent = is_elevated & (history.accumulate_sum("expired", is_expired, decay) > 0.5)

        disagrees = is_persistent | is_drift
        supporter_logs = np.where(has_fault | disagrees, np.nan, comparison.logs)
        is_supported = find_supported(deviation, comparison.neighbors, supporter_logs, self._index)
        is_local = (is_high | in_run) & (comparison.difference > MIN_DIFFERENCE_PM25)
        return is_local & ~is_supported, disagrees

    def _find_late_front(self, comparison: NeighborComparison) -> Mask:
        """Find sensors that still read what their neighbors read a few hours ago."""
        median = recent_maximum = comparison.neighbors.median
        for lag in range(_FRONT_LAG_HOURS):
            median = self._history.shift_values(f"median_lag_{lag}", median)
            recent_maximum = np.fmax(recent_maximum, median)
        previous = self._history.shift_values("log_lag", comparison.logs)
        return comparison.logs < np.minimum(recent_maximum, previous) + ELEVATED_LOG_RATIO

    def _classify_low(self, comparison: NeighborComparison, is_low: Mask) -> tuple[Mask, Mask]:
        """Return the masks of `dip` and of `disagrees` for values below the neighbors.

        A sensor that stays clean while its neighbors rise has not dipped.
        """
        logs, deviation = comparison.logs, comparison.deviation
        is_dip = is_low & (logs < self._history.compute_mean("log", logs, 0.9) - SMOKE_LOG_SPREAD)
        increments = np.where(is_dip, 1 / _MAX_DIP_HOURS, is_low / _MAX_LOW_HOURS)
        decay = np.where(deviation >= -ELEVATED_LOG_RATIO, 0.5, 1)
        evidence = self._history.accumulate_sum("low_evidence", increments, decay)
        return is_dip, (deviation < -ELEVATED_LOG_RATIO) & (evidence > 0.999)

    def _find_unconfirmed_rises(
        self, comparison: NeighborComparison, value: Floats, count: Floats
    ) -> Mask:
        """Find steep rises that rest on one reading, where too few neighbors report to compare."""
        logs, neighbors = comparison.logs, comparison.neighbors
        previous = self._history.get_previous("previous_log", logs)
        reference = np.fmax(previous, neighbors.maximum)
        is_steep = (logs - reference > np.log(SPIKE_RATIO)) & (reference > 0)
        is_steep &= value - to_concentration(reference) > _MIN_UNCONFIRMED_RISE_PM25
        is_unconfirmed: Mask = is_steep & (count == 1) & (neighbors.count < 2)
        return is_unconfirmed
