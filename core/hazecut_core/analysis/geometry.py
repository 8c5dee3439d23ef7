"""Geometry of coordinates: offsets east and north of an area's center, in sides of the area."""

import numpy as np

from hazecut_core.analysis.state import Floats


def compute_cell_coordinates(row_count: int, column_count: int) -> Floats:
    """Return the coordinates of each cell's center, row by row from the north-west."""
    east, south = np.meshgrid(
        (np.arange(column_count) + 0.5) / column_count, (np.arange(row_count) + 0.5) / row_count
    )
    return np.stack([east.ravel() - 0.5, 0.5 - south.ravel()], axis=1)


def compute_distances(coordinates: Floats, other_coordinates: Floats) -> Floats:
    """Return the distance from each of `coordinates` (rows) to each of `other_coordinates`."""
    east = coordinates[:, :1] - other_coordinates[:, 0]
    north = coordinates[:, 1:] - other_coordinates[:, 1]
    distances: Floats = np.sqrt(east * east + north * north)
    return distances


def project_rows(rows: Floats, matrix: Floats) -> Floats:
    """Compute `rows @ matrix` row by row, because BLAS rounding depends on the batch size."""
    return (rows[..., None, :] @ matrix)[..., 0, :]
