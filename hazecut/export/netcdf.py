"""Export frames as NetCDF that follows the CF conventions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import netcdf_file

from hazecut.export.conversions import fill_missing_hours
from hazecut.export.selection import Selection
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR
from hazecut_core.readers.limits import MAX_FRAME_CELLS

_FRAME_DIMENSIONS = ("time", "lat", "lon")


def write_frames(selection: Selection, path: Path) -> int:
    """Write the frames of `selection` to `path`, and return the hour count, including gaps."""
    site, frames = selection.site, selection.read_frames()
    if not len(frames.time):
        return 0
    period = int(frames.time[0]), int(frames.time[-1]) + HOUR
    hours = (np.arange(*period, HOUR) // HOUR).astype(np.int32)
    if (cell_count := len(hours) * site.cells**2) > MAX_FRAME_CELLS:
        raise HazecutError(
            f"one file holds up to {MAX_FRAME_CELLS:,} cells, not {cell_count:,}; "
            "give --from and --to"
        )
    time = {"units": "hours since 1970-01-01 00:00:00", "calendar": "standard"}
    pm25 = {
        "standard_name": "mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air",
        "long_name": "PM2.5",
        "units": "ug m-3",
        "cell_methods": "time: mean",
        "_FillValue": np.float32("nan"),
    }
    level = {"long_name": "PM2.5 level, 1 to 10", "units": "1", "_FillValue": np.int8(0)}
    variables: dict[str, tuple[tuple[str, ...], NDArray[Any], Mapping[str, object]]] = {
        "time": (("time",), hours, time | {"standard_name": "time", "bounds": "time_bounds"}),
        "time_bounds": (("time", "ends"), np.stack([hours, hours + 1], axis=1), {}),
        "lat": (("lat",), site.area.lat, {"standard_name": "latitude", "units": "degrees_north"}),
        "lon": (("lon",), site.area.lon, {"standard_name": "longitude", "units": "degrees_east"}),
        "pm25": (
            _FRAME_DIMENSIONS,
            fill_missing_hours(frames.time, frames.pm25, period, np.nan),
            pm25,
        ),
        "level": (
            _FRAME_DIMENSIONS,
            fill_missing_hours(frames.time, frames.level, period, 0).astype(np.int8),
            level,
        ),
    }
    with netcdf_file(path, "w", version=2) as file:
        file.Conventions = "CF-1.8"
        file.title = f"Hourly PM2.5 in {site.name}".encode()
        file.source = "hazecut"
        for name, size in zip(
            (*_FRAME_DIMENSIONS, "ends"), (len(hours), site.cells, site.cells, 2), strict=True
        ):
            file.createDimension(name, size)
        for name, (dimensions, values, attributes) in variables.items():
            variable = file.createVariable(name, values.dtype, dimensions)
            variable[:] = values
            for attribute, value in attributes.items():
                setattr(variable, attribute, value)
    return len(hours)
