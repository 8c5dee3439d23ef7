"""Measure the forecast's skill, calibration and speed on Kraków and Beijing."""

import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from bench.datasets import DATA_DIRECTORY, KRAKOW_DIRECTORY, require_data
from bench.timing import format_spread, measure_seconds, print_table
from hazecut_core.analysis.forecast.features import CONTEXT_HOURS
from hazecut_core.analysis.forecast.history import build_history
from hazecut_core.analysis.forecast.model import issue_forecast, train_model
from hazecut_core.analysis.forecast.scoring import compute_mean_ratio, compute_skill
from hazecut_core.analysis.weather import HOURLY_WEATHER_QUANTITIES
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.model.time import HOUR
from hazecut_core.storage.queries.forecasts import read_history, write_forecast
from hazecut_core.storage.queries.weather import WEATHER_HOUR
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import TOWN_HOUR

BEIJING_DIRECTORY = DATA_DIRECTORY / "beijing-2013-2017"
UNHEALTHY = AlertSettings().unhealthy
SEASONS = ("Dec–Feb", "Mar–May", "Jun–Aug", "Sep–Nov")


def run_command(directory, pattern, sensors_name, *options):
    """Return the table of `hazecut forecast` on the files, and its wall-clock seconds."""
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = [sys.executable, "-m", "hazecut", "forecast", *sorted(directory.glob(pattern))]
        arguments += ["--sensors", directory / sensors_name, "--out", output_directory, *options]
        seconds = measure_seconds(
            lambda: subprocess.run(arguments, check=True, capture_output=True)
        )
        types = dict.fromkeys(("issued_at", "time"), TIME_DTYPE)
        types |= dict.fromkeys(("yesterday", "observed"), pl.Float64)
        return pl.read_csv(Path(output_directory, "forecast.csv"), schema_overrides=types), seconds


def format_skill(rows):
    skill = compute_skill(rows)
    yesterday_ratio = np.mean([horizon.mae / horizon.yesterday_mae for horizon in skill])
    ratios = [horizon.mae_ratio for horizon in skill]
    return [f"{ratio:.2f}" for ratio in (*ratios, compute_mean_ratio(skill), yesterday_ratio)]


def format_coverage(rows):
    is_inside = pl.col("observed").is_between("lower", "upper").mean()
    seasons = rows.group_by(season=pl.col("time").dt.month() % 12 // 3).agg(is_inside)
    shares = (rows.select(is_inside).item(), *seasons.sort("season")["observed"])
    return [f"{share:.0%}" for share in shares]


def format_brier_scores(rows):
    """Both climatologies are the scored period's own frequencies, which favors them."""
    outcome = (pl.col("observed") >= UNHEALTHY).cast(pl.Float64)
    probabilities = (
        pl.col("p_unhealthy"),
        outcome.mean(),
        outcome.mean().over(pl.col("time").dt.month()),
        (pl.col("persistence") >= UNHEALTHY).cast(pl.Float64),
    )
    rows = rows.drop_nulls("observed")
    return [f"{rows.select(((p - outcome) ** 2).mean()).item():.3f}" for p in probabilities]


def measure_live_forecast(rows):
    """Time the hub's steps on a year of means, with random values for every weather quantity."""
    town = rows.filter(horizon_hours=1).select("time", mean_pm25="observed").drop_nulls()
    random = np.random.default_rng(0)
    weather = town.select(
        "time", **{name: random.uniform(0, 20, len(town)) for name in HOURLY_WEATHER_QUANTITIES}
    )
    start, end = int(town["time"][0].timestamp()), int(town["time"][-1].timestamp()) + HOUR
    started = time.perf_counter()
    model = train_model(build_history(town, weather, None, start, end))
    training_seconds = time.perf_counter() - started
    steps = {"Read 32 days from SQLite": [], "One live forecast": [], "Score and store it": []}
    with (
        tempfile.TemporaryDirectory() as directory,
        SqliteStore(Path(directory, "store.sqlite")) as store,
    ):
        store.write(TOWN_HOUR, "town", town)
        store.write(WEATHER_HOUR, "town", weather)
        for issued_at in range(end - 360 * HOUR, end, HOUR):
            times = [time.perf_counter()]
            history = read_history(store, "town", issued_at - CONTEXT_HOURS * HOUR, issued_at)
            times.append(time.perf_counter())
            forecast = issue_forecast(model, history, UNHEALTHY)
            times.append(time.perf_counter())
            write_forecast(store, "town", issued_at, UNHEALTHY, forecast)
            for values, seconds in zip(
                steps.values(), np.diff([*times, time.perf_counter()]), strict=True
            ):
                values.append(seconds * 1000)
    return [
        ("Train on a year", f"{training_seconds:.1f} s"),
        *((name, format_spread(values[-24:], ".1f", " ms")) for name, values in steps.items()),
    ]


def main():
    require_data()
    krakow, krakow_seconds = run_command(KRAKOW_DIRECTORY, "*-2017.csv", "sensor_locations.csv")
    alias = ("--alias", "Changping=pingchang_aq")
    beijing, _ = run_command(
        BEIJING_DIRECTORY, "PRSA_*.csv", "Beijing_AirQuality_Stations.csv", *alias
    )
    issued_at = pl.col("issued_at")
    cities = {
        "Kraków, from March": krakow.filter(issued_at >= datetime(2017, 3, 1, tzinfo=UTC)),
        "Beijing's last year": beijing.filter(issued_at > issued_at.max() - pl.duration(days=365)),
    }
    tables = (
        (format_skill, ["1 h", "3 h", "6 h", "12 h", "24 h", "Mean", "Mean, over yesterday's"]),
        (format_coverage, ["Inside the 80% interval", *SEASONS]),
        (format_brier_scores, ["Brier score", "Climatology", "By month", "Persistence"]),
    )
    for format_row, header in tables:
        print_table(["", *header], ([name, *format_row(rows)] for name, rows in cities.items()))
    replay = ("`hazecut forecast` on Kraków's year", f"{krakow_seconds:.1f} s")
    print_table(["Step", "Time"], [replay, *measure_live_forecast(krakow)])


if __name__ == "__main__":
    main()
