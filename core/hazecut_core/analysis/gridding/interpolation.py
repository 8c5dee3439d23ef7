"""Interpolation methods: ordinary kriging and inverse distance weighting.

`values` is hours × sensors in µg/m³, NaN for an unused sensor; every hour has at least one value.
`scatter`, in the same layout, is each sensor's error variance relative to the median sensor's.
"""

from collections.abc import Iterator

import numpy as np

from hazecut_core.analysis.geometry import compute_distances, project_rows
from hazecut_core.analysis.settings import GriddingName
from hazecut_core.analysis.state import Floats, Indices

# Lengths are relative to the area's side, and variances to the covariance's sill.
_RANGE = 1.0
_MIN_NUGGET, _NUGGET_PER_SCATTER = 0.03, 0.035
_ABSENT_NUGGET = 1e12
_MEAN_VARIANCE = 100.0  # A diffuse prior on the local mean, which gives ordinary kriging.
_MAX_TILE_SENSORS = 64
_MIN_DISTANCE = 1e-3


class InverseDistance:
    """Inverse squared distance weighting from sensors at `coordinates` to `cells`."""

    def __init__(self, coordinates: Floats, cells: Floats) -> None:
        self._weights = np.maximum(compute_distances(coordinates, cells), _MIN_DISTANCE) ** -2

    def estimate_cells(self, values: Floats, scatter: Floats) -> Floats:
        is_used = ~np.isnan(values)
        total = project_rows(np.where(is_used, values, 0), self._weights)
        return total / project_rows(is_used.astype(np.float64), self._weights)


class Kriging:
    """Kriging with one exponential covariance. A sensor's nugget grows with its scatter."""

    def __init__(self, coordinates: Floats, cells: Floats) -> None:
        self._cell_count = len(cells)
        self._tiles = []
        for sensors, tile in _split_tiles(coordinates, cells, np.arange(len(cells))):
            tile_coordinates = coordinates[sensors]
            self._tiles.append(
                (
                    sensors,
                    tile,
                    _compute_covariance(tile_coordinates, tile_coordinates),
                    _compute_covariance(tile_coordinates, cells[tile]),
                )
            )

    def estimate_cells(self, values: Floats, scatter: Floats) -> Floats:
        is_used = ~np.isnan(values)
        mean = (
            np.where(is_used, values, 0).sum(axis=1, keepdims=True) / is_used.sum(axis=1)[:, None]
        )
        anomaly = np.where(is_used, values - mean, 0)[..., None]
        nugget = np.where(is_used, _MIN_NUGGET + _NUGGET_PER_SCATTER * scatter, _ABSENT_NUGGET)
        cells = np.empty((len(values), self._cell_count))
        for sensors, tile, sensor_covariance, cell_covariance in self._tiles:
            systems = np.repeat(sensor_covariance[None], len(values), axis=0)
            diagonal = np.arange(len(sensors))
            systems[:, diagonal, diagonal] += nugget[:, sensors]
            weights = np.asarray(np.linalg.solve(systems, anomaly[:, sensors]), np.float64)
            cells[:, tile] = mean + project_rows(weights[..., 0], cell_covariance)
        # Kriging can overshoot the readings, including below zero.
        minimum, maximum = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        return cells.clip(minimum[:, None], maximum[:, None], out=cells)


METHODS: dict[GriddingName, type[Kriging | InverseDistance]] = {
    "kriging": Kriging,
    "idw": InverseDistance,
}


def _compute_covariance(coordinates: Floats, other_coordinates: Floats) -> Floats:
    return np.exp(compute_distances(coordinates, other_coordinates) / -_RANGE) + _MEAN_VARIANCE


def _split_tiles(
    coordinates: Floats, cells: Floats, tile: Indices
) -> Iterator[tuple[Indices, Indices]]:
    """Yield pairs of sensor and cell indices. `tile` is bisected until its nearest sensors extend
    beyond its corners, so the cost is linear in the sensor count instead of cubic."""
    low, high = cells[tile].min(axis=0), cells[tile].max(axis=0)
    center = (low + high) / 2
    distances = compute_distances(center[None], coordinates)[0]
    if (
        len(tile) == 1
        or len(coordinates) <= _MAX_TILE_SENSORS
        or _is_tile_covered(distances, high - center)
    ):
        yield np.sort(distances.argsort(kind="stable")[:_MAX_TILE_SENSORS]), tile
    else:
        axis = (high - low).argmax()
        first_half = cells[tile, axis] <= center[axis]
        yield from _split_tiles(coordinates, cells, tile[first_half])
        yield from _split_tiles(coordinates, cells, tile[~first_half])


def _is_tile_covered(distances: Floats, corner: Floats) -> bool:
    return bool((distances < 1.3 * np.hypot(*corner)).sum() <= _MAX_TILE_SENSORS)
