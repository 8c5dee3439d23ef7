"""Write a hub's settings, and fill its store from a simulated town."""

import json

import polars as pl

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.simulation import Town
from hazecut_core.storage.queries.series import write_analysis

TOWN = Town(seed=4, hours=22 * 24, sensors=12)
READINGS = TOWN.generate_readings().with_columns(
    pm1=pl.col("pm25") * 0.7, pm10=pl.col("pm25") * 1.4
)


def write_settings(directory, sites=("puli",), global_toml="", site_toml=""):
    rows = "".join(
        f"{location.sensor},{location.lat},{location.lon}\n" for location in TOWN.locations
    )
    (directory / "sensors.csv").write_text(f"sensor,lat,lon\n{rows}")
    tables = (
        f"[[site]]\nname = {json.dumps(name)}\ncentre = [23.97, 120.97]\ncells = 6\n"
        f'timezone = "Asia/Taipei"\n{site_toml}\n'
        for name in sites
    )
    (directory / "hazecut.toml").write_text("\n".join([global_toml, *tables]))
    return load_settings(directory / "hazecut.toml")


def store_analysis(store, site, end=TOWN.end, readings=READINGS):
    means = compute_hourly_means(readings.lazy().filter(to_epoch_seconds() < end))
    analysis = Pipeline(site.area, TOWN.locations, site.analysis).process_hours(means)
    write_analysis(store, site.name, site.area, analysis, TOWN.start, end)
    return analysis
