"""`hazecut import`."""

import time
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.cli.options import DEFAULT_CONFIG, Config, SiteName
from hazecut.cli.period_options import FirstDay, LastDay
from hazecut.periods import parse_period


def import_files(
    files: reading.Files,
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
    sensors: reading.Sensors = None,
    alias: reading.Aliases = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    replace_existing: Annotated[
        bool,
        typer.Option(
            "--replace", help="First delete these sensors' readings over the files' span."
        ),
    ] = False,
    timezone: reading.Timezone = None,
    column: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
) -> None:
    """Add the readings of files to a site, and derive their hours."""
    from dataclasses import replace

    from hazecut.file_import import import_readings
    from hazecut_core.config.loading import load_settings
    from hazecut_core.formatting import format_count

    settings = load_settings(config)
    site = settings.get_site(site_name)
    period = parse_period(first_day, last_day, None, site.timezone)
    options = reading.build_read_options(timezone, column, date_order, decimal, encoding, stamps)
    # An alias is a name in --sensors if that is given, and else in the site's own list.
    file_aliases, site_aliases = (alias, None) if sensors else (None, alias)
    # The system's temporary directory may be in memory.
    spill_directory = settings.hub.data if settings.hub.data.exists() else settings.path.parent
    options = replace(options, for_frames=True, spill_directory=spill_directory)
    readings = reading.read_readings(files, options, sensors, file_aliases)
    aliases = reading.parse_pairs("--alias", site_aliases)
    count = import_readings(
        settings, site, readings, aliases, period, time.time(), replace=replace_existing
    )
    print(
        "\n".join(
            [*readings.format_report(), f"Stored {format_count(count, 'reading')} in {site.name}"]
        )
    )
