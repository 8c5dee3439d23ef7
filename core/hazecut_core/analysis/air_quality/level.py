"""The level of a map: the concentration to which alert thresholds and categories apply."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.episodes.segmentation import compute_map_means


class MapLevel(NamedTuple):
    mean: float
    level: float
    cell: tuple[int, int] | None  # Row and column of `level`; None where `level` is the mean.


def compute_levels(
    maps: NDArray[np.float32], support: NDArray[np.uint8], cell_sensors: int
) -> NDArray[np.float64]:
    """A map's level is its mean, or a higher cell whose `support` is at least `cell_sensors`."""
    highest = maps.max(axis=(1, 2), initial=0, where=support >= cell_sensors)
    levels: NDArray[np.float64] = np.maximum(
        compute_map_means(maps), highest.astype(np.float64).round(2)
    )
    return levels


def compute_level(
    pm25: NDArray[np.float32], support: NDArray[np.uint8], cell_sensors: int
) -> MapLevel:
    """Compute one map's mean and level, and locate the level."""
    mean = float(compute_map_means(pm25[np.newaxis])[0])
    level = float(compute_levels(pm25[np.newaxis], support[np.newaxis], cell_sensors)[0])
    if level <= mean:
        return MapLevel(mean, mean, None)
    index = int(np.where(support >= cell_sensors, pm25, 0).argmax())
    return MapLevel(mean, level, divmod(index, pm25.shape[1]))
