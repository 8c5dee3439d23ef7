"""The stateless comparison of each sensor with its neighbors, for hours and current conditions.

Arrays are rows × sensors. Ratios are differences of `to_log` values: 0.7 is a factor of 2.
"""

from dataclasses import dataclass

import numpy as np

from hazecut_core.analysis.levels import to_concentration, to_log
from hazecut_core.analysis.quality.neighbors import NeighborIndex, NeighborStatistics
from hazecut_core.analysis.state import Floats, Mask

MIN_DIFFERENCE_PM25 = 12.0  # From the neighbors' median, in µg/m³, for any outlier.
OUTLIER_LOG_RATIO = 0.8  # Above the neighbors' range: starts a `local` run.
ELEVATED_LOG_RATIO = 0.35  # Outside the neighbors' range: continues a run.
SMOKE_LOG_SPREAD = 0.6  # A neighbors' range this wide means that several of them see smoke.

_PLUME_LOG_SPREAD = 1.0  # A range this wide means smoke at the adjacent sensors too.
_EXTREME_LOG_RATIO = 1.4  # Above every neighbor: an outlier however much they differ.
_SPREAD_FACTOR = 1.5


@dataclass(frozen=True)
class NeighborComparison:
    logs: Floats
    neighbors: NeighborStatistics  # Of `logs`.
    deviation: Floats  # Of `logs` from the neighbors' range: negative below it, 0 inside it.
    difference: Floats  # From the neighbors' median, in µg/m³.
    shared_rise: Floats  # Over the neighbors' low, as far as two of them share it.
    near_plume: Mask
    is_outlier: Mask  # In either direction, among neighbors that agree with each other.
    is_extreme: Mask
    is_supported: Mask

    @property
    def is_local(self) -> Mask:
        """Far above the neighbors, none of which supports the value."""
        return (self.is_outlier & (self.deviation > 0) | self.is_extreme) & ~self.is_supported


def compare_with_neighbors(values: Floats, index: NeighborIndex) -> NeighborComparison:
    """Compare `values` (corrected PM2.5 in µg/m³, NaN if absent) with the neighbors in `index`.

    A sensor with fewer than two reporting neighbors is never an outlier.
    """
    logs = to_log(values)
    neighbors = index.compute_statistics(logs)
    deviation = logs - logs.clip(neighbors.low, neighbors.high)
    difference = values - to_concentration(neighbors.median)
    shared_rise = np.minimum(logs, neighbors.high) - neighbors.low
    in_plume = shared_rise > _PLUME_LOG_SPREAD
    near_plume = in_plume | (index.count_neighbors(in_plume) > 0)

    spread = neighbors.high - neighbors.low
    # If one neighbor is far above the rest, a smaller rise of a second one indicates smoke.
    has_high_neighbor = neighbors.maximum - neighbors.low > _PLUME_LOG_SPREAD
    in_smoke = spread >= np.where(has_high_neighbor, SMOKE_LOG_SPREAD / 2, SMOKE_LOG_SPREAD)
    is_comparable = (neighbors.count >= 2) & (np.abs(difference) > MIN_DIFFERENCE_PM25)
    is_outside = np.abs(deviation) > np.maximum(_SPREAD_FACTOR * spread, OUTLIER_LOG_RATIO)
    return NeighborComparison(
        logs,
        neighbors,
        deviation,
        difference,
        shared_rise,
        near_plume,
        is_outlier=is_comparable & is_outside & ~in_smoke & ~near_plume,
        is_extreme=is_comparable & (logs - neighbors.maximum > _EXTREME_LOG_RATIO),
        is_supported=find_supported(deviation, neighbors, logs, index),
    )


def find_supported(
    deviation: Floats,
    neighbors: NeighborStatistics,
    supporter_logs: Floats,
    index: NeighborIndex,
) -> Mask:
    """Find elevated sensors with an adjacent one that is elevated by at least half as much.

    `supporter_logs` is NaN for a sensor that must not count as support.
    """
    rows, columns = np.nonzero(deviation > ELEVATED_LOG_RATIO)
    rise = index.find_adjacent_maximum(supporter_logs, rows, columns)
    rise -= neighbors.high[rows, columns]
    is_supported = np.zeros(deviation.shape, bool)
    is_supported[rows, columns] = rise > np.maximum(
        deviation[rows, columns] / 2, ELEVATED_LOG_RATIO
    )
    return is_supported
