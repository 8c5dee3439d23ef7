"""Import, rebuild, export, backup and disk use, side by side with the first release."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.timing import print_table
from hazecut.provisioning.sensors_file import write_locations
from hazecut_core.model.quantities import PARTICLE_COUNTS
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.simulation import PULI, Town
from hazecut_core.spreadsheet import write_csv
from tests.support.servers import Influx

RELEASE_COMMIT = "e5f5e81"
COMMANDS = {
    "Import": ["import", "../readings.csv"],
    "Rebuild": ["rebuild"],
    "Export to CSV": ["export", "readings", "--out", "readings.csv"],
    "First backup": ["backup", "backup.zip"],
}

# Ratios to PM2.5, of the order that a Plantower sensor reports.
_MASS_RATIOS = {"pm1": 0.7, "pm25": 1.0, "pm10": 1.2, "pm25_cf1": 1.3}
_COUNT_RATIOS = dict(zip(PARTICLE_COUNTS, (150, 45, 8, 0.8, 0.2, 0.05), strict=True))


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def install_release(directory: Path) -> Path:
    """Install `RELEASE_COMMIT` of this checkout in `directory`, and return its Python."""
    checkout, python = Path(__file__).parents[1], directory / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    requirement = f"git+{checkout.as_uri()}@{RELEASE_COMMIT}"
    constraints = ["--constraint", str(checkout / "constraints.txt")]
    subprocess.run([python, "-m", "pip", "install", "-q", *constraints, requirement], check=True)
    return python


def write_input(directory: Path, sensor_count: int, day_count: int) -> int:
    """Write `sensors.csv`, and `readings.csv` with twelve noisy fields. Return the row count."""
    start = truncate_to_hour(time.time()) - day_count * DAY
    town, random = Town(1, day_count * 24, sensor_count, start=start), np.random.default_rng(1)
    write_locations(directory / "sensors.csv", town.locations)
    readings = town.generate_readings(60)
    with (directory / "readings.csv").open("wb") as file:
        for index, rows in enumerate(readings.iter_slices(200_000)):
            pm25, size = rows["pm25"].to_numpy(), len(rows)
            fields = {
                name: (pm25 * ratio * random.lognormal(0, 0.08, size)).round(1)
                for name, ratio in (_MASS_RATIOS | _COUNT_RATIOS).items()
            }
            fields["humidity"] = random.normal(65, 3, size).round(1)
            fields["temperature"] = random.normal(22, 1, size).round(1)
            write_csv(rows.with_columns(pl.DataFrame(fields)), file, header=index == 0)
    return len(readings)


def create_hub(directory: Path, store_url: str | None) -> Path:
    directory.mkdir()
    shutil.copy(directory.parent / "sensors.csv", directory)
    store = f'store = "{store_url}"' if store_url else ""
    (directory / "hazecut.toml").write_text(
        f'[hub]\n{store}\n[[site]]\nname = "puli"\ncentre = {list(PULI.centre)}\n'
        f'size_km = {PULI.size_km}\ntimezone = "Asia/Taipei"\nsensors = "sensors.csv"\n'
    )
    return directory


def run_command(python: Path, hub: Path, arguments: Sequence[str]) -> Usage:
    # A child's peak memory starts at its parent's, so a small process measures the command.
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-Sc", script, str(python), "-m", "hazecut", *arguments]
    started = time.perf_counter()
    output = subprocess.check_output(command, cwd=hub)
    return Usage(time.perf_counter() - started, *map(float, output.split()))


def compare_commands(pythons: Sequence[Path], hubs: Sequence[Path]) -> list[list[str]]:
    """`pythons` and `hubs` are the release's, then this checkout's."""
    rows = []
    for label, arguments in COMMANDS.items():
        old, new = (run_command(*pair, arguments) for pair in zip(pythons, hubs, strict=True))
        cells = [f"{each.seconds:.1f} s, {each.peak_megabytes:,.0f} MB" for each in (old, new)]
        ratios = old.seconds / new.seconds, old.cpu_seconds / new.cpu_seconds
        rows.append([label, *cells, *(f"{ratio:.1f}×" for ratio in ratios)])
    return rows


def compare_disk(pythons: Sequence[Path], hubs: Sequence[Path], row_count: int) -> list[str]:
    sizes = []
    for python, hub in zip(pythons, hubs, strict=True):
        run_command(python, hub, ["batch"])
        sizes.append(sum(path.stat().st_size for path in hub.glob("data/store.sqlite*")))
    cells = [f"{size / row_count:.0f} bytes a reading" for size in sizes]
    return ["Disk, after the nightly run", *cells, f"{sizes[0] / sizes[1]:.1f}×", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "release_python", nargs="?", type=Path, help="by default, installed from git"
    )
    parser.add_argument("--sensors", type=int, default=40)
    parser.add_argument("--days", type=int, default=40)
    parser.add_argument("--store", choices=["sqlite", "influxdb"], help="by default, both")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name, ExitStack() as servers:
        root = Path(name)
        release_python = options.release_python or install_release(root / "release")
        pythons = [release_python.absolute(), Path(sys.executable)]
        row_count = write_input(root, options.sensors, options.days)
        for store in [options.store] if options.store else ["sqlite", "influxdb"]:
            influx = servers.enter_context(Influx(root / "influxd")) if store != "sqlite" else None
            hubs = [
                create_hub(root / f"{store}-{version}", influx and influx.make_database_url())
                for version in ("release", "now")
            ]
            rows = compare_commands(pythons, hubs)
            rows += [] if influx else [compare_disk(pythons, hubs, row_count)]
            title = f"{row_count:,} readings, {store}"
            print_table([title, "Release", "Now", "Ratio", "Ratio of hazecut's CPU time"], rows)


if __name__ == "__main__":
    main()
