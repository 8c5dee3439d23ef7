"""Read sensor locations from a sensors file or from the coordinates in the readings."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import get_args

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.locations import Location, Role
from hazecut_core.readers.headers import ROLE_PATTERNS
from hazecut_core.readers.limits import MAX_SENSORS
from hazecut_core.readers.lists.reader import parse_list_times, read_list
from hazecut_core.readers.numbers import strip_formatting
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.sensors.names import check_decoded, clean_sensor_names
from hazecut_core.readers.summary import describe_first_cell
from hazecut_core.spreadsheet import unescape_formula

MIN_MOVE_DEGREES = 0.001  # About 100 m. Less is GPS jitter.

_COLUMNS = {
    "sensor": ("sensor", "airqualitystationeoicode", *ROLE_PATTERNS["sensor"]),
    "lat": ROLE_PATTERNS["lat"],
    "lon": ROLE_PATTERNS["lon"],
    "since": ("since",),
    "role": ("role",),
    "name": ("name",),
}


def read_locations(
    source: Path | pl.DataFrame, options: ReadOptions | None = None
) -> list[Location]:
    """Read `sensor,lat,lon[,since,role,name]` from `source`, skipping rows without coordinates.

    A sensor's last `role` and `name` apply to all of its locations.
    """
    options = options or ReadOptions()
    rows = read_list(source, _COLUMNS, ["sensor", "lat", "lon"], options)
    rows = rows.filter(pl.any_horizontal(pl.col("lat", "lon").cast(pl.String).str.contains(r"\d")))
    located = parse_coordinates(rows)
    for column in ("lat", "lon"):
        if (invalid := rows.filter(located[column].is_null())).height:
            raise HazecutError(
                f"the {column} of sensor {describe_first_cell(invalid, 'sensor')} is "
                f"{invalid[column][0] or ''!r}, not a number of degrees like 23.97"
            )
    if (unnamed := rows.filter(pl.col("sensor").is_null())).height:
        raise HazecutError(
            f"the position at lat {describe_first_cell(unnamed, 'lat')} names no sensor"
        )
    check_coordinates(located)
    since = (
        parse_list_times(rows, "since", options) if "since" in rows else pl.lit(None, pl.Datetime)
    )
    located = located.with_columns(since=since).select(
        pl.col("sensor").cast(pl.String), "lat", "lon", to_epoch_seconds("since")
    )
    names = clean_sensor_names(located["sensor"])
    check_decoded(rows, names)
    roles, display_names = (_read_attribute(rows, column) for column in ("role", "name"))
    locations: dict[tuple[str, int | None], Location] = {}
    for name, lat, lon, start in located.filter(has_position()).iter_rows():
        role = _parse_role(roles.get(name, ""), name, rows["file"][0])
        location = Location(names[name], lat, lon, start, role, display_names.get(name, ""))
        if locations.setdefault((location.sensor, start), location) != location:
            raise HazecutError(
                f"{rows['file'][0]} gives sensor {location.sensor!r} two positions; "
                "if it moved, add a column `since` with the time of the move"
            )
    if len({sensor for sensor, _ in locations}) > MAX_SENSORS:
        raise HazecutError(f"{rows['file'][0]} lists over {MAX_SENSORS:,} sensors, the limit")
    return list(locations.values())


def _read_attribute(rows: pl.DataFrame, column: str) -> dict[str, str]:
    """Map each sensor to its last text in `column`, unless that column identifies the sensors."""
    if column not in rows or rows[column].equals(rows["sensor"]):
        return {}
    cells = rows.select(pl.col("sensor", column).cast(pl.String)).drop_nulls()
    texts = ((sensor, " ".join(text.split())) for sensor, text in cells.iter_rows())
    return {sensor: unescape_formula(text) for sensor, text in texts if text}


def _parse_role(text: str, sensor: str, file: str) -> Role:
    """Any unrelated `text`, such as `school`, is an ordinary sensor. A near miss is an error."""
    key = text.casefold().removesuffix(" monitor").removesuffix(" station")
    roles: tuple[Role, ...] = get_args(Role)
    if key in roles:
        return roles[roles.index(key)]
    if matches := get_close_matches(key, roles, cutoff=0.8) or ["reference"] * (key == "ref"):
        raise HazecutError(f"{file}: sensor {sensor!r} has the role {text!r}; write {matches[0]}")
    return ""


def join_coordinates(readings: pl.DataFrame, locations: Sequence[Location]) -> pl.DataFrame:
    """Add to `readings`, sorted by time, the `lat` and `lon` of `locations` at each time."""
    if not locations:
        return readings
    rows = [
        (location.sensor, location.lat, location.lon, location.since or 0) for location in locations
    ]
    moves = pl.DataFrame(rows, ["sensor", "lat", "lon", "time"], orient="row")
    moves = moves.with_columns(to_datetime()).sort("time")
    located = readings.join_asof(moves, on="time", by="sensor", check_sortedness=False)
    return located.select("time", "sensor", "lat", "lon", *readings.columns[2:])


def parse_coordinates(rows: pl.DataFrame) -> pl.DataFrame:
    """Return `rows` with `lat` and `lon` in degrees. A comma is always a decimal mark."""
    text = strip_formatting(pl.col("lat", "lon").cast(pl.String))
    signed = text.str.replace(r"^([\d.,]+)[° ]*[SW]$", "-$1").str.replace("[° ]*[NE]?$", "")
    return rows.with_columns(signed.str.replace(",", ".").cast(pl.Float64, strict=False))


def has_position() -> pl.Expr:
    """Return whether `lat` and `lon` are finite and not 0, 0, which means no GPS fix."""
    lat, lon = pl.col("lat"), pl.col("lon")
    return lat.is_finite() & lon.is_finite() & ((lat != 0) | (lon != 0))


def check_coordinates(rows: pl.DataFrame) -> None:
    """Raise if a `lat` or `lon` of `rows` is out of range."""
    invalid = rows.filter((pl.col("lat").abs() > 90) | (pl.col("lon").abs() > 180))
    if invalid.height:
        lat, lon = invalid["lat"][0], invalid["lon"][0]
        swapped = abs(lon) <= 90 and abs(lat) <= 180
        raise HazecutError(
            f"sensor {describe_first_cell(invalid, 'sensor')} is at latitude {lat:g}, "
            f"longitude {lon:g}, "
            + (f"which {SWAPPED_COORDINATES_HINT}" if swapped else "which is out of range")
        )


SWAPPED_COORDINATES_HINT = (
    "look swapped; correct the header, or give --column lat=HEADER --column lon=HEADER"
)


def track_positions(positions: pl.DataFrame) -> list[Location]:
    """Return a location for each sensor of `positions`, and one more for each move.

    `positions` has `time`, `sensor`, `lat` and `lon`. A move exceeds `MIN_MOVE_DEGREES`.
    """
    ordered = positions.with_columns(pl.col("sensor").cast(pl.String)).sort(pl.all())
    changed = pl.any_horizontal(pl.col("lat", "lon").diff().ne_missing(0)).over("sensor")
    locations: list[Location] = []
    last: dict[str, Location] = {}
    rows = ordered.filter(changed).select("sensor", "lat", "lon", to_epoch_seconds())
    for sensor, lat, lon, time in rows.iter_rows():
        previous = last.get(sensor)
        if (
            previous is None
            or max(abs(lat - previous.lat), abs(lon - previous.lon)) > MIN_MOVE_DEGREES
        ):
            last[sensor] = Location(sensor, lat, lon, time if previous else None)
            locations.append(last[sensor])
    return locations
