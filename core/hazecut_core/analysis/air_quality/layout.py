"""The geometry of a set of sensors, cached because it changes far less often than their values."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from hazecut_core.analysis.gridding.grid import Grid
from hazecut_core.analysis.quality.neighbors import NeighborIndex
from hazecut_core.analysis.settings import GriddingName
from hazecut_core.model.locations import Area, Location


class SensorLayout:
    """Arrays have one entry for each of `locations`."""

    def __init__(self, area: Area, locations: Sequence[Location], gridding: GriddingName) -> None:
        offsets = area.compute_offsets_km([p.lat for p in locations], [p.lon for p in locations])
        self.is_outside = area.find_outside(offsets)
        self.inside_indices = np.flatnonzero(~self.is_outside)
        if len(self.inside_indices):
            self.neighbors = NeighborIndex(offsets[self.inside_indices])
            self.grid = Grid(area, offsets[self.inside_indices] / area.size_km, gridding)


@lru_cache(maxsize=1024)
def get_layout_builder(
    _site_name: str, area: Area, gridding: GriddingName
) -> Callable[[tuple[Location, ...]], SensorLayout]:
    """Each site has its own small cache: a large site's layout takes megabytes, and every sensor
    that goes stale or returns makes a new one."""
    return lru_cache(maxsize=2)(partial(SensorLayout, area, gridding=gridding))
