"""Statistics of each sensor's nearest neighbors. Arrays are rows (hours) × sensors."""

from dataclasses import dataclass

import numpy as np

from hazecut_core.analysis.geometry import compute_distances
from hazecut_core.analysis.state import Floats, Indices, Mask

_NEIGHBOR_COUNT = 8


@dataclass(frozen=True)
class NeighborStatistics:
    """Order statistics of the neighbors that have a value; NaN where `count` is 0.

    `low` and `high` exclude the minimum and maximum of four or more values, which may be faulty.
    """

    count: Indices
    low: Floats
    median: Floats
    high: Floats
    maximum: Floats


class NeighborIndex:
    """The nearest neighbors of sensors at `offsets_km`, a sensors × 2 array of east and north."""

    def __init__(self, offsets_km: Floats) -> None:
        distance_km = compute_distances(offsets_km, offsets_km)
        np.fill_diagonal(distance_km, np.inf)
        neighbor_count = min(_NEIGHBOR_COUNT, len(offsets_km) - 1)
        self._nearest = distance_km.argpartition(neighbor_count, axis=1)[:, :neighbor_count].copy()
        self._adjacent = _build_symmetric_adjacency(self._nearest)
        two_nearest_km = np.sort(np.take_along_axis(distance_km, self._nearest, axis=1))[:, :2]
        # The distance to the second nearest neighbor, or to the only one, or 0.
        self.spacing_km: Floats = two_nearest_km.max(axis=1, initial=0)

    def count_neighbors(self, mask: Mask) -> Indices:
        """Count each sensor's neighbors for which `mask` is true."""
        counts: Indices = mask.take(self._nearest.T, axis=1).sum(axis=1, dtype=np.uint8)
        return counts.astype(np.intp)

    def compute_statistics(self, values: Floats) -> NeighborStatistics:
        count = self.count_neighbors(~np.isnan(values))
        if not self._nearest.size:
            return NeighborStatistics(count, *[np.full(values.shape, np.nan)] * 4)
        ranked = np.sort(values.take(self._nearest, axis=1))  # NaN sorts last.
        starts = np.arange(0, ranked.size, ranked.shape[2]).reshape(count.shape)
        last, trim = np.maximum(count - 1, 0), count >= 4
        low, lower, upper, high, maximum = (
            ranked.take(starts + rank) for rank in (trim, last >> 1, count >> 1, last - trim, last)
        )
        return NeighborStatistics(count, low, (lower + upper) / 2, high, maximum)

    def find_adjacent_maximum(self, values: Floats, rows: Indices, columns: Indices) -> Floats:
        """For each (row, column), the maximum of `values` over that sensor's neighbors and the
        sensors whose neighbor it is; -inf if none has a value."""
        adjacent = self._adjacent[columns]
        candidates = np.where(adjacent >= 0, values[rows[:, None], adjacent], np.nan)
        maximum: Floats = np.fmax.reduce(candidates, axis=1, initial=-np.inf)
        return maximum


def _build_symmetric_adjacency(nearest: Indices) -> Indices:
    """Each sensor's row of `nearest` plus the sensors whose row contains it, padded with -1."""
    sensor_count, neighbor_count = nearest.shape
    sources, targets = np.arange(sensor_count).repeat(neighbor_count), nearest.ravel()
    edges = np.union1d(sources * sensor_count + targets, targets * sensor_count + sources)
    sources, targets = np.divmod(edges, sensor_count)
    slots = np.arange(len(edges)) - sources.searchsorted(sources)
    adjacent = np.full((sensor_count, slots.max(initial=-1) + 1), -1, np.intp)
    adjacent[sources, slots] = targets
    return adjacent
