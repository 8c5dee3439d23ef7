"""Events, phases, transport and associations against real smogs, measured wind and simulations."""

import os
import subprocess
import sys
import tempfile
import time
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

import hazecut
from bench.datasets import DATA_DIRECTORY, KRAKOW_DIRECTORY, require_data
from bench.fronts import (
    compute_angle,
    simulate_change,
)
from bench.timing import print_table
from hazecut_batch.explanation.pipeline import History, explain_episodes
from hazecut_core.analysis.episodes.segmentation import compute_map_means
from hazecut_core.model.columns import to_datetime

BEIJING_DIRECTORY = DATA_DIRECTORY / "beijing-2013-2017"
KRAKOW_FILES = sorted(KRAKOW_DIRECTORY.glob("*-2017.csv"))
KRAKOW_SENSORS = KRAKOW_DIRECTORY / "sensor_locations.csv"
SMOGS = {
    "Beijing": (
        ("2014-02-21", "2014-02-26"),
        ("2014-10-08", "2014-10-11"),
        ("2015-11-28", "2015-12-01"),
        ("2016-12-17", "2016-12-21"),
        ("2016-12-31", "2017-01-06"),
    ),
    "Kraków": (("2017-01-07", "2017-01-11"),),
}
# Sensors, the area's side in km, the reading interval in seconds, and the speed in km/h.
NETWORKS = ((30, 8, 120, 15), (8, 8, 300, 15), (30, 8, 3600, 8), (12, 60, 3600, 20))
CHANGE_COUNT = 60


def analyze_beijing():
    return hazecut.analyze(
        sorted(BEIJING_DIRECTORY.glob("PRSA_*.csv")),
        BEIJING_DIRECTORY / "Beijing_AirQuality_Stations.csv",
        aliases={"Changping": "pingchang_aq"},
        model="none",
    )


def match_smog(result, first_day, last_day):
    """Return the best-matching event's rank, days and coverage, and the count that overlap."""
    zone = ZoneInfo(result.timezone)
    start = datetime.fromisoformat(first_day).replace(tzinfo=zone)
    end = datetime.fromisoformat(last_day).replace(tzinfo=zone) + timedelta(days=1)
    overlaps = {
        (rank, hours): (min(end, event_end) - max(start, event_start)) / (end - start)
        for rank, hours, event_start, event_end in result.events[
            "rank", "hours", "start", "end"
        ].rows()
    }
    rank, hours = max(overlaps, key=overlaps.get)
    overlap_count = sum(overlap > 0 for overlap in overlaps.values())
    return rank, f"{hours / 24:.1f}", f"{overlaps[rank, hours]:.0%}", overlap_count


def compare_with_wind(result):
    hourly = result.weather.join_asof(result.episodes, left_on="time", right_on="start").filter(
        pl.col("time") < pl.col("end")
    )
    wind = dict(hourly.group_by("phase").agg(pl.mean("wind_speed")).rows())
    print_table(["Phase", "Mean wind, m/s"], [[name, f"{wind[name]:.2f}"] for name in sorted(wind)])
    print(f"Dispersion over accumulation: {wind['dispersion'] / wind['accumulation']:.2f}")
    pairs = hourly.filter(pl.col("time") == pl.col("start"), pl.col("wind_speed") > 1)
    errors = compute_angle(*pairs["from_direction", "wind_direction"].drop_nulls().to_numpy().T)
    print(
        f"Directions within 90° of a wind over 1 m/s: {(errors <= 90).mean():.1%} of "
        f"{len(errors)}; median error {np.median(errors):.0f}°"
    )


def measure_fronts(sensors, size_km, interval, speed_kmh):
    """Analyze a day for each change, and take the episode that starts nearest to it."""
    options = {"sensors": sensors, "size_km": size_km, "interval": interval}
    errors, speeds, invented_count = [], [], 0
    for seed in range(CHANGE_COUNT):
        for speed in (speed_kmh, np.inf):
            readings, locations, direction, _ = simulate_change(seed, speed_kmh=speed, **options)
            table = pl.DataFrame([vars(each) for each in locations]).select("sensor", "lat", "lon")
            found = hazecut.analyze(readings, table, model="none").episodes.drop_nulls("speed_kmh")
            if len(found) and speed == np.inf:
                invented_count += 1
            elif len(found):
                errors.append(compute_angle(found["from_direction"][0], direction))
                speeds.append(found["speed_kmh"][0])
    return [
        f"{sensors} over {size_km} km, every {interval // 60} min",
        f"{len(errors) / CHANGE_COUNT:.0%}",
        f"{np.median(errors):.1f}°",
        f"{np.median(speeds):.1f} for {speed_kmh}",
        f"{invented_count / CHANGE_COUNT:.0%}",
    ]


def count_false_associations(result, weather, shift_days):
    """Pair `result` with `weather` from other dates. Return significant and tested counts."""
    frames, counts = result.analysis.frames, np.zeros(2, int)
    measured = result.explanation.episodes["from_direction", "speed_kmh"].to_numpy()
    for days in shift_days:
        indices = (np.arange(len(result.time)) + days * 24) % len(weather)
        shifted = weather[indices].with_columns(time=result.time).with_columns(to_datetime())
        history = History(
            result.spans,
            frames.time,
            compute_map_means(frames.pm25),
            np.column_stack([measured, np.ones((len(measured), 3))]),
            shifted,
            pl.DataFrame(schema={"day": date, "station": str, "pm25": float}),
            result.timezone,
            result.scale,
            is_last_in_progress=False,
        )
        rows = explain_episodes(history, result.typing)[0].associations.filter(
            pl.col("condition").str.contains("^(wind|humidity|precipitation)")
        )
        counts += rows["significant"].sum(), len(rows)
    return f"{counts[0] / counts[1]:.2%} of {counts[1]:,}"


def get_times():
    """Return the wall clock and the CPU time of finished child processes, in seconds."""
    times = os.times()
    return np.array([time.perf_counter(), times.children_user + times.children_system])


def measure_added_time():
    """Time `analyze` on Kraków with the explanation, and without it and its inputs."""
    disable = (
        "from hazecut.analysis import inputs, runner;"
        "from hazecut_core.model.explanation import Explanation;"
        "select = inputs.select_frame_quantities;"
        "inputs.select_frame_quantities = lambda options, settings: select(options);"
        "runner.build_history = lambda *arguments: None;"
        "runner.explain_episodes = lambda history, typing: (Explanation(), typing);"
    )
    seconds = {"": [], disable: []}  # Wall-clock and CPU time of each run.
    with tempfile.TemporaryDirectory() as directory:
        arguments = [*KRAKOW_FILES, "--sensors", KRAKOW_SENSORS, "--out", directory]
        for _ in range(5):
            for prefix, samples in seconds.items():
                program = f"{prefix}from hazecut.cli.main import main; main()"
                command = [sys.executable, "-c", program, "analyze", *arguments, "--model", "none"]
                start = get_times()
                subprocess.run(command, check=True, capture_output=True)
                samples.append(get_times() - start)
    full, bare = (np.min(samples, axis=0) for samples in seconds.values())
    for name, with_seconds, without in zip(("wall-clock", "CPU"), full, bare, strict=True):
        increase = with_seconds / without - 1
        print(f"Kraków, {name}: {with_seconds:.2f} s against {without:.2f} s, {increase:.0%} more")


def main():
    require_data()
    beijing = analyze_beijing()
    krakow = hazecut.analyze(KRAKOW_FILES, KRAKOW_SENSORS, model="none")
    results = {"Beijing": beijing, "Kraków": krakow}
    print_table(
        ["Site", "From", "To", "Rank", "Days", "Covered", "Events"],
        [
            [name, *smog, *match_smog(results[name], *smog)]
            for name in SMOGS
            for smog in SMOGS[name]
        ],
    )
    compare_with_wind(beijing)
    for name, shift_days in {
        "whole years": (365, 731, 1096),
        "other shifts": range(40, 1400, 137),
    }.items():
        for site, result in results.items():
            rate = count_false_associations(result, beijing.weather, shift_days)
            print(f"{site} with Beijing's weather, moved by {name}: {rate} significant")
    print_table(
        ["Sensors", "Found", "Median error", "Speed, km/h", "Invented"],
        [measure_fronts(*network) for network in NETWORKS],
    )
    measure_added_time()


if __name__ == "__main__":
    main()
