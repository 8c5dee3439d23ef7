"""Pool per-sensor changes into 5 × 5 zones, giving a level change and a pattern change."""

import numpy as np

from hazecut_core.analysis.geometry import compute_cell_coordinates, compute_distances
from hazecut_core.analysis.state import Floats

_ZONES = compute_cell_coordinates(5, 5)
_KERNEL_SIGMA = 0.15  # Relative to the area's side.
_MIN_WEIGHT = 1e-3  # A zone far from all sensors gets their unweighted mean.


class Zones:
    def __init__(self, coordinates: Floats) -> None:
        self._weights = (
            np.exp(-0.5 * (compute_distances(coordinates, _ZONES) / _KERNEL_SIGMA) ** 2)
            + _MIN_WEIGHT
        )

    def compute_level_and_pattern(self, changes: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance over zones of `changes`, whose last axis is sensors.

        The minimum and maximum are winsorized, so one sensor among several cannot cause a change.
        Both results are NaN where all `changes` are.
        """
        is_valid = ~np.isnan(changes)
        pairs = np.zeros((*changes.shape[:-1], 2, changes.shape[-1]))
        values = pairs[..., 0, :]
        np.copyto(values, changes, where=is_valid)
        pairs[..., 1, :] = is_valid
        if changes.shape[-1] > 1:
            ranked = np.sort(values)
            limit = np.where(is_valid.sum(axis=-1, keepdims=True) > 1, 0, np.inf)
            np.maximum(values, np.minimum(ranked[..., 1:2], -limit), out=values)
            np.minimum(values, np.maximum(ranked[..., -2:-1], limit), out=values)
        pooled = pairs @ self._weights
        with np.errstate(invalid="ignore"):
            zones = pooled[..., 0, :] / pooled[..., 1, :]
        level = zones.sum(axis=-1) / len(_ZONES)
        return level, ((zones - level[..., None]) ** 2).sum(axis=-1) / len(_ZONES)
