"""Sensor locations, and the square grid that covers a site."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

KM_PER_DEGREE = 111.195
_MIN_MARGIN_KM = 5.0

Role = Literal["", "reference", "weather"]


@dataclass(frozen=True)
class Location:
    """A sensor's position in degrees, valid from `since` until the sensor's next location.

    `since` is Unix seconds; None means from the start. The field names are stored names.
    """

    sensor: str
    lat: float
    lon: float
    since: int | None = None
    role: Role = ""  # Empty for an ordinary sensor.
    name: str = ""  # For people; empty if the sensors file gives none.


def locate_sensors(locations: Iterable[Location], time: float = math.inf) -> dict[str, Location]:
    """Map each sensor to its location at `time` (Unix seconds), by default to its latest one.

    A sensor whose first location starts after `time` is omitted.
    """
    oldest_first = sorted(locations, key=lambda location: location.since or 0)
    return {location.sensor: location for location in oldest_first if (location.since or 0) <= time}


@dataclass(frozen=True)
class Area:
    """A square of side `size_km` at `centre` (lat, lon), divided into `cells` × `cells` cells.

    The field names are settings, and part of the stored config hash.
    """

    centre: tuple[float, float]
    size_km: float
    cells: int = 10

    @classmethod
    def fit_to_locations(cls, locations: Sequence[Location], cells: int = 10) -> "Area":
        """Return the smallest square, rounded up to 100 m and at least 1 km, over `locations`."""
        lats = [location.lat for location in locations]
        lons = [location.lon for location in locations]
        center = (round((min(lats) + max(lats)) / 2, 5), round((min(lons) + max(lons)) / 2, 5))
        max_offset_km = float(np.abs(cls(center, 1.0).compute_offsets_km(lats, lons)).max())
        return cls(center, max(1.0, math.ceil(max_offset_km * 20) / 10), cells)

    @property
    def lat(self) -> NDArray[np.float64]:
        """The latitude of each row's center, north first."""
        return self.centre[0] - self._compute_cell_offsets_km() / KM_PER_DEGREE

    @property
    def lon(self) -> NDArray[np.float64]:
        """The longitude of each column's center, west first."""
        return self.centre[1] + self._compute_cell_offsets_km() / self._compute_km_per_degree_east()

    def compute_offsets_km(self, lat: ArrayLike, lon: ArrayLike) -> NDArray[np.float64]:
        """Project `lat` and `lon` (degrees) to km east and north of the center, on a last axis.

        The projection is equirectangular, which is accurate at the scale of a town.
        """
        east = (np.asarray(lon) - self.centre[1] + 180) % 360 - 180
        north = np.asarray(lat) - self.centre[0]
        return np.stack([east * self._compute_km_per_degree_east(), north * KM_PER_DEGREE], axis=-1)

    def find_outside(self, offsets_km: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Mark the `offsets_km` beyond the area by more than half its side, and more than 5 km."""
        max_offset_km = self.size_km / 2 + max(self.size_km / 2, _MIN_MARGIN_KM)
        is_outside: NDArray[np.bool_] = np.abs(offsets_km).max(axis=1) > max_offset_km
        return is_outside

    def _compute_cell_offsets_km(self) -> NDArray[np.float64]:
        return ((np.arange(self.cells) + 0.5) / self.cells - 0.5) * self.size_km

    def _compute_km_per_degree_east(self) -> float:
        return KM_PER_DEGREE * math.cos(math.radians(self.centre[0]))
