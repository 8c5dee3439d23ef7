"""Convert concentrations to the ten levels and to the logarithmic scale."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hazecut_core.analysis.settings import TAIWAN_LEVELS

LEVEL_COUNT = len(TAIWAN_LEVELS)
_LOG_OFFSET = 3.0


def to_levels(pm25: ArrayLike, starts: Sequence[float] = TAIWAN_LEVELS) -> NDArray[np.uint8]:
    """Map `pm25` in µg/m³ to levels 1 to 10, and NaN to 0. `starts` holds each level's inclusive
    lower bound, so 35.9 is level 3."""
    values = np.asarray(pm25, np.float32)
    levels = np.zeros(values.shape, np.uint8)
    for start in starts:
        levels += values >= np.float32(start)
    return levels


def to_log(pm25: ArrayLike) -> NDArray[np.float64]:
    """Map `pm25` in µg/m³ to `log(pm25 + 3)`. The offset damps relative noise in clean air."""
    return np.log(np.asarray(pm25, np.float64) + _LOG_OFFSET)


def to_concentration(logs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Invert `to_log`."""
    return np.exp(logs) - _LOG_OFFSET
