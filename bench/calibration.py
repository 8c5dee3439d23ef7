"""Calibration through `hazecut analyze`: its error on real collocations, and its cost.

python -m bench.calibration [--accuracy-only]
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from hazecut_core.simulation import Town

_DATA_DIRECTORY = Path(__file__).parents[2] / "shared/data/collocation"
_DATASETS = {"Denver": "denver-2018-2019.csv.gz", "Kolkata": "kolkata-2023-2024.csv.gz"}
_MAX_RAW_PM25 = 1000  # Higher readings are analyzed but not scored, as in the published baselines.
_COLLOCATED_COUNT, _REPEAT_COUNT = 5, 5


def run_analyze(directory: Path, readings: pl.DataFrame, sensors: pl.DataFrame) -> float:
    """Write the inputs and the output to `directory`, and return the command's CPU seconds."""
    readings.write_csv(directory / "readings.csv")
    sensors.write_csv(directory / "sensors.csv")
    arguments = ["analyze", "readings.csv", "--sensors", "sensors.csv", "--out", "out"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "hazecut", *arguments],
        cwd=directory,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def measure_error(directory: Path, path: Path, is_short: bool) -> tuple[float, float]:
    """Return the hourly RMSE of `pm25` and of `value` after each sensor's first 14 days."""
    rows = pl.read_csv(path, try_parse_dates=True).with_columns(
        pl.col("time").dt.truncate("1h"),
        monitor="reference-" + pl.col("sensor").str.split("-").list.first(),
    )
    is_early = pl.col("time") < pl.col("time").min() + pl.duration(days=14)
    references = (
        rows.filter(is_early.over("monitor") if is_short else True)
        .group_by("time", sensor="monitor")
        .agg(pm25=pl.first("pm25_reference"))
    )
    readings = rows.select("time", "sensor", "humidity", "temperature", pm25="pm25_raw")
    sites = rows.select("sensor", "monitor").unique()
    sites = sites.with_columns(lat=40 + 0.03 * pl.col("monitor").rank("dense"), lon=-105.0)
    monitors = sites.select("lat", "lon", sensor="monitor", role=pl.lit("reference")).unique()
    run_analyze(
        directory,
        pl.concat([readings, references], how="diagonal"),
        pl.concat([sites.drop("monitor"), monitors], how="diagonal"),
    )
    values = pl.read_csv(directory / "out/sensor_hours.csv", try_parse_dates=True)
    scored = rows.filter(~is_early.over("sensor"), pl.col("pm25_raw") <= _MAX_RAW_PM25)
    errors = pl.col("pm25", "value") - pl.col("pm25_reference")
    return scored.join(values, on=["time", "sensor"]).select((errors**2).mean().sqrt()).row(0)


def measure_cost(directory: Path) -> tuple[float, float]:
    """Return the least CPU seconds for a simulated year of 100 sensors and some monitors, without
    and with `role = reference`."""
    town = Town(1, hours=365 * 24, sensors=100)
    readings = town.generate_readings(3600).select("time", "sensor", "pm25")
    readings = readings.with_columns(humidity=60 + 30 * (pl.col("time").dt.hour() / 3.8).sin())
    sensors = pl.DataFrame(
        [(each.sensor, each.lat, each.lon) for each in town.locations],
        ["sensor", "lat", "lon"],
        orient="row",
    )
    monitors = sensors.head(_COLLOCATED_COUNT)
    name = "reference-" + pl.col("sensor").cast(pl.String)
    references = readings.filter(pl.col("sensor").is_in(monitors["sensor"].to_list()))
    references = references.with_columns(sensor=name, pm25=(pl.col("pm25") * 0.7).round(1))
    readings = pl.concat([readings.cast({"sensor": pl.String}), references])
    seconds: dict[str, list[float]] = {"": [], "reference": []}
    for role in [*seconds] * _REPEAT_COUNT:
        rows = monitors.with_columns(sensor=name, role=pl.lit(role))
        seconds[role].append(
            run_analyze(directory, readings, pl.concat([sensors, rows], how="diagonal"))
        )
    return min(seconds[""]), min(seconds["reference"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for city, file_name in _DATASETS.items():
            if not (path := _DATA_DIRECTORY / file_name).exists():
                print(f"{city}: skipped, as {path} is absent")
                continue
            for is_short, period in ((False, "throughout"), (True, "for 14 days only")):
                raw, value = measure_error(directory, path, is_short)
                print(f"{city}, reference {period}: RMSE {raw:.2f} raw, {value:.2f} calibrated")
        if "--accuracy-only" not in sys.argv:
            before, after = measure_cost(directory)
            print(
                f"A year of 100 sensors: {before:.2f} s, and {after / before - 1:+.0%} calibrated"
            )


if __name__ == "__main__":
    main()
