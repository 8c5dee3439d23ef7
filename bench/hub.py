"""Run times of a hub's commands on both stores, and how they scale."""

import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench import load
from bench.timing import measure_seconds, print_table
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING
from hazecut_stream.state import HubState
from tests.support.hub import Device, write_settings
from tests.support.servers import Influx, Process, find_free_port, wait_until

HAZECUT = [sys.executable, "-m", "hazecut"]
SIZES = {  # Sensors, days, and cells along a side. Readings are ten minutes apart.
    "32 sensors, 40 days": (32, 40, 10),
    "10× the sensors": (320, 40, 10),
    "10× the days": (32, 400, 10),
    "10× the cells": (32, 40, 32),
}
EMBEDDED_READINGS = 20_000
# A child inherits its parent's peak memory, so a small launcher process starts the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_command(directory, *arguments):
    """Run `hazecut *arguments` in `directory`, and format its time and peak memory."""
    started = time.perf_counter()
    launch = [sys.executable, "-S", "-c", LAUNCHER, *HAZECUT, *arguments]
    peak = subprocess.run(launch, cwd=directory, check=True, capture_output=True).stdout
    return f"{time.perf_counter() - started:.1f} s, {int(peak) // 1024} MB"


def start_hub(settings):
    hub = Process([*HAZECUT, "up", "--config", settings.path], settings.path.parent / "log").start()
    wait_until(lambda: "receiving" in hub.log.read_text(), poll_interval=0.01)
    return hub


def write_hub_settings(directory, locations, cells=10, **hub):
    hub |= {"broker_port": find_free_port(), "page": "127.0.0.1:0"}
    return write_settings(directory, locations, site_lines=f"cells = {cells}", **hub)


def measure_hub(directory, sensor_count, day_count, cells, **store):
    town = Town(
        0, day_count * 24, sensor_count, start=truncate_to_hour(time.time()) - day_count * DAY
    )
    settings = write_hub_settings(directory, town.locations, cells, **store)
    town.generate_readings(600).select("time", "sensor", "pm25").write_csv(
        directory / "readings.csv"
    )
    figures = [
        measure_command(directory, "import", "readings.csv"),
        measure_command(directory, "rebuild"),
        measure_command(directory, "export", "--out", "out", "--format", "parquet"),
        measure_command(directory, "batch"),
    ]
    started = time.perf_counter()
    hub = start_hub(settings)
    figures.append(f"{time.perf_counter() - started:.1f} s")
    with closing(HubState(settings.hub.data)) as state, Device(settings.hub.broker_port) as device:

        def revise_late_reading():
            device.publish_payload(
                town.locations[0].sensor, {"time": town.end - 30 * DAY + 1, "pm25": 80}
            )
            device.request_confirmation(town.locations[0].sensor)
            wait_until(lambda: state.is_up_to_date("town"), 600)

        figures.append(f"{measure_seconds(revise_late_reading):.1f} s")
    hub.stop()
    return figures


def measure_embedded_rate(directory, readings_per_message):
    settings = write_hub_settings(directory, [])
    count = EMBEDDED_READINGS * min(readings_per_message, 10)
    readings = [reading for _, reading in load.generate_readings(count, 1, int(time.time()))]
    topic = "hazecut/town/n/readings"
    packets = load.encode_packets(
        (topic, readings[first : first + readings_per_message])
        for first in range(0, count, readings_per_message)
    )
    hub = start_hub(settings)
    with open_store(settings) as store, Device(settings.hub.broker_port) as device:
        last = readings[-1]["time"]
        started = time.perf_counter()
        load.Publisher(settings.hub.broker_port).send_packets(packets)
        wait_until(lambda: store.get_last_time(READING, "town") == last, 600)
        elapsed = time.perf_counter() - started
        device.request_confirmation("n")
        assert len(store.read(READING, "town", fields=["pm25"])) == count
    hub.stop()
    return f"{count / elapsed:,.0f}"


def main():
    with tempfile.TemporaryDirectory() as name, Influx(Path(name) / "influx") as influx:
        directories = (Path(name) / str(number) for number in range(99))
        stores = {"SQLite": dict, "InfluxDB": lambda: {"store": influx.make_database_url()}}
        commands = ["`import`", "`rebuild`", "`export`", "`batch`"]
        print_table(
            ["Store", "Size", *commands, "`up` starts", "A reading a month late"],
            (
                [kind, size, *measure_hub(next(directories), *shape, **store())]
                for kind, store in stores.items()
                for size, shape in SIZES.items()
            ),
        )
        print_table(
            ["`hazecut --help`", "Embedded hub, readings/s: 1 a message", "200 a message"],
            [
                [
                    measure_command(name, "--help"),
                    *(measure_embedded_rate(next(directories), n) for n in (1, 200)),
                ]
            ],
        )


if __name__ == "__main__":
    main()
