"""The `hazecut report` command."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli.options import DEFAULT_CONFIG, Config, SiteName
from hazecut.cli.period_options import FirstDay, LastDay, Month
from hazecut.periods import parse_period
from hazecut.progress import track_progress

_DEFAULT_FILE_NAME = "report.html"


def create_report(
    first_day: FirstDay = None,
    last_day: LastDay = None,
    month: Month = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write, or a directory for it.")
    ] = Path(_DEFAULT_FILE_NAME),
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Write a period, or the whole history, as one HTML file that opens with no network."""
    from hazecut_core.config.feed_state import list_attributions
    from hazecut_core.config.loading import load_settings
    from hazecut_core.storage.factory import open_store
    from hazecut_view.stored_report import write_stored_report

    settings = load_settings(config)
    site = settings.get_site(site_name)
    period = parse_period(first_day, last_day, month, site.timezone)
    path = out / _DEFAULT_FILE_NAME if out.is_dir() or not out.suffix else out
    with open_store(settings) as store:
        track = partial(track_progress, label="Reading the store")
        attributions = list_attributions(settings, site)
        write_stored_report(path, store, site, period, time.time(), track, attributions)
    print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
