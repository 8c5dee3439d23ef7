"""Find the location that each reading or sensor-hour belongs to."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.state import Indices, Mask
from hazecut_core.model.locations import Location

NO_LOCATION = -1

_KEY_STRIDE = 2**40  # Exceeds any Unix time, so that (sensor, time) packs into one sort key.


class LocationIndex:
    """A location index refers to `locations`, which is sorted by sensor and `since`."""

    def __init__(self, locations: Sequence[Location]) -> None:
        self.locations = sorted(locations, key=lambda each: (each.sensor, each.since or 0))
        self._first_indices: dict[str, int] = {}
        for index, location in enumerate(self.locations):
            self._first_indices.setdefault(location.sensor, index)
        keys = [
            self._first_indices[location.sensor] * _KEY_STRIDE + (location.since or 0)
            for location in self.locations
        ]
        self._keys = np.array(keys, np.int64)

    def locate_rows(self, time: NDArray[np.int64], sensors: pl.Series) -> Indices:
        """Return each row's location index, or `NO_LOCATION`.

        This is the vectorized form of `locate_sensors`. `time` is in Unix seconds.
        """
        first_indices = map(self._first_indices.get, sensors, repeat(NO_LOCATION))
        first = np.fromiter(first_indices, np.intp, len(sensors))
        latest = self._keys.searchsorted(first * _KEY_STRIDE + time, "right") - 1
        return np.where((latest >= first) & (first != NO_LOCATION), latest, NO_LOCATION)

    def find_role(self, role: str) -> Mask:
        """Mark the location indices that have `role`. `NO_LOCATION` indexes an extra False."""
        return np.array([*(location.role == role for location in self.locations), False])
