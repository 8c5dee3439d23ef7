"""An area's grid for a fixed set of sensors: its maps, and the sensor support of each cell."""

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.geometry import compute_cell_coordinates
from hazecut_core.analysis.gridding.interpolation import METHODS
from hazecut_core.analysis.settings import GriddingName
from hazecut_core.analysis.state import Floats, Mask
from hazecut_core.model.locations import Area

_SUPPORT_RADIUS = 0.2  # Relative to the area's side.
_MIN_SUPPORT_RADIUS_KM = 1.0


class Grid:
    """`coordinates` is sensors × 2: east and north of the center, relative to the area's side."""

    def __init__(self, area: Area, coordinates: Floats, method: GriddingName) -> None:
        self._shape = (-1, area.cells, area.cells)
        cells = compute_cell_coordinates(area.cells, area.cells)
        radius = max(_SUPPORT_RADIUS, _MIN_SUPPORT_RADIUS_KM / area.size_km)
        east_squared = (coordinates[:, :1] - cells[: area.cells, 0]) ** 2
        north_squared = (coordinates[:, 1:] - cells[:: area.cells, 1]) ** 2
        in_radius = east_squared[:, None, :] <= radius**2 - north_squared[:, :, None]
        self._in_radius = in_radius.reshape(len(coordinates), -1).astype(np.float32)
        self._method = METHODS[method](coordinates, cells)

    def compute_maps(self, values: Floats, scatter: Floats) -> NDArray[np.float32]:
        """Interpolate `values` (hours × sensors) to maps, rounded to 0.01 µg/m³."""
        cells = self._method.estimate_cells(values, scatter)
        return cells.round(2).astype(np.float32).reshape(self._shape)

    def compute_support(self, is_used: Mask) -> NDArray[np.uint8]:
        """Count the `is_used` sensors within the support radius of each cell, up to 255."""
        counts: NDArray[np.float32] = np.minimum(is_used.astype(np.float32) @ self._in_radius, 255)
        return counts.astype(np.uint8).reshape(self._shape)
