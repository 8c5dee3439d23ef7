"""Pair sensors with reference monitors, and date the replacements of sensors."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.location_index import LocationIndex
from hazecut_core.analysis.state import Indices
from hazecut_core.model.locations import Area, Location

MAX_COLLOCATION_KM = 0.1


def has_reference(locations: Sequence[Location]) -> bool:
    return any(location.role == "reference" for location in locations)


def compute_installation_times(index: LocationIndex) -> NDArray[np.int64]:
    """Return the time of the last replacement up to each location, or 0.

    A replacement repeats the sensor's previous position and role, as `node add --replace` does.
    `NO_LOCATION` indexes an extra 0.
    """
    times = np.zeros(len(index.locations) + 1, np.int64)
    for row, location in enumerate(index.locations[1:], 1):
        previous = index.locations[row - 1]
        if location.sensor == previous.sensor:
            before, after = ((each.lat, each.lon, each.role) for each in (previous, location))
            times[row] = (location.since or 0) if before == after else times[row - 1]
    return times


class CollocationIndex:
    def __init__(self, index: LocationIndex) -> None:
        locations = index.locations
        lats, lons = [each.lat for each in locations], [each.lon for each in locations]
        is_sensor, links = index.find_role("")[:-1], []
        for row in np.flatnonzero(index.find_role("reference")).tolist():
            offsets = Area((lats[row], lons[row]), 1).compute_offsets_km(lats, lons)
            distance_km = np.hypot(*offsets.T)
            for near in np.flatnonzero(is_sensor & (distance_km <= MAX_COLLOCATION_KM)).tolist():
                links.append((near, row, distance_km[near]))
        schema = {"location": int, "reference_location": int, "distance_km": float}
        self._links = pl.DataFrame(links, schema, orient="row")
        self._is_linked = np.zeros(len(locations) + 1, bool)
        self._is_linked[[row for link in links for row in link[:2]]] = True

    def pair_rows(self, time: NDArray[np.int64], location_indices: Indices) -> tuple[Indices, ...]:
        """Return the rows of collocated sensor-hours in order, and for each the row of the nearest
        reference that reports in that hour."""
        rows = np.flatnonzero(self._is_linked[location_indices])
        hours = pl.LazyFrame({"row": rows, "time": time[rows], "location": location_indices[rows]})
        references = hours.rename({"row": "reference_row", "location": "reference_location"})
        pairs = (
            hours.join(self._links.lazy(), on="location")
            .join(references, on=["time", "reference_location"])
            .sort("row", "distance_km", "reference_row")
            .filter(pl.col("row").is_first_distinct())
            .collect()
        )
        return pairs["row"].to_numpy(), pairs["reference_row"].to_numpy()
