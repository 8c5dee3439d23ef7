"""Name the region of an area that holds a point, a cell or a set of cells."""

import math

import numpy as np
from numpy.typing import NDArray

from hazecut_core.model.locations import Area

_REGION_NAMES = (
    ("north-west", "north", "north-east"),
    ("west", "centre", "east"),
    ("south-west", "south", "south-east"),
)
# Distances from the area's center, in sides of the area.
_CENTER_RADIUS = 0.17
_OUTSKIRTS_RADIUS = 0.3


def describe_region(area: Area, lat: float, lon: float) -> str:
    """Name the ninth of `area` that holds `lat`, `lon` (degrees), or else the nearest ninth."""
    east, north = area.compute_offsets_km(lat, lon) / area.size_km
    return _get_region_name(east, -north)


def describe_cell_region(row: int, column: int, cell_count: int) -> str:
    """Name the ninth that holds the cell at `row`, `column` of `cell_count` cells a side."""
    return _get_region_name((column + 0.5) / cell_count - 0.5, (row + 0.5) / cell_count - 0.5)


def describe_cells_region(mask: NDArray[np.bool_]) -> str:
    """Name the region of the cells that are true in `mask`, a square map with north first.

    Averaging pulls a centroid inwards, so its bearing selects the region, not its position.
    """
    south, east = (np.argwhere(mask) + 0.5).T / len(mask) - 0.5
    if np.hypot(south.mean(), east.mean()) < _CENTER_RADIUS:
        is_ring = np.hypot(south, east).mean() >= _OUTSKIRTS_RADIUS
        return "outskirts" if is_ring else _get_region_name(0, 0)
    return describe_bearing(math.degrees(math.atan2(east.mean(), -south.mean())))


def describe_bearing(degrees: float) -> str:
    """Name the nearest of eight compass points to `degrees`, clockwise from north."""
    bearing = round(degrees / 45) * math.pi / 4
    return _get_region_name(math.sin(bearing), -math.cos(bearing))


def _get_region_name(east: float, south: float) -> str:
    """`east` and `south` are offsets from the center, in sides of the area."""
    column, row = np.digitize([east, south], [-1 / 6, 1 / 6]).tolist()
    name: str = _REGION_NAMES[row][column]
    return name
