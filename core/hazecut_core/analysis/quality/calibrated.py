"""The flags of reference monitors and of calibrated sensors. Arrays are hours × sensors."""

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.records import CalibrationKind
from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.quality.comparison import ELEVATED_LOG_RATIO, compare_with_neighbors
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.quality.neighbors import NeighborIndex
from hazecut_core.analysis.quality.rolling import RollingStatistics
from hazecut_core.analysis.state import Floats, Mask

_DETECTION_LIMIT_PM25 = 5.0  # Of an hourly value of a beta attenuation monitor.
_STUCK_DECIMAL_HOURS, _STUCK_INTEGER_HOURS = 6, 12
_NEIGHBOR_FLAGS = (Flag.DISAGREES, Flag.DIP, Flag.LOCAL)


def find_stuck_references(raw: Floats, history: RollingStatistics) -> Mask:
    """Find long runs of one value above the detection limit. `raw` is NaN for other sensors."""
    is_repeat = raw == history.get_previous("reference_raw", raw)
    repeat_count = history.count_hours("reference_repeats", is_repeat, ~is_repeat & ~np.isnan(raw))
    min_hours = np.where(raw == np.rint(raw), _STUCK_INTEGER_HOURS, _STUCK_DECIMAL_HOURS)
    is_stuck: Mask = (repeat_count + 1 >= min_hours) & (raw > _DETECTION_LIMIT_PM25)
    return is_stuck


def clear_explained_flags(
    flags: NDArray[np.uint8], value: Floats, kind: Floats, paired: Floats, index: NeighborIndex
) -> None:
    """Clear the flags that a sensor with its own fit got from uncalibrated values.

    Such a flag stays only if the calibrated `value` differs from its `paired` reference value, and
    either differs from the calibrated neighbors or is extreme among all.
    """
    is_candidate = (kind == CalibrationKind.FIT) & np.isin(flags, _NEIGHBOR_FLAGS)
    if not len(hours := np.flatnonzero(is_candidate.any(axis=1))):
        return
    value = np.where((flags[hours] == Flag.NONE) | is_candidate[hours], value[hours], np.nan)
    calibrated = compare_with_neighbors(np.where(kind[hours] > 0, value, np.nan), index)
    differs = (np.abs(calibrated.deviation) > ELEVATED_LOG_RATIO) & (calibrated.neighbors.count > 1)
    differs |= compare_with_neighbors(value, index).is_extreme
    differs &= ~(np.abs(to_log(value) - to_log(paired[hours])) < ELEVATED_LOG_RATIO)
    flags[hours] = np.where(is_candidate[hours] & ~differs, Flag.NONE, flags[hours])
