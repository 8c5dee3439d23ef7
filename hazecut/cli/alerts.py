"""`hazecut alerts test` and `preview`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli import reading_options as reading
from hazecut.cli.options import DEFAULT_CONFIG, Config, SiteName
from hazecut.cli.period_options import FirstDay, LastDay, Month
from hazecut.periods import parse_period
from hazecut.progress import show_progress
from hazecut_core.errors import HazecutError

app = typer.Typer(help="Try out alerts.", no_args_is_help=True, rich_markup_mode=None)


@app.command("test")
def send_sample_alerts(
    recipient_name: Annotated[
        str | None, typer.Option("--recipient", metavar="NAME", help="Only this one.")
    ] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Send each recipient a sample now, even in their quiet hours."""
    from hazecut.alert_samples import send_samples
    from hazecut_core.config.loading import load_settings

    errors = []
    for result in send_samples(load_settings(config), recipient_name, time.time):
        errors += result.errors
        if not result.errors:
            print(f"Sent a sample to {result.recipient_name}.")
        elif result.sent_count:
            targets = f"{result.sent_count} of {result.sent_count + len(result.errors)} targets"
            print(f"Sent a sample to {targets} of {result.recipient_name}.")
    if errors:
        raise HazecutError("\nhazecut: ".join(errors))


@app.command("preview")
def preview_alerts(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Readings to use in place of the hub's store."),
    ] = None,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    month: Month = None,
    full: Annotated[bool, typer.Option("--full", help="Show each message's text.")] = False,
    sensors: reading.Sensors = None,
    aliases: reading.Aliases = None,
    timezone: reading.Timezone = None,
    columns: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """List and count what the settings would have sent on past data. Sends nothing."""
    from hazecut.alert_preview import preview_files, preview_store, select_site
    from hazecut_core.config.loading import load_settings
    from hazecut_core.storage.factory import open_store

    if files:
        settings = load_settings(config) if config != DEFAULT_CONFIG or config.exists() else None
        options = reading.build_read_options(
            timezone, columns, date_order, decimal, encoding, stamps
        )
        readings = reading.read_readings(files, replace(options, for_frames=True), sensors, aliases)
        site = select_site(readings, settings.get_site(site_name) if settings else None)
        period = parse_period(first_day, last_day, month, site.timezone)
        with show_progress("Previewing"):
            recipients, url = (
                (settings.recipients, settings.hub.public_url) if settings else ((), None)
            )
            preview = preview_files(readings, site, recipients, period, url)
        reading.print_to_stderr(readings.format_report())
    else:
        settings = load_settings(config)
        site = settings.get_site(site_name)
        period = parse_period(first_day, last_day, month, site.timezone)
        with open_store(settings) as store, show_progress("Previewing"):
            preview = preview_store(
                store, site, settings.recipients, period, settings.hub.public_url
            )
    print(*preview.format_messages(full=full), "", *preview.format_counts(), sep="\n")
