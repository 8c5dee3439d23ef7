"""The quantity registry. Nodes bundle this module, so it imports only the standard library.

The wire format, the store's tables, unit conversion and hourly means take their lists from here.
A name is a JSON key and a stored field, and the order is that of exported columns: append only.
"""

from typing import Literal, NamedTuple

Unit = Literal["ug/m3", "/dl", "%", "C", "m/s", "deg", "mm", "hPa", "m"]
# "despiked_mean" excludes a single outlying reading of the hour.
Averaging = Literal["mean", "despiked_mean"]


class Quantity(NamedTuple):
    """A measured quantity. A value outside [`minimum`, `maximum`] is a device's error marker."""

    name: str
    unit: Unit
    minimum: float
    maximum: float
    averaging: Averaging | None = None  # None: stored in readings only, with no hourly mean.
    molar_mass: float | None = None  # Of a gas, in g/mol: converts ppb and ppm to `unit`.


QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("pm1", "ug/m3", 0.0, 1e4, "mean"),
        Quantity("pm25", "ug/m3", 0.0, 1e4, "despiked_mean"),
        Quantity("pm10", "ug/m3", 0.0, 1e4, "mean"),
        Quantity("pm1_cf1", "ug/m3", 0.0, 1e4),
        Quantity("pm25_cf1", "ug/m3", 0.0, 1e4, "despiked_mean"),
        Quantity("pm10_cf1", "ug/m3", 0.0, 1e4),
        Quantity("n0_3", "/dl", 0.0, 1e7),
        Quantity("n0_5", "/dl", 0.0, 1e7),
        Quantity("n1", "/dl", 0.0, 1e7),
        Quantity("n2_5", "/dl", 0.0, 1e7),
        Quantity("n5", "/dl", 0.0, 1e7),
        Quantity("n10", "/dl", 0.0, 1e7),
        Quantity("humidity", "%", 0.0, 100.0, "mean"),
        Quantity("temperature", "C", -90.0, 100.0),
        Quantity("so2", "ug/m3", 0.0, 1e6, "mean", molar_mass=64.066),
        Quantity("no2", "ug/m3", 0.0, 1e6, "mean", molar_mass=46.006),
        Quantity("no", "ug/m3", 0.0, 1e6, "mean", molar_mass=30.006),
        Quantity("nox", "ug/m3", 0.0, 1e6, "mean", molar_mass=46.006),  # Expressed as NO2.
        Quantity("o3", "ug/m3", 0.0, 1e6, "mean", molar_mass=47.998),
        Quantity("co", "ug/m3", 0.0, 1e6, "mean", molar_mass=28.010),
        Quantity("wind_speed", "m/s", 0.0, 115.0),
        Quantity("wind_direction", "deg", 0.0, 360.0),  # Where the wind comes from.
        Quantity("precipitation", "mm", 0.0, 900.0),  # In the reading's period.
        Quantity("pressure", "hPa", 300.0, 1100.0),
        Quantity("boundary_layer_height", "m", 0.0, 9000.0),
        Quantity("dew_point", "C", -90.0, 60.0),
    )
}

# PM2.5 is first, as in the columns of `sensor_hour`.
AVERAGED_QUANTITIES = (
    "pm25",
    *(name for name, quantity in QUANTITIES.items() if quantity.averaging and name != "pm25"),
)
DESPIKED_QUANTITIES = tuple(
    name for name, quantity in QUANTITIES.items() if quantity.averaging == "despiked_mean"
)
GASES = tuple(name for name, quantity in QUANTITIES.items() if quantity.molar_mass)
PARTICLE_MASSES = tuple(
    name for name, quantity in QUANTITIES.items() if quantity.unit == "ug/m3" and name not in GASES
)
WEATHER_QUANTITIES = tuple(
    name for name, quantity in QUANTITIES.items() if quantity.unit not in ("ug/m3", "/dl")
)
PARTICLE_COUNTS = tuple(name for name, quantity in QUANTITIES.items() if quantity.unit == "/dl")
