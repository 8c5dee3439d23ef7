"""`hazecut analyze` against the scripts of `analyze_script`, each as a whole process.

python -m bench.analyze [krakow] [minutes]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from bench.timing import format_ratio, format_spread, measure_interleaved, print_table

KRAKOW_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "krakow-2017"
ROUNDS = 3


def run_module(peaks: list[float], *arguments: object) -> float:
    """Run `python -m *arguments`. Return its seconds, and append its peak MB to `peaks`."""
    started = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    peaks.append(usage.ru_maxrss / 1024)
    return time.perf_counter() - started


def compare_with_scripts(
    label: str, files: list[Path], sensors_path: Path, output_directory: Path, include_pykrige: bool
) -> list[list[str]]:
    peaks: dict[str, list[float]] = {"hazecut": [], "idw": [], "pykrige": []}
    hazecut_arguments = (
        "hazecut",
        "analyze",
        *files,
        "--sensors",
        sensors_path,
        "--out",
        output_directory,
        "--model",
        "none",
    )
    measures = {"hazecut": partial(run_module, peaks["hazecut"], *hazecut_arguments)}
    for name in ("idw", "pykrige"):
        script = ("bench.analyze_script", name, sensors_path, output_directory / name, *files)
        measures[name] = partial(run_module, peaks[name], *script)
    measure_pykrige = measures.pop("pykrige")
    seconds = measure_interleaved(measures, ROUNDS)
    if include_pykrige:  # Once, since it takes longer than all the rest.
        seconds["pykrige"] = [measure_pykrige()] * ROUNDS
    return [
        [
            label,
            {"idw": "bare script", "pykrige": "PyKrige script (one run)"}[name],
            format_spread(seconds["hazecut"], unit=" s"),
            format_spread(seconds[name], unit=" s"),
            format_ratio(seconds[name], seconds["hazecut"]),
            f"{max(peaks['hazecut']):,.0f} MB against {max(peaks[name]):,.0f} MB",
        ]
        for name in seconds
        if name != "hazecut"
    ]


def write_minute_readings(directory: Path) -> int:
    """Write a simulated year of one reading a minute from 32 nodes. Return the row count."""
    from hazecut_core.simulation import Town
    from hazecut_core.spreadsheet import write_csv

    town = Town(seed=1, hours=8760, sensors=32, dropout=0)
    readings = town.generate_readings(60).select("time", "sensor", "pm25")
    write_csv(readings, directory / "minutes.csv")
    locations = pl.DataFrame([vars(location) for location in town.locations])[
        "sensor", "lat", "lon"
    ]
    write_csv(locations, directory / "sensors.csv")
    return readings.height


def main(cases: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        if "krakow" in cases and not KRAKOW_DIRECTORY.is_dir():
            print(f"Skipping the Kraków year: it is not in {KRAKOW_DIRECTORY}\n")
        elif "krakow" in cases:
            files, sensors_path = (
                sorted(KRAKOW_DIRECTORY.glob("*-2017.csv")),
                KRAKOW_DIRECTORY / "sensor_locations.csv",
            )
            rows += compare_with_scripts(
                "Kraków year", files, sensors_path, directory / "krakow", include_pykrige=True
            )
        if "minutes" in cases:
            # In a subprocess, because a child inherits its parent's peak memory.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                reading_count = pool.submit(write_minute_readings, directory).result()
            label, files = (
                f"{reading_count / 1e6:.1f} million minute readings",
                [directory / "minutes.csv"],
            )
            rows += compare_with_scripts(
                label,
                files,
                directory / "sensors.csv",
                directory / "minutes",
                include_pykrige=False,
            )
    print_table(["Work", "Baseline", "hazecut", "Baseline's time", "Speed", "Peak memory"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["krakow", "minutes"])
