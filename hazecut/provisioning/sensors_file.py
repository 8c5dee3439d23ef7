"""Read and extend a site's sensors file. It is append-only, so past hours keep their locations."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from hazecut_core.atomic_files import write_atomically
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location, Role, locate_sensors
from hazecut_core.readers.containers.sheets import SEPARATORS
from hazecut_core.readers.containers.text import read_text
from hazecut_core.readers.headers import ROLE_PATTERNS, match_columns, parse_heading
from hazecut_core.readers.lists.reader import read_list
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.sensors.locations import read_locations
from hazecut_core.readers.sensors.names import clean_sensor_names
from hazecut_core.spreadsheet import write_csv

_COLUMNS = {"sensor": pl.String, "lat": pl.Float64, "lon": pl.Float64, "since": pl.Int64}
_ATTRIBUTES = ("role", "name")
_ORDINARY_ROLE = "sensor"  # An empty cell would keep the role of an earlier row.


def find_off_grid_sensors(site: Site, names: Sequence[str]) -> dict[str, str]:
    """Return the reason for each of `names` whose latest location is not on the grid of `site`."""
    locations, reasons = locate_sensors(load_site_locations(site)), {}
    for name in names:
        if (location := locations.get(name)) is None:
            reasons[name] = "joins the grid once `hazecut node move` gives it a position"
            continue
        offset_km = abs(site.area.compute_offsets_km(location.lat, location.lon)).max()
        if (excess_km := offset_km - site.size_km / 2) > 0:
            reasons[name] = f"is {excess_km:,.1f} km outside the grid of {site.name}"
    return reasons


def read_sensors_file(path: Path, timezone: str) -> list[Location]:
    """Read the locations in `path`. A `since` without an offset is in `timezone`."""
    return read_locations(path, ReadOptions(timezone=timezone))


def read_node_list(path: Path, timezone: str) -> tuple[list[str], list[Location]]:
    """Return all node names in `path`, and the locations of the nodes that have one."""
    locations = read_sensors_file(path, timezone)
    table = read_list(path, {"sensor": ROLE_PATTERNS["sensor"]}, ["sensor"], ReadOptions())
    cells = table["sensor"]
    names = list(dict.fromkeys(filter(None, clean_sensor_names(cells.drop_nulls()).values())))
    if not names:
        raise HazecutError(f"{path} lists no nodes")
    return names, locations


def write_locations(path: Path, locations: Sequence[Location]) -> None:
    """Replace `path` with a sensors file that contains `locations`."""
    with write_atomically(path) as temporary_path:
        write_csv(_build_table(locations), temporary_path)


def append_locations(
    site: Site, locations: Sequence[Location], *, clears_role: bool = False
) -> None:
    """Append `locations` to the sensors file of `site`, keeping its columns and separator.

    An empty name keeps a sensor's earlier one, and so does an empty role unless `clears_role`.
    """
    if not locations:
        return
    path, table = site.sensors, _build_table(locations)
    expected = _merge_attributes(load_site_locations(site), locations, clears_role)
    if clears_role:
        table = table.with_columns(role=pl.lit(_ORDINARY_ROLE))
    if not path.exists():
        write_locations(path, [])
    header_line, _, body = read_text(path).strip("\n").partition("\n")
    separator = max(SEPARATORS, key=header_line.count)
    header = [name.strip() for name in next(csv.reader([header_line], delimiter=separator))]
    for name in ("since", *_ATTRIBUTES):
        if name in table and name not in map(str.lower, header):
            header_line, header = f"{header_line}{separator}{name}", [*header, name]
    headings = dict(enumerate(map(parse_heading, header)))
    column_names = {
        column: name
        for name in _COLUMNS
        for column in match_columns(headings, ROLE_PATTERNS.get(name, [name]))
    }
    for column, name in enumerate(map(str.lower, header)):
        others = [value for key, value in column_names.items() if key != column]
        if name in _ATTRIBUTES and "sensor" in others:  # Otherwise `name` identifies the sensors.
            column_names[column] = name

    write_csv(table, serialized := io.BytesIO())
    csv.writer(new_lines := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(
        [row.get(column_names.get(column), "") for column in headings]
        for row in csv.DictReader(io.StringIO(serialized.getvalue().decode()))
    )
    with write_atomically(path, path.stat().st_mode) as temporary_path:
        temporary_path.write_text(
            "\n".join(filter(None, [header_line, body, new_lines.getvalue()])), "utf-8"
        )
        if _try_read_locations(site, temporary_path) != expected:
            raise HazecutError(
                f"cannot add to {path}: it must be CSV that starts with the header sensor,lat,lon, "
                "and give a sensor one position at a time"
            )


def _try_read_locations(site: Site, path: Path) -> set[Location] | None:
    try:
        return _merge_attributes(read_sensors_file(path, site.timezone), [], False)
    except HazecutError:
        return None


def _merge_attributes(
    existing: Sequence[Location], added: Sequence[Location], clears_role: bool
) -> set[Location]:
    """Give each location its sensor's last role and name, as reading the file does."""
    locations = [*existing, *added]
    roles: dict[str, Role] = {item.sensor: item.role for item in locations if item.role}
    roles |= {item.sensor: item.role for item in added if clears_role}
    names = {item.sensor: " ".join(item.name.split()) for item in locations if item.name.strip()}
    return {
        replace(item, role=roles.get(item.sensor, ""), name=names.get(item.sensor, item.sensor))
        for item in locations
    }


def _build_table(locations: Sequence[Location]) -> pl.DataFrame:
    """The columns `role` and `name` exist only if a location has one."""
    names = [name for name in _ATTRIBUTES if any(getattr(item, name) for item in locations)]
    schema = _COLUMNS | dict.fromkeys(names, pl.String)
    rows = [[getattr(location, name) for name in schema] for location in locations]
    return pl.DataFrame(rows, schema, orient="row").with_columns(to_datetime("since"))
