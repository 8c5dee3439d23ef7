"""`hazecut evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.cli.area_options import Cells, Center, SiteConfig, SizeKm, parse_center
from hazecut.cli.options import SiteName
from hazecut.progress import show_progress
from hazecut_core.errors import HazecutError


def evaluate(
    files: reading.Files,
    labels: Annotated[
        Path,
        typer.Option(metavar="FILE", help="True boundaries (time), or episodes (start,end)."),
    ],
    sensors: reading.Sensors = None,
    centre: Center = None,
    size_km: SizeKm = None,
    cells: Cells = None,
    config: SiteConfig = None,
    site_name: SiteName = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the scores as CSV too.")
    ] = None,
    alias: reading.Aliases = None,
    timezone: reading.Timezone = None,
    column: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
) -> None:
    """Score every detector against labelled boundaries, and suggest settings."""
    from hazecut.analysis.evaluation import compare_detectors
    from hazecut.analysis.inputs import read_frame_readings
    from hazecut.analysis.options import resolve_options
    from hazecut_core.atomic_files import write_atomically
    from hazecut_core.readers.lists.labels import read_labels
    from hazecut_core.readers.options import ReadOptions
    from hazecut_core.spreadsheet import write_csv

    options = resolve_options(
        config, site_name, centre=parse_center(centre), size_km=size_km, cells=cells
    )
    read_options = reading.build_read_options(
        timezone, column, date_order, decimal, encoding, stamps
    )
    aliases = reading.parse_pairs("--alias", alias)
    if out and out.is_dir():
        raise HazecutError(f"--out names a file to write, and {out} is a directory")
    labelled = read_labels(labels, ReadOptions(timezone, date_order=date_order))
    if labelled.is_empty():
        raise HazecutError(f"{labels} lists no boundary")
    with show_progress("Reading"):
        readings = read_frame_readings(files, sensors, aliases, read_options, options)
    comparison = compare_detectors(readings, options, labelled)
    reading.print_to_stderr(readings.format_report())
    if out:
        with write_atomically(out) as temporary_path:
            write_csv(comparison.build_table(), temporary_path)
    print("\n".join(comparison.format_report()))
