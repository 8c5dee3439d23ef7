"""Convert a result's arrays and tables to an xarray dataset."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Area
from hazecut_core.model.quantities import QUANTITIES

if TYPE_CHECKING:
    import xarray

_CF_UNITS = {"C": "degC", "m/s": "m s-1", "deg": "degree"}


def build_dataset(
    quantity: str,
    label: str,
    area: Area,
    time: NDArray[np.int64],
    concentration: NDArray[np.float32],
    level: NDArray[np.uint8],
    geis: NDArray[np.float64],
    episodes: pl.DataFrame,
    weather: pl.DataFrame,
) -> "xarray.Dataset":
    """Return the maps at `time` (Unix seconds), with `concentration` named `quantity`.

    Times are UTC. The columns of `episodes` and `geis` lie along the dimension `episode`.
    """
    try:
        import xarray
    except ModuleNotFoundError:
        raise HazecutError("to_xarray needs xarray: pip install xarray") from None

    frame_dimensions = ("time", "lat", "lon")
    variables: dict[str, Any] = {
        quantity: (frame_dimensions, concentration, {"long_name": label, "units": "ug m-3"}),
        "level": (frame_dimensions, level, {"long_name": f"{label} level, 1 to 10; 0 in a gap"}),
        "gei": (("episode", "lat", "lon"), geis, {"long_name": "The episode's mean level"}),
    }
    # NetCDF has no nullable Boolean.
    for column in episodes.cast({cs.boolean(): pl.Int8}):
        variables[column.name] = ("episode", column.to_numpy())
    hours = pl.DataFrame({"time": time}).with_columns(to_datetime())
    for column in hours.join(weather, on="time", how="left", maintain_order="left").drop("time"):
        if column.count():
            unit = QUANTITIES[column.name].unit
            variables[column.name] = (
                "time",
                column.to_numpy(),
                {"units": _CF_UNITS.get(unit, unit)},
            )
    coordinates = {
        "time": hours["time"].to_numpy(),
        "lat": ("lat", area.lat, {"units": "degrees_north"}),
        "lon": ("lon", area.lon, {"units": "degrees_east"}),
        "episode": np.arange(len(episodes)),
    }
    return xarray.Dataset(variables, coordinates, {"source": "hazecut"})
