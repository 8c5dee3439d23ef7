"""A hub as residents meet it: named sensors, an index, tiles, an open alert and a forecast."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.queries.forecasts import write_forecast
from hazecut_core.storage.queries.open_alerts import OpenAlertWriter
from hazecut_core.storage.queries.series import write_analysis
from tests.view.sample_site import write_heartbeat, write_readings

TOWN = Town(seed=3, hours=9 * 24, sensors=12)
NOW = TOWN.end + 1800
LONG_ID = "roof/" + "a-very-long-sensor-id-" * 4
NAMES = {"n00": "埔里國中", "n01": "Market", "n03": "Library"}
CALIBRATED_SLOPE = 0.8  # Of n01.
LOCATIONS = [
    replace(location, sensor=LONG_ID if location.sensor == "n04" else location.sensor)
    for location in TOWN.locations
]
CURRENT_PM25 = 60
TILE = b"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8">
<path d="M0 0h8v8H0z" fill="#f2efe9"/>
<path d="M0 3h8M5 0v8" stroke="#999" stroke-width=".1"/></svg>"""


@contextmanager
def serve_tiles():
    """Yield the URL template of a loopback tile server, and its list of (path, headers)."""
    requests = []

    class TileHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.send_header("Cache-Control", "max-age=604800")
            self.end_headers()
            self.wfile.write(TILE)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), TileHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png", requests
        server.shutdown()


def write_settings(directory, **hub_options):
    sensors = pl.DataFrame(LOCATIONS).select(
        "sensor", "lat", "lon", name=pl.col("sensor").replace_strict(NAMES, default="")
    )
    sensors.write_csv(directory / "sensors.csv")
    hub = "".join(f'{key} = "{value}"\n' for key, value in hub_options.items() if value)
    (directory / "hazecut.toml").write_text(
        f"""[hub]
        page = "127.0.0.1:0"
        {hub}
        [[site]]
        name = "puli"
        centre = [23.97, 120.97]
        timezone = "Asia/Taipei"
        index = "tw"
        analysis.corrections.n01 = {{ slope = {CALIBRATED_SLOPE} }}
        [[site.feed]]
        kind = "open-meteo"
        url = "http://127.0.0.1:9"
        [[site]]
        name = "yuchi"
        centre = [23.9, 120.93]
        """
    )
    return load_settings(directory / "hazecut.toml")


def fill_store(store, site):
    """Sensor n02 reads zero throughout. The others have risen to `CURRENT_PM25` by `NOW`."""
    readings = TOWN.generate_readings().with_columns(
        pl.col("sensor").replace({"n04": LONG_ID}),
        pm25=pl.when(sensor="n02").then(0.0).otherwise("pm25"),
    )
    pipeline = Pipeline(site.area, LOCATIONS, site.analysis)
    analysis = pipeline.process_hours(compute_hourly_means(readings.lazy()))
    write_analysis(store, site.name, site.area, analysis, TOWN.start, TOWN.end)
    write_heartbeat(store, site.name, NOW, revision=TOWN.end)
    for minutes_ago in range(29, -1, -1):
        values = {location.sensor: CURRENT_PM25 - 1.5 * minutes_ago for location in LOCATIONS}
        write_readings(store, site.name, values | {"n02": 0}, NOW - 60 * minutes_ago)
    title = "puli: the air is unhealthy"
    alert = OpenAlert("id", "unhealthy", NOW - 600, title, titles={"zh-TW": "puli\uff1a空氣不健康"})
    OpenAlertWriter(store).write(site.name, [alert], NOW)
    for issued_at in (TOWN.end - HOUR, TOWN.end):
        write_forecast(store, site.name, issued_at, 36.0, build_forecast_rows(issued_at))
    return analysis


def build_forecast_rows(issued_at):
    """Unhealthy air is likely from the third hour to the sixth."""
    horizon = pl.col("horizon_hours")
    pm25 = 20 + 30 * (-(((horizon - 4.5) / 3) ** 2)).exp()
    return (
        pl.DataFrame({"horizon_hours": range(1, 25)})
        .with_columns(
            time=issued_at + (horizon - 1) * HOUR,
            issued_at=issued_at,
            pm25=pm25,
            lower=pm25 * 0.7,
            upper=pm25 * 1.3 + horizon / 2,
            p_unhealthy=pl.when(pm25 > 36).then(0.8).otherwise(0.1),
            persistence=30.0,
            yesterday=25.0,
            method=pl.lit("model"),
            status=pl.lit("ok"),
        )
        .with_columns(to_datetime(), to_datetime("issued_at"))
    )
