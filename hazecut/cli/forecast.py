"""`hazecut forecast`."""

from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.cli.area_options import Cells, Center, SiteConfig, SizeKm, parse_center
from hazecut.cli.options import DEFAULT_CONFIG, SiteName
from hazecut.cli.period_options import FirstDay, LastDay
from hazecut.progress import show_progress
from hazecut_core.errors import HazecutError


def run_forecast(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The directory to write.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Readings. With none, the hub's store is used."),
    ] = None,
    sensors: reading.Sensors = None,
    centre: Center = None,
    size_km: SizeKm = None,
    cells: Cells = None,
    unhealthy: Annotated[
        float | None,
        typer.Option(metavar="PM25", help="The level for p_unhealthy: the site's, or 36."),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Replay a hub's history, not what it has issued.")
    ] = False,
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
    """Forecast the town's mean 1 to 24 hours ahead, and show the skill."""
    from hazecut.analysis.inputs import read_frame_readings
    from hazecut.analysis.options import resolve_options
    from hazecut.forecasting import forecast_readings, forecast_site
    from hazecut_core.config.loading import load_settings
    from hazecut_core.storage.factory import open_store

    if out.exists() and not out.is_dir():
        raise HazecutError(f"{out} is a file, and --out must be a directory")
    format_options = (timezone, column, date_order, decimal, encoding, stamps)
    if files:
        options = resolve_options(
            config, site_name, centre=parse_center(centre), size_km=size_km, cells=cells
        )
        read_options = reading.build_read_options(*format_options)
        aliases = reading.parse_pairs("--alias", alias)
        with show_progress("Reading"):
            readings = read_frame_readings(files, sensors, aliases, read_options, options)
        with show_progress("Forecasting"):
            result = forecast_readings(readings, options, first_day, last_day, unhealthy)
        reading.print_to_stderr(readings.format_report())
    elif any((sensors, centre, size_km, cells, alias, *format_options)):
        raise HazecutError("--sensors and the reading and area options need FILE...")
    else:
        settings = load_settings(config or DEFAULT_CONFIG)
        site = settings.get_site(site_name)
        with open_store(settings) as store, show_progress("Forecasting"):
            result = forecast_site(store, site, first_day, last_day, unhealthy, replay=replay)
    result.save(out)
    print("\n".join([*result.summary(), f"Wrote {out / 'forecast.csv'}"]))
