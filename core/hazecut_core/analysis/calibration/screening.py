"""Screen a day's paired hours for faults of the sensor or the reference.

Arrays are sensors × 24 hours, in µg/m³.
"""

import numpy as np

from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.state import Floats, Mask

_MAX_RAW_PM25 = 9999.0
_MIN_ERROR_CODE_PM25 = 985.0  # Beta attenuation monitors report a fault as their full scale.
_MIN_DAY_HOURS = 4
_MAX_HOUR_LOG_RATIO = float(np.log(5))  # From the day's median ratio of sensor to reference.
_MAX_DAY_LOG_RATIO = float(np.log(3))
_MIN_DAY_CORRELATION, _MAX_DAY_SIGMAS = 0.5, 2.5


def find_usable_hours(raw: Floats, reference: Floats) -> Mask:
    """Exclude absent values (NaN), error codes, runs of one value and isolated gross errors."""
    is_usable = (raw >= 0) & (raw < _MAX_RAW_PM25)
    is_usable &= (reference >= 0) & (reference < _MIN_ERROR_CODE_PM25)
    is_usable &= ~_find_runs(np.stack([raw, reference])).any(axis=0)
    ratio = to_log(np.where(is_usable, raw, np.nan)) - to_log(np.maximum(reference, 0))
    median = np.sort(ratio)[np.arange(len(raw)), is_usable.sum(axis=1) // 2]
    is_usable &= np.abs(ratio - median[:, None]) < _MAX_HOUR_LOG_RATIO
    is_usable &= is_usable.sum(axis=1, keepdims=True) >= _MIN_DAY_HOURS
    return is_usable


def find_implausible_days(
    raw: Floats, predicted: Floats, reference: Floats, is_usable: Mask, variance: Floats
) -> Mask:
    """Find the sensors whose reference is far from both `raw` and `predicted` on this day: by a
    large factor, or by several times the fit's usual error while not varying with the sensor.

    `variance` is that of the fit's residuals, on the square root scale.
    """
    weights = is_usable / np.maximum(is_usable.sum(axis=1, keepdims=True), 1)
    values = np.stack([raw, predicted, reference])
    mean_logs = (to_log(values) * weights).sum(axis=2)
    is_scaled = np.abs(mean_logs[:2] - mean_logs[2]).min(axis=0) > _MAX_DAY_LOG_RATIO
    roots = np.sqrt(values)
    error = ((roots[:2] - roots[2]) ** 2 * weights).sum(axis=2).min(axis=0)
    roots -= (roots * weights).sum(axis=2, keepdims=True)
    raw_variance, _, reference_variance = (roots**2 * weights).sum(axis=2)
    covariance = (roots[0] * roots[2] * weights).sum(axis=1)
    is_unrelated = covariance <= _MIN_DAY_CORRELATION * np.sqrt(raw_variance * reference_variance)
    is_implausible: Mask = is_scaled | is_unrelated & (error > _MAX_DAY_SIGMAS**2 * variance)
    return is_implausible


def _find_runs(values: Floats) -> Mask:
    """Mark runs of four or more equal values on the last axis, and days with only one value."""
    is_repeat = values[..., 1:] == values[..., :-1]
    starts_run = is_repeat[..., :-2] & is_repeat[..., 1:-1] & is_repeat[..., 2:]
    in_run = np.zeros(values.shape, bool)
    for offset in range(4):
        in_run[..., offset : offset + starts_run.shape[-1]] |= starts_run
    in_run |= (np.fmin.reduce(values, axis=-1) == np.fmax.reduce(values, axis=-1))[..., None]
    return in_run
