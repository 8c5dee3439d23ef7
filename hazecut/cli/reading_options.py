"""Command-line options of every command that reads files of readings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hazecut_core.errors import HazecutError

if TYPE_CHECKING:
    from hazecut_core.readers.files import Readings
    from hazecut_core.readers.options import ReadOptions

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="CSV, xlsx or Parquet, compressed or not, or directories."
    ),
]
Sensors = Annotated[
    Path | None, typer.Option("--sensors", metavar="FILE", help="Positions: sensor,lat,lon.")
]
Aliases = Annotated[
    list[str] | None,
    typer.Option("--alias", metavar="NAME=LISTED", help="A sensor's name in the sensors file."),
]
Timezone = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="Of local days, and of times with no zone."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="NAME=HEADER", help="Where time, sensor, lat, lon, pm25, ... are."
    ),
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option("--date-order", help="Of dates like 01/02/2026."),
]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    typer.Option("--decimal", help="The decimal mark, for numbers like 1,234."),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="Such as cp950, if names come out garbled."),
]
Stamps = Annotated[
    Literal["start", "end"] | None,
    typer.Option("--stamps", help="Whether a time names the start or the end of its period."),
]


def build_read_options(
    timezone: Timezone,
    columns: Columns,
    date_order: DateOrder,
    decimal: Decimal,
    encoding: Encoding,
    stamps: Stamps = None,
) -> "ReadOptions":
    """Convert the values of the reading options to `ReadOptions`."""
    from hazecut_core.readers.options import ReadOptions

    named_columns = {name.lower(): text for name, text in parse_pairs("--column", columns).items()}
    return ReadOptions(timezone, named_columns, date_order, decimal, encoding, stamps)


def read_readings(
    files: Files, options: "ReadOptions", sensors: Sensors = None, aliases: Aliases = None
) -> "Readings":
    """Read `files`, with the locations in `sensors`, while showing progress."""
    from hazecut.progress import show_progress
    from hazecut_core.readers.matching import read_with_locations

    with show_progress("Reading"):
        return read_with_locations(files, options, sensors, parse_pairs("--alias", aliases))


def parse_pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """Parse `texts`, the `NAME=VALUE` arguments of `option`."""
    parsed = {}
    for text in texts or []:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise HazecutError(f"{option} is {text!r}; write it as NAME=VALUE")
        parsed[name] = value
    return parsed


def print_to_stderr(lines: list[str]) -> None:
    """Print `lines` to standard error, since standard output may carry data."""
    typer.echo("\n".join(lines), err=True)
