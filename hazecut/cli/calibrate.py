"""`hazecut calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.cli.area_options import Cells, Center, SiteConfig, SizeKm, parse_center
from hazecut.cli.options import DEFAULT_CONFIG, SiteName
from hazecut.cli.period_options import FirstDay, LastDay
from hazecut.progress import show_progress
from hazecut_core.errors import HazecutError


def calibrate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The directory to write.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Readings. With none, the hub's store is read."),
    ] = None,
    sensors: reading.Sensors = None,
    centre: Center = None,
    size_km: SizeKm = None,
    cells: Cells = None,
    config: SiteConfig = None,
    site_name: SiteName = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    alias: reading.Aliases = None,
    timezone: reading.Timezone = None,
    column: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
) -> None:
    """Score each sensor beside a reference monitor, before and after calibration."""
    from hazecut.analysis.inputs import read_frame_readings
    from hazecut.analysis.options import resolve_options
    from hazecut.calibration import assess_readings, assess_store
    from hazecut_core.config.loading import load_settings

    if out.exists() and not out.is_dir():
        raise HazecutError(f"{out} is a file, and --out must be a directory")
    if files:
        options = resolve_options(
            config, site_name, centre=parse_center(centre), size_km=size_km, cells=cells
        )
        read_options = reading.build_read_options(
            timezone, column, date_order, decimal, encoding, stamps
        )
        aliases = reading.parse_pairs("--alias", alias)
        with show_progress("Calibrating"):
            readings = read_frame_readings(files, sensors, aliases, read_options, options)
            assessment = assess_readings(readings, options, first_day, last_day)
        print(*readings.format_report(), sep="\n")
    elif sensors:
        raise HazecutError("--sensors needs files of readings; a hub uses its site's sensors file")
    else:
        settings = load_settings(config or DEFAULT_CONFIG)
        with show_progress("Calibrating"):
            assessment = assess_store(settings, settings.get_site(site_name), first_day, last_day)
    assessment.write_files(out)
    print(*assessment.format_lines(), f"Wrote {out}; open {out / 'calibration.html'}", sep="\n")
