"""`hazecut now`."""

import json
import time
from typing import Annotated

import typer

from hazecut.cli.options import DEFAULT_CONFIG, Config, SiteName


def show_current_conditions(
    site_name: SiteName = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Show the air now, from the store of a running or stopped hub."""
    from hazecut.cli.conditions_text import format_conditions
    from hazecut_core.analysis.forecast.records import build_forecast_document
    from hazecut_core.config.loading import load_settings
    from hazecut_core.config.sensors_file import load_site_locations
    from hazecut_core.storage.factory import open_store
    from hazecut_core.storage.queries.current_conditions import read_current_conditions
    from hazecut_core.storage.queries.forecasts import read_current_forecast

    settings = load_settings(config)
    site = settings.get_site(site_name)
    with open_store(settings) as store:
        conditions = read_current_conditions(store, site, load_site_locations(site), time.time())
        forecast = read_current_forecast(store, site.name, conditions.time)
    if as_json:
        document = conditions.to_document(site.position_decimals)
        print(
            json.dumps(
                document | {"forecast": build_forecast_document(site.name, forecast)}
                if forecast
                else document
            )
        )
    else:
        print(format_conditions(conditions, forecast))
