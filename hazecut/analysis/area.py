"""Fit the mapped area to the sensors, and validate it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hazecut.analysis.options import AnalysisOptions
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Area, Location
from hazecut_core.readers.sensors.locations import SWAPPED_COORDINATES_HINT

MAX_SIZE_KM = 1000


def choose_area(locations: Sequence[Location], options: AnalysisOptions) -> Area:
    """Return the area of `options`, with an unset `centre` or `size_km` fitted to `locations`."""
    size_km, cells = options.size_km, options.cells
    if not 3 <= cells <= 100:
        raise HazecutError(f"--cells must be from 3 to 100, not {cells}")
    if size_km is not None and not 0.1 <= size_km <= MAX_SIZE_KM:
        raise HazecutError(f"--size-km must be from 0.1 to {MAX_SIZE_KM}, not {size_km:g}")
    area = Area.fit_to_locations(locations, cells)
    if options.centre is not None:
        area = Area(options.centre, size_km or MAX_SIZE_KM, cells)
        check_sensor_in_area(area, locations)
        max_extent_km = _compute_extents_km(area, locations).max()
        area = replace(area, size_km=max(1.0, float(np.ceil(max_extent_km * 20) / 10)))
    area = replace(area, size_km=size_km or area.size_km)
    if area.size_km > MAX_SIZE_KM:
        lat, lon = np.median([(location.lat, location.lon) for location in locations], axis=0)
        farthest = locations[int(_compute_extents_km(Area((lat, lon), 1), locations).argmax())]
        raise HazecutError(
            f"the sensors span {area.size_km:,.0f} km, and the limit is {MAX_SIZE_KM:,}; check "
            f"{farthest.sensor} at lat {farthest.lat:g}, lon {farthest.lon:g}, "
            "or give --centre and --size-km"
        )
    check_sensor_in_area(area, locations)
    return area


def check_sensor_in_area(area: Area, locations: Sequence[Location]) -> None:
    """Raise if `area` contains none of `locations`."""
    extents_km = _compute_extents_km(area, locations)
    if extents_km.min() <= area.size_km / 2:
        return
    swapped_locations = [
        replace(location, lat=location.lon, lon=location.lat) for location in locations
    ]
    is_swapped = _compute_extents_km(area, swapped_locations).min() <= area.size_km / 2
    lat, lon = area.centre
    raise HazecutError(
        f"no sensor is within the {area.size_km:g} km around {lat:g},{lon:g}: "
        + (
            f"latitude and longitude, there or in the positions, {SWAPPED_COORDINATES_HINT}"
            if is_swapped
            else f"the nearest is {extents_km.min():,.1f} km from the centre"
        )
    )


def _compute_extents_km(area: Area, locations: Sequence[Location]) -> NDArray[np.float64]:
    """Return each location's Chebyshev distance from the center of `area`."""
    offsets = area.compute_offsets_km(
        [location.lat for location in locations], [location.lon for location in locations]
    )
    return np.asarray(np.abs(offsets).max(axis=1))
