"""A simulated site with markup in its names and a gap in its data, and its store writers."""

import csv
import json
from dataclasses import replace

import polars as pl

from hazecut_batch.nightly.runner import run_batch
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.queries.series import write_analysis
from hazecut_core.storage.tables import HUB_HEALTH, NODE_HEALTH, READING

SITE = """=<b>Pu'li "埔里" (a.b) & $x"""
OTHER_SITE = SITE.replace(".", "-")  # Matches SITE if a query treats the name as a regex.
SENSORS = {"n00": "<img src=x onerror=alert(1)>", "n01": '=1+"it\'s"+1'}
TYPE_NAME = '</script><i>"smog"'

TOWN = Town(seed=3, hours=36 * 24, sensors=12)
GAP = (TOWN.start + 30 * DAY + 3 * HOUR, TOWN.start + 30 * DAY + 6 * HOUR)
END = TOWN.end - DAY  # The last day is withheld, so that tests can append it.
NOW = END + 600
LOCATIONS = [
    replace(location, sensor=SENSORS.get(location.sensor, location.sensor))
    for location in TOWN.locations
]


def write_settings(directory):
    with (directory / "sensors.csv").open("w", newline="") as file:
        rows = [(location.sensor, location.lat, location.lon) for location in LOCATIONS]
        csv.writer(file).writerows([("sensor", "lat", "lon"), *rows])
    sites = "".join(
        f"""
        [[site]]
        name = {json.dumps(name)}
        centre = [23.97, 120.97]
        timezone = "Asia/Taipei"
        types = {{ count = 4, names = {{ 1 = {json.dumps(TYPE_NAME)} }} }}
        """
        for name in (SITE, OTHER_SITE)
    )
    (directory / "hazecut.toml").write_text(f'[hub]\npage = "127.0.0.1:0"\n{sites}')
    return load_settings(directory / "hazecut.toml")


def analyze_town(site, end=END):
    """Sensor n02 reads zero throughout."""
    readings = (
        TOWN.generate_readings()
        .filter(to_epoch_seconds() < end, ~to_epoch_seconds().is_between(*GAP, closed="left"))
        .with_columns(
            pl.col("sensor").replace(SENSORS),
            pm25=pl.when(sensor="n02").then(0.0).otherwise("pm25"),
        )
    )
    return Pipeline(site.area, LOCATIONS, site.analysis).process_hours(
        compute_hourly_means(readings.lazy())
    )


def build_readings(values, time):
    """One reading at `time` for each sensor in `values`."""
    columns = {"time": time, "node": list(values), "pm25": [float(v) for v in values.values()]}
    return pl.DataFrame(columns).with_columns(to_datetime())


def write_readings(store, site_name, values, time):
    store.write(READING, site_name, build_readings(values, time))


def analyze_values(site, values, hour):
    """Analyze one hour in which each sensor constantly reads its entry of `values`."""
    readings = pl.concat([build_readings(values, hour + 600 * step) for step in range(6)])
    means = compute_hourly_means(readings.rename({"node": "sensor"}).lazy())
    return Pipeline(site.area, LOCATIONS, site.analysis).process_hours(means)


def write_hours(store, site, end=END):
    analysis = analyze_town(site, end)
    write_analysis(store, site.name, site.area, analysis, TOWN.start, end)
    write_heartbeat(store, site.name, end + 600, revision=end, episode_type=TYPE_NAME)
    return analysis


def write_heartbeat(store, site_name, now, **fields):
    row = {"time": now // 300 * 300, "updated": now, "problem": "", "silent_nodes": 0} | fields
    store.write(HUB_HEALTH, site_name, pl.DataFrame([row]).with_columns(to_datetime()))


def fill_store(store, settings):
    """Write the first site's history, types and nodes, and the second site's heartbeat."""
    analysis = write_hours(store, settings.sites[0])
    write_heartbeat(store, OTHER_SITE, NOW, silent_nodes=7)
    nodes = pl.DataFrame(
        {
            "node": ["n03", SENSORS["n00"], "n04"],
            "last_reading": [NOW - 30, NOW - 5 * HOUR, 0],
            "trouble": [0, 3, 2],
            "summary": ["ok", "silent", "no reading yet"],
            "backlog": [0, 1200, None],
            "clock": ["ntp", "hub", None],
            "version": ["0.1.0", "<u>1", None],
        }
    )
    nodes = nodes.with_columns(time=END, updated=NOW).with_columns(to_datetime())
    store.write(NODE_HEALTH, SITE, nodes)
    run_batch(settings, store, NOW)
    return analysis
