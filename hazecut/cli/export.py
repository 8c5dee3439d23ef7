"""The `hazecut export` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hazecut.cli.options import DEFAULT_CONFIG, Config, SiteName
from hazecut.cli.period_options import FirstDay, LastDay, Month
from hazecut.periods import parse_period
from hazecut.progress import show_progress


def export_history(
    kinds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND]...",
            help="readings, sensor-hours, frames, boundaries, episodes, events, associations, "
            "hot-spots, weather or forecasts; as GeoJSON, grid, geis "
            "or stations. All that the format holds, unless named. Only if named: held, the "
            "readings whose time could not be trusted.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A directory, or one file such as frames.nc.")
    ] = Path("export"),
    file_format: Annotated[
        Literal["csv", "parquet", "netcdf", "geojson"] | None,
        typer.Option("--format", help="By default from the file's suffix, or CSV."),
    ] = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    month: Month = None,
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Write a period, or the whole history, from the store into files."""
    from hazecut.export import formats
    from hazecut.export.selection import Selection
    from hazecut_core.config.loading import load_settings
    from hazecut_core.storage.factory import open_store

    plan = formats.plan_files(kinds or [], out, file_format)
    settings = load_settings(config)
    site = settings.get_site(site_name)
    period = parse_period(first_day, last_day, month, site.timezone)
    with open_store(settings) as store, show_progress("Exporting"):
        lines = formats.export_files(Selection(store, site, *period), *plan)
    print("\n".join(lines))
