"""Command-line options that define the grid."""

import re
from pathlib import Path
from typing import Annotated

import typer

from hazecut_core.errors import HazecutError

Center = Annotated[
    str | None, typer.Option(metavar="LAT,LON", help="Of the grid. It fits the sensors unless set.")
]
SizeKm = Annotated[float | None, typer.Option(metavar="K", help="The side of the grid.")]
Cells = Annotated[int | None, typer.Option(metavar="N", help="Along each side: 10 unless set.")]
SiteConfig = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Take the grid, sensors and settings from a hub's site."),
]


def parse_center(text: str | None) -> tuple[float, float] | None:
    """Parse the `--centre` value `text` to latitude and longitude in degrees."""
    if text is None:
        return None
    try:
        lat, lon = map(float, re.split(r"[,\s]+", text.strip("()[] ")))
    except ValueError:
        raise HazecutError(f"--centre is {text!r}; write it like 23.97,120.97") from None
    if not (abs(lat) <= 85 and abs(lon) <= 180):
        raise HazecutError(f"--centre is {text!r}; the latitude comes first, from -85 to 85")
    return lat, lon
